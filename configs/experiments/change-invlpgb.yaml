description: In 7.3 AMD processors broadcast the flushes of a process that runs on four or more CPUs
machine: {extends: milan, invlpgb: true}
workload: {extends: dontneed, threads: 16, duration: 20ms}
variants:
  old: {kernel: linux-6.12}
  new: {kernel: linux-7.3}
  undone: {kernel: linux-7.3, machine.invlpgb: false}
expect:
  - new.ipis < undone.ipis / 100
  - old.invlpgb == 0
# group: Changes in Linux 7.3
