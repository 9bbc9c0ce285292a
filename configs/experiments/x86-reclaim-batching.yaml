# After "mm: send one IPI per CPU to TLB flush all entries after unmapping pages" (Gorman, 2015).
# The machine is not named, and the files are far smaller than his, so only the gain compares. His
# files are sparse, so no read waits for a disk.
description: What batching the flushes of reclaim gains for readers of mapped files on x86
machine: {arch: x86, clock: 2.5GHz, cpus: 48, socket_cpus: 12, ram_disk: true}
kernel: linux-6.1
workload: file-scan
variants:
  before: {kernel.batched_unmap: false}
  after: {kernel.batched_unmap: true}
# group: Reclaim and migration
