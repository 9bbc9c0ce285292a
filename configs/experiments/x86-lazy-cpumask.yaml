# After Intel's kernel test robot, <202411282207.6bd28eae-lkp@intel.com>, on commit 209954cbc7d0.
description: What leaving CPUs in the mask costs per-page MADV_DONTNEED
machine: skylake-sp
kernel: linux-6.12
workload: dontneed
variants:
  before: {kernel.lazy_mask: false}
  after: {kernel.lazy_mask: true}
# group: Context switches and lazy TLB
