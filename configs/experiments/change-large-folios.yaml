description: In 7.3 mprotect changes a large folio's entries at once, and keeps them contiguous
machine: kunpeng920
workload: {extends: mprotect-loop, pages: 256}
variants:
  old: {kernel: linux-6.12, kernel.mthp: 64KiB}
  new: {kernel: linux-7.3, kernel.mthp: 64KiB}
  undone: {kernel: linux-7.3, kernel.mthp: 64KiB, kernel.batches_all_ptes: false}
expect:
  - new.shootdowns * 10 < undone.shootdowns
  - new.shootdowns * 10 < old.shootdowns
# group: Changes in Linux 7.3
