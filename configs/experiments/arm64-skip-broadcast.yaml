# After Andrea Arcangeli, <20200223192520.20808-4-aarcange@redhat.com>. An Ampere eMAG with 64 KiB
# pages is assumed, as on his distribution. The processes' sleeping threads are left out.
description: What local TLBIs gain for 32 unrelated processes that call mprotect
machine: {arch: arm64, clock: 3GHz, clusters: [{cpus: 2, repeat: 16}], page_size: 64KiB}
kernel: linux-6.1
workload: {extends: mprotect-jobs, duration: 4ms}
variants:
  before: {kernel.local_tlbi: false}
  after: {kernel.local_tlbi: true}
# group: Broadcasts and IPIs
