# After SeongJae Park, <20250410000022.1901-1-sj@kernel.org>. The machine is not named; an x86 guest
# without huge pages is assumed.
description: What one gather for all the ranges of a process_madvise saves
machine: {arch: x86, clock: 3GHz, cpus: 4, guest: true}
kernel: {extends: linux-7.3, madvise_vma_lock: false}
workload: madvise-ranges
variants:
  before: {kernel.batched_madvise: false}
  after: {kernel.batched_madvise: true}
# group: The cost of memory calls
