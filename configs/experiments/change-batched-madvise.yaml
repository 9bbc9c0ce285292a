description: In 7.3 process_madvise flushes once for all its ranges
machine: icelake
workload: {extends: purge, size: 16KiB, ranges: 16}
variants:
  old: {kernel: linux-6.12}
  new: {kernel: linux-7.3}
  undone: {kernel: linux-7.3, kernel.batched_madvise: false}
expect:
  - new.shootdowns * 16 == old.shootdowns
  - undone.shootdowns == old.shootdowns
# group: Changes in Linux 7.3
