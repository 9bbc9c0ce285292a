# After Mathieu Desnoyers, in the thread of
# <20241002010205.1341915-1-mathieu.desnoyers@efficios.com>. Shootdown stands for his hazard
# pointers: neither writes to a shared line in a switch.
description: Context switches on 384 x86 CPUs, with and without counting lazy address spaces
machine: genoa
kernel: linux-6.12
workload: {extends: context-switch, duration: 500us}
variants:
  before: {kernel.lazy_tlb: refcount}
  after: {kernel.lazy_tlb: shootdown}
# His scheduler had statistics and debugging on.
per_machine:
  genoa:
    cost:
      cold_stall: {value: 2.78cycles, origin: fitted, source: tools/refit}
# group: Context switches and lazy TLB
