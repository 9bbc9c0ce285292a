# After patch 6/7 of the series of power-range-flush, on the same inferred machine.
description: A higher ceiling for flushes that stay on one POWER CPU
extends: power-munmap
kernel: {extends: linux-6.12, mprotect_flush: two-pass, ptesync_each_pte: true}
workload: {extends: mprotect-loop, pages: 64}
variants:
  before: {kernel.local_flush_ceiling: 33}
  after: {kernel.local_flush_ceiling: 256}
# group: Ranges and ceilings
