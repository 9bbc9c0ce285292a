description: Skipping idle CPUs saves interrupts, and this run does not even break; try race
machine: qemu-riscv64-ipi
workload: skip-idle.trace
variants:
  linux: {kernel.flush_policy: none}
  skip-idle: {kernel.flush_policy: skip-idle}
