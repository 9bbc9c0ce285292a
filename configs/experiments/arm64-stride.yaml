# After Hanjun Guo, <a393343f-8bf0-0367-3239-c6368f5c1233@huawei.com>. His munmap looped over a
# gigabyte at a stride of 2 MiB, which no modelled kernel does; a loop over as many pages stands for
# it.
description: What a loop of 511 TLBIs adds to one flush
machine: kunpeng920
kernel: linux-6.12
workload: {extends: region-call, call: mprotect}
variants:
  before: {workload.size: 511}
  after: {workload.size: 1}
# group: Ranges and ceilings
