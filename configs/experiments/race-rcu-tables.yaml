description: munmap frees a table that GUP-fast is in, with neither an IPI nor a grace period
machine: qemu-arm64
kernel: linux-7.3
workload: race-rcu-tables
variants:
  fixed: {kernel.guards.rcu_table_free: true}
  broken: {kernel.guards.rcu_table_free: false}
# group: Known races
