extends: riscv-vma-lock
description: ebizzy against its threads, without per-VMA locks and with them
sweep:
  workload.threads: 1..8, 12, 16
