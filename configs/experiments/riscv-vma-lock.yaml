# After "riscv: mm: try VMA lock-based page fault handling first" (Zhang). Swap plays no part. The
# run is shorter than ebizzy's 10 s. His own build is assumed to be lean.
description: What per-VMA locks gain for ebizzy on a 4-hart RISC-V board
machine: th1520
kernel: {extends: linux-6.12, build: lean}
workload: ebizzy
variants:
  before: {kernel.per_vma_lock: false}
  after: {kernel.per_vma_lock: true}
# The same author's kernel as in riscv-batched-unmap, with the same assumption.
per_machine:
  th1520:
    cost:
      idle_exit: {value: 15100ns, origin: fitted, source: tools/refit}
# group: Scaling with threads
