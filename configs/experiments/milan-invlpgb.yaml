# After Linux commit 4afeb0ed1753 (van Riel). Threads are placed as in x86-dontneed-scaling.
description: What broadcast flushes gain for per-page MADV_DONTNEED on AMD Milan
machine: milan
kernel: {extends: linux-7.3, madvise_vma_lock: false}
workload: {extends: dontneed, threads: 16}
variants:
  before: {machine.invlpgb: false}
  after: {machine.invlpgb: true}
# group: Broadcasts and IPIs
