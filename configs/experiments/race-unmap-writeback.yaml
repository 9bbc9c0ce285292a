description: Writeback cleans a page that munmap has unmapped but not yet flushed (Linux 1cf35d47712d)
machine: qemu-x86-64
workload: race-unmap-writeback
variants:
  fixed: {kernel.guards.zap_dirty_locked: true}
  broken: {kernel.guards.zap_dirty_locked: false}
# group: Known races
