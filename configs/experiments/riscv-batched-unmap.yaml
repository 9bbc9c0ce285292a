# After Linux commit 54d7431af73e (Ghiti). Its thread names no swap device; one that completes at
# once is assumed, and the kernel is 6.12 with only the batching changed.
description: What batching the flushes of reclaim saves on RISC-V
machine: visionfive2
kernel: linux-6.12
workload: pageout
variants:
  before: {kernel.batched_unmap: false}
  after: {kernel.batched_unmap: true}
