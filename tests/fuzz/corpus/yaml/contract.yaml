format: 1
description: Does batching pay?
machine: {extends: qemu-riscv64-sbi, cpus: 64, remote_fence: ipi}
kernel: linux-6.12
workload: {extends: {text: "param pages = 4\nparam think = 1us\nmmap a pages shared\n"}, pages: 1MiB}
variants:
  before: &off {kernel.batched_unmap: false}
  again: *off
  after: {extends: before, kernel: {batched_unmap: yes, time_slice: 1.5ms}}
sweep:
  machine.cpus: 4..64:x2
  workload: {think: [1us..5us:2us, 1ms]}
expect:
  - after.ipis < before.ipis / 10
  - 1us <= time_ns * (1 + 0.5) != -3
