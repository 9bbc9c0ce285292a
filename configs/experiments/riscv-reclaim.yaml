description: Batched unmap under memory pressure on 64 harts, for clean and for dirty pages
machine: {extends: qemu-riscv64-sbi, cpus: 64, sbi: {wait: once}}
kernel: linux-6.12
workload: reclaim
variants:
  clean-before: {workload.dirty: 0, kernel.batched_unmap: false}
  clean-after: {workload.dirty: 0, kernel.batched_unmap: true}
  dirty-before: {workload.dirty: 100, kernel.batched_unmap: false}
  dirty-after: {workload.dirty: 100, kernel.batched_unmap: true}
