description: What does RISC-V save if harts that have left flush when they come back?
machine: {extends: visionfive2, cpus: 16}
workload: flush-at-switch.trace
variants:
  linux: {kernel.flush_policy: none}
  flush-at-switch: {kernel.flush_policy: flush-at-switch}
