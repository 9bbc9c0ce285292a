# After Linux commit 54d7431af73e (Ghiti). Its thread names no swap device, and its times leave no
# room for the work of one, so one that costs nothing is assumed. The kernel is 6.12 with only the
# batching changed, and the testers' own builds are assumed to be lean.
description: What batching the flushes of reclaim saves on RISC-V
machine: {extends: visionfive2, cost: {swap_write: 0, swap_read: 0}}
kernel: {extends: linux-6.12, build: lean}
workload: pageout
variants:
  before: {kernel.batched_unmap: false}
  after: {kernel.batched_unmap: true}
# TH1520's gain needs idle harts that answer slowly, so a deep idle state is assumed for its kernel.
per_machine:
  th1520:
    cost:
      idle_exit: {value: 15100ns, origin: fitted, source: tools/refit}
# group: Reclaim and migration
