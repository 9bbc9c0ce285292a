# After the same commit as milan-invlpgb. One thread for each of the 36 cores is assumed.
description: Broadcast flushes on AMD Milan, with and without draining the LRU batches
machine: milan
kernel: {extends: linux-7.3, madvise_vma_lock: false}
workload: {extends: dontneed, threads: 36, duration: 20ms}
variants:
  before: {machine.invlpgb: false}
  after: {machine.invlpgb: true}
# group: Broadcasts and IPIs
