# After the same patch as power-lazy-tlb. It does not name its 144-CPU machine; POWER9 is assumed.
# The workload is a sketch of a kernel build, so the extra IPIs compare in kind and not in number.
description: The extra IPIs that shooting down lazy address spaces costs a parallel build
machine: power9
kernel: linux-6.12
workload: build
variants:
  before: {kernel.lazy_tlb: refcount}
  after: {kernel.lazy_tlb: shootdown}
# group: Context switches and lazy TLB
