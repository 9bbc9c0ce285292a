# After Intel's kernel test robot, <202507230728.21b64efd-lkp@intel.com>, on commit a6fde7add78d.
description: What MADV_DONTNEED gains by taking the VMA's lock, with a thread on every CPU
machine: cascade-lake
kernel: linux-7.3
workload: dontneed
variants:
  before: {kernel.madvise_vma_lock: false}
  after: {kernel.madvise_vma_lock: true}
# group: Scaling with threads
