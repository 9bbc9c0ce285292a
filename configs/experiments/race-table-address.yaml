description: MADV_DONTNEED frees a table and flushes the address past it (Linux 478a1c3abebf)
machine: qemu-arm64
kernel: linux-7.3
workload: race-table-address
variants:
  fixed: {kernel.guards.reclaimed_table_start: true}
  broken: {kernel.guards.reclaimed_table_start: false}
# group: Known races
