description: What Linux 7.3 would save if reclaim flushed once before writing a batch of dirty pages
machine: visionfive2
kernel: linux-7.3
workload: {extends: pageout, warmup: 1, rounds: 20}
variants:
  before: {kernel.batched_writeout: false}
  after: {kernel.batched_writeout: true}
# group: Reclaim and migration
