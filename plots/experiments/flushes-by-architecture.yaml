description: What reclaim's flushes come to on each architecture, with and without batching
workload: {extends: reclaim, working_set: 256MiB, limit: 32MiB, touches: 16000}
variants:
  unbatched: {kernel.batched_unmap: false}
  batched where Linux batches: {kernel.batched_unmap: auto}
sweep:
  machine: [qemu-riscv64-sbi, qemu-x86-64, qemu-arm64, qemu-ppc64-radix]
  machine.cpus: 2..64:x2
