# The question of riscv-batched-unmap, with a cgroup's limit in place of MADV_PAGEOUT.
description: What batching the flushes of reclaim saves on RISC-V under memory pressure
machine: visionfive2
kernel: debian-6.12
workload: hot-and-cold
variants:
  before: {kernel.batched_unmap: false}
  after: {kernel.batched_unmap: true}
# group: Reclaim and migration
