# After Dev Jain, <20250718090244.21092-1-dev.jain@arm.com>. His whole program is timed, here on a
# 32nd of the region. Linux 6.12 stands for the kernel before his patches, and 7.3 for that after.
description: What mprotect costs for each page of large folios on arm64
machine: apple-m3
workload: protect-and-clear
variants:
  before: {kernel: linux-6.12}
  after: {kernel: linux-7.3}
# group: The cost of memory calls
