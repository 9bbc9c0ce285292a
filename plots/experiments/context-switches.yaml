description: Context switches against CPUs, under both ways to keep a lazy address space alive
machine: power8-192
workload: {extends: context-switch, duration: 1ms}
variants:
  refcount: {kernel.lazy_tlb: refcount}
  shootdown: {kernel.lazy_tlb: shootdown}
sweep:
  machine.cpus: 24..1536:x2
