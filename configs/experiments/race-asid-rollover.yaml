description: A rollover renames an address space that another CPU is running (Linux 8678c1f04277)
machine: {extends: qemu-arm64, asid_bits: 3}
workload: race-asid-rollover
variants:
  fixed: {kernel.guards.reserve_active_asids: true}
  broken: {kernel.guards.reserve_active_asids: false}
# group: Known races
