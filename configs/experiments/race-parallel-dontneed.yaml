description: MADV_DONTNEED finds the PTEs cleared by another, and returns unflushed (Linux 99baac21e458)
machine: qemu-x86-64
workload: race-parallel-dontneed
variants:
  fixed: {kernel.guards.nested_gather: true}
  broken: {kernel.guards.nested_gather: false}
# group: Known races
