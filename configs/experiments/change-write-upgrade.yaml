description: In 7.3 on arm64 a fault that makes a page writable flushes its own CPU alone
machine: kunpeng920
workload: fork-write
variants:
  old: {kernel: linux-6.12}
  new: {kernel: linux-7.3}
  undone: {kernel: linux-7.3, kernel.local_upgrade_flush: false}
expect:
  - new.shootdowns == 0
  - new.tlbi.vale1 == old.tlbi.vale1is
  - undone.shootdowns == old.shootdowns
# group: Changes in Linux 7.3
