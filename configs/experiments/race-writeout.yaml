description: Reclaim writes a dirty page out before its batch is flushed (Linux d950c9477d51)
machine: qemu-x86-64
workload: race-writeout
variants:
  fixed: {kernel.guards.flush_before_writeout: true}
  broken: {kernel.guards.flush_before_writeout: false}
# group: Known races
