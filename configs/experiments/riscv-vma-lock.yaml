# After "riscv: mm: try VMA lock-based page fault handling first" (Zhang). Swap plays no part. The
# run is shorter than ebizzy's 10 s.
description: What per-VMA locks gain for ebizzy on a 4-hart RISC-V board
machine: th1520
kernel: linux-6.12
workload: ebizzy
variants:
  before: {kernel.per_vma_lock: false}
  after: {kernel.per_vma_lock: true}
