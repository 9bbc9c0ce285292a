# After Puvichakravarthy Ramachandran,
# <OFE4737EA1.C7459055-ON00258729.001AF95B-65258729.001D8729@ibm.com>, with SLES 15 SP3. That kernel's
# comparison includes the ceiling, so his 34 and 32 are 33 and 31 here. The clock and the one store
# for each page follow from his counters.
description: What a lower flush ceiling gains for detaching shared memory on Power10
machine: power10
kernel: linux-6.1
workload: shm-cycle
variants:
  before: {kernel.flush_ceiling: 33}
  after: {kernel.flush_ceiling: 31}
# group: Ranges and ceilings
