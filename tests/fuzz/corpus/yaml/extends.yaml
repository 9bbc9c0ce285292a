extends: riscv-batched-unmap
kernel: {extends: linux-6.1, flush_ceiling: auto}
variants:
  x86: {machine: milan, machine.cost.syscall.origin: assumed}
  hash: {machine: power8-192, kernel.lazy_tlb: refcount, workload: mprotect}
sweep:
  seed: [1, 2]
  kernel: linux-6.1,linux-6.12
run: {max_time: 1ms, max_events: 1_000}
expect: [x86.ipis >= hash.ipis * 2, ops > 0]
