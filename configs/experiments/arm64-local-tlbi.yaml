# After Ryan Roberts, <20250829153510.2401161-1-ryan.roberts@arm.com>. The machine is not named; a mesh
# of 128 cores with range TLBIs is assumed, and that each process stays on its CPU.
description: What local TLBIs gain for the TLB stressor of stress-ng
machine: {arch: arm64, clock: 3GHz, tlbi_range: true, e0pd: true, clusters: [{cpus: 128}]}
kernel: linux-6.12
workload: stress-tlb
variants:
  before: {kernel.local_tlbi: false}
  after: {kernel.local_tlbi: true}
# group: Broadcasts and IPIs
