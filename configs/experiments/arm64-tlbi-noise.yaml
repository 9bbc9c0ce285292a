# After Qi Fuli, in the thread of arm64-skip-broadcast. 64 KiB pages are assumed.
description: What one process's broadcasts take from a computation on another core
machine: {extends: thunderx2, page_size: 64KiB}
kernel: linux-6.1
workload: {extends: mprotect-jobs, jobs: 1, bystander: 1, duration: 4ms}
variants:
  before: {kernel.local_tlbi: false}
  after: {kernel.local_tlbi: true}
# group: Broadcasts and IPIs
