# After Intel's kernel test robot, <202506131621.3a42eb16-lkp@intel.com> and
# <202507211016.b016447d-lkp@intel.com>, on commit 4e92030c05. Shared anonymous memory stands for the
# file in tmpfs. The regions and the cache are cut to a 64th.
description: What a read fault gains by mapping a dirty page dirty, with a process on every CPU
machine: {extends: skylake-sp, cache_size: 576KiB}
kernel: {extends: linux-7.3, madvise_vma_lock: false}
workload: shared-drop-processes
variants:
  before: {kernel.read_fault_dirties: false}
  after: {kernel.read_fault_dirties: true}
# group: Faults and fork
