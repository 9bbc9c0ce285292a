# After "powerpc/64s: enable MMU_LAZY_TLB_SHOOTDOWN" v6 (Piggin). Its 16 sockets and 192 cores are
# taken as 1,536 CPUs, and a pair's two threads as neighbours. His kernel is assumed to be lean.
description: Context switches on 1,536 CPUs, with lazy address spaces counted or shot down
machine: power8-192
kernel: {extends: linux-6.12, build: lean}
workload: context-switch
variants:
  before: {kernel.lazy_tlb: refcount}
  after: {kernel.lazy_tlb: shootdown}
# group: Context switches and lazy TLB
