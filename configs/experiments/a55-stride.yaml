# After Hanjun Guo, <3a0e9ffc-315b-079f-bc0b-3ee3dca88905@huawei.com>; see arm64-stride. All but the
# kind of core is assumed.
description: What a loop of 511 TLBIs adds to one flush on a Cortex-A55
extends: arm64-stride
machine: {arch: arm64, core: in-order, clock: 1.8GHz, cpus: 8}
# group: Ranges and ceilings
