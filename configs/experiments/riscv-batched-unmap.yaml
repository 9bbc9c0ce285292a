# After Linux commit 54d7431af73e (Ghiti). Its thread names no swap device, and its times leave no
# room for the work of one, so one that costs nothing is assumed. The kernel is 6.12 with only the
# batching changed.
description: What batching the flushes of reclaim saves on RISC-V
machine: {extends: visionfive2, cost: {swap_write: 0, swap_read: 0}}
kernel: linux-6.12
workload: pageout
variants:
  before: {kernel.batched_unmap: false}
  after: {kernel.batched_unmap: true}
