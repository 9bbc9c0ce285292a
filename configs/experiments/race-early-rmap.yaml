description: Writeback finds no mapping of a dirty page that is not yet flushed (Linux 5df397dec7c4)
machine: qemu-x86-64
workload: race-unmap-writeback
variants:
  fixed: {kernel.guards.delayed_rmap: true}
  broken: {kernel.guards.delayed_rmap: false}
# group: Known races
