# After Dev Jain, <20250610035043.75448-1-dev.jain@arm.com>. Linux 6.12 stands for the kernel before
# his patches, and 7.3 for that after.
description: Filling, moving and unmapping large folios on arm64
machine: apple-m3
kernel.mthp: 64KiB
workload: mremap-loop
variants:
  before: {kernel: linux-6.12}
  after: {kernel: linux-7.3}
# group: The cost of memory calls
