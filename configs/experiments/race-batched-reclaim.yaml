description: mprotect returns while batched reclaim still owes a flush (Linux 3ea277194daa)
machine: qemu-x86-64
workload: race-batched-reclaim
variants:
  fixed: {kernel.guards.batched_pending: true}
  broken: {kernel.guards.batched_pending: false}
# group: Known races
