description: A collapse reuses a table that GUP-fast is in (Linux 2ba99c5e0881)
machine: qemu-arm64
kernel: linux-7.3
workload: race-collapse-walker
variants:
  fixed: {kernel.guards.collapse_sync: true}
  broken: {kernel.guards.collapse_sync: false}
# group: Known races
