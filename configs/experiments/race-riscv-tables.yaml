description: Freed tables are fenced by address, which spares the walk cache (Linux 97cf301fa42e)
machine: qemu-riscv64-ipi
workload: race-riscv-tables
variants:
  fixed: {kernel.guards.freed_tables_fence: true}
  broken: {kernel.guards.freed_tables_fence: false}
# group: Known races
