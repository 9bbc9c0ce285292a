description: A process leaves a shared hugetlb table, and flushes nothing
machine: qemu-x86-64
kernel: linux-7.3
workload: race-unshare-flush
variants:
  fixed: {kernel.guards.unshare_flush: true}
  broken: {kernel.guards.unshare_flush: false}
# group: Known races
