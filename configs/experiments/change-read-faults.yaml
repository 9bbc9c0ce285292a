description: In 7.3 a read fault dirties a shared page, and reclaim no longer batches its flush
machine: visionfive2
workload: {extends: pageout, rounds: 100, warmup: 2}
variants:
  old: {kernel: linux-6.12}
  new: {kernel: linux-7.3}
  undone: {kernel: linux-7.3, kernel.read_fault_dirties: false}
expect:
  - new.sbi.rfence > 20 * old.sbi.rfence
  - undone.sbi.rfence == old.sbi.rfence
# group: Changes in Linux 7.3
