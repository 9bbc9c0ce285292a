# After Huang Ying, <20251023013524.100517-3-ying.huang@linux.alibaba.com>. The machine is not
# named, and the program is assumed to do nothing but fault.
description: What a local flush gains in the write faults that follow a fork
machine: {arch: arm64, clock: 2.6GHz, clusters: [{cpus: 4, repeat: 16}]}
kernel: linux-7.3
workload: rewrite
variants:
  before: {kernel.local_upgrade_flush: false}
  after: {kernel.local_upgrade_flush: true}
# group: Faults and fork
