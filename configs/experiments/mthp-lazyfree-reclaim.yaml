# After Barry Song, <20250214093015.51024-4-21cnbao@gmail.com>. The machine is not named; an arm64
# one with range TLBIs is assumed, so only the gain compares.
description: What reclaim saves by unmapping a lazily freed folio of 64 KiB whole
machine: {arch: arm64, clock: 2.6GHz, tlbi_range: true, e0pd: true, cpus: 8}
kernel: {extends: linux-7.3, mthp: 64KiB}
workload: {extends: reclaim-region, memory: lazyfree, by: pageout}
variants:
  before: {kernel.batches_lazyfree_unmap: false}
  after: {kernel.batches_lazyfree_unmap: true}
# group: Reclaim and migration
