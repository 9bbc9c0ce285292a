# After Linux commit 43b3dfdd0455 (Song, Yang). Swap is zram on the Snapdragon, and is assumed to be
# on the others. Linux did not yet repeat TLBIs on any of these cores. KPTI is assumed to be off,
# and the testers' own builds to be lean.
description: What batching the waits of reclaim saves on arm64
machine: {extends: kunpeng920, errata: {repeat_tlbi: false}}
kernel: {extends: linux-6.12, kpti: false, build: lean}
workload: {extends: pageout, sleepers: 0}
variants:
  before: {kernel.batched_unmap: false}
  after: {kernel.batched_unmap: true}
# What each author's kernel and swap device took to write a page.
per_machine:
  kunpeng920:
    cost:
      swap_write: {value: 3430cycles, origin: fitted, source: tools/refit}
  snapdragon888:
    cost:
      swap_write: {value: 6630cycles, origin: fitted, source: tools/refit}
  rk3399:
    cost:
      # Its rows are the flush's shares of a time that is not known. They are an eighth and a quarter
      # of the Snapdragon's, so a slow swap device, such as the board's SD card, is assumed.
      swap_write: {value: 57300cycles, origin: fitted, source: tools/refit}
# group: Reclaim and migration
