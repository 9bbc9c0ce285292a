description: In 7.3 on arm64 mprotect does not flush entries that were invalid
machine: kunpeng920
workload: guard-pages
variants:
  old: {kernel: linux-6.12}
  new: {kernel: linux-7.3}
  undone: {kernel: linux-7.3, kernel.skip_unchanged_ptes: false}
expect:
  - new.fences * 2 == old.fences
  - undone.fences == old.fences
# group: Changes in Linux 7.3
