description: A lazy CPU is skipped although a page table is freed (Linux b956575bed91)
machine: qemu-x86-64
workload: race-lazy-freed-tables
variants:
  fixed: {kernel.guards.lazy_freed_tables: true}
  broken: {kernel.guards.lazy_freed_tables: false}
# group: Known races
