description: A bare DSB stands in for the TLBI that another CPU has in flight (Linux 4b634918384c)
machine: qemu-arm64
workload: race-foreign-tlbi
variants:
  fixed: {kernel.guards.pending_by_tlbi: true}
  broken: {kernel.guards.pending_by_tlbi: false}
# group: Known races
