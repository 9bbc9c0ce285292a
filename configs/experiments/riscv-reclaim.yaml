description: Batched unmap of clean pages, under memory pressure on 64 harts
machine: {extends: qemu-riscv64-sbi, cpus: 64, sbi: {wait: once}}
kernel: linux-6.12
workload: reclaim
variants:
  before: {kernel.batched_unmap: false}
  after: {kernel.batched_unmap: true}
# group: Reclaim and migration
