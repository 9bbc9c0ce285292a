# After Linux commit c320dbb7c80d (Jain). The machine is not named, and one page is assumed.
description: What mprotect saves by not flushing entries that were invalid
machine: {arch: arm64, clock: 2.6GHz, clusters: [{cpus: 4, repeat: 16}]}
kernel: linux-7.3
workload: {extends: region-call, call: grant, size: 1}
variants:
  before: {kernel.skip_unchanged_ptes: false}
  after: {kernel.skip_unchanged_ptes: true}
# group: The cost of memory calls
