# After Baolin Wang, <cover.1766121341.git.baolin.wang@linux.alibaba.com>. He names neither his
# arm64 server nor the folios' size; range TLBIs and the default readahead are assumed. The file is
# an eightieth of his.
description: What reclaim saves by ageing and unmapping a file's large folios whole on arm64
machine: {arch: arm64, clock: 2.6GHz, tlbi_range: true, e0pd: true, clusters: [{cpus: 4, repeat: 8}]}
kernel: linux-7.3
workload: {extends: reclaim-region, percent: 80}
variants:
  before: {kernel.batches_aging: false, kernel.batches_file_unmap: false}
  ageing: {kernel.batches_file_unmap: false}
  after: {}
# group: Reclaim and migration
