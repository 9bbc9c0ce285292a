# After Aneesh Kumar K.V, <20210616045735.374532-4-aneesh.kumar@linux.ibm.com> and its earlier posting.
# The machine is not named; radix with 64 KiB pages is assumed, and only the saving compares.
description: What mremap saves on POWER by moving page tables, not their entries
machine: {arch: power, page_size: 64KiB, clock: 3.8GHz, smt: 4, clusters: [{cpus: 8, repeat: 8}]}
kernel: linux-6.1
workload: {extends: region-call, call: move, size: 1GiB}
variants:
  before: {workload.shift: 1}
  after: {workload.shift: 0}
# group: The cost of memory calls
