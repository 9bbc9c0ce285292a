# After Linux commit 735ecdfaf4e8 (Yang). His Core i5 is not named, and its clock is assumed. The
# region is an eighth of his.
description: What reclaim saves by dropping a lazily freed huge page without splitting its PMD
machine: {arch: x86, clock: 3GHz, cpus: 4}
kernel: linux-6.12
workload: {extends: reclaim-region, memory: huge_lazyfree}
variants:
  before: {kernel.discards_huge_lazyfree: false}
  after: {kernel.discards_huge_lazyfree: true}
# group: Reclaim and migration
