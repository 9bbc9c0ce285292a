description: Where does an adaptive ceiling beat Linux's fixed one, and where does it lose?
machine: qemu-riscv64-ipi
workload: adaptive-ceiling.trace
variants:
  linux: {kernel.flush_policy: none}
  adaptive: {kernel.flush_policy: adaptive-ceiling}
sweep:
  workload.working_set: 0,900
  workload.think: 0us,30us
  workload.pages: 16,48,96,192
