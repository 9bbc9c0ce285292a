# After Zhenyu Ye, <504c7588-97e5-e014-fca0-c5511ae0d256@huawei.com>. The machine is not named; a
# server of two sockets is assumed. The figure is time.fn.flush_tlb_ns.
description: What the flush of a range costs on arm64 without range TLBI
machine: {arch: arm64, clock: 2.6GHz, clusters: [{cpus: 4, repeat: 16}], socket_cpus: 32}
kernel: linux-6.12
workload: {extends: region-call, call: mprotect, size: 16}
# group: Ranges and ceilings
