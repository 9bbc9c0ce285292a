# After Zhang Peng, "mm: batch TLB flushing for dirty folios in vmscan", lkml.iu.edu/2605.3/01689.html.
# He names neither the machine nor the swap device; an x86 guest and synchronous swap are assumed.
# Memory and its limit are a sixteenth of his. Nothing is fitted to it.
description: What one flush for a batch of dirty pages gains for 16 workers under a cgroup's limit
machine: {arch: x86, clock: 2.6GHz, cpus: 16, guest: true}
kernel: linux-7.3
workload: stress-vm
variants:
  before: {kernel.batched_writeout: false}
  after: {kernel.batched_writeout: true}
# group: Reclaim and migration
