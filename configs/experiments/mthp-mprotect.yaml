# After Dev Jain, <20250718090244.21092-1-dev.jain@arm.com>. The filling is assumed not to be timed.
# Linux 6.12 stands for the kernel before his patches, and 7.3 for that after.
description: What mprotect costs for each page of large folios on arm64
machine: apple-m3
workload: {extends: region-call, call: mprotect, size: 64MiB, rounds: 4}
variants:
  before: {kernel: linux-6.12}
  after: {kernel: linux-7.3}
