# After Linux commit 43b3dfdd0455 (Song, Yang). Swap is zram on the Snapdragon, and is assumed to be
# on the others. Linux did not yet repeat TLBIs on any of these cores.
description: What batching the waits of reclaim saves on arm64
machine: {extends: kunpeng920, errata: {repeat_tlbi: false}}
kernel: linux-6.12
workload: {extends: pageout, sleepers: 0}
variants:
  before: {kernel.batched_unmap: false}
  after: {kernel.batched_unmap: true}
