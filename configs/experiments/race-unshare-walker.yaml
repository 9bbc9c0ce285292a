description: A hugetlb table is left to another process while GUP-fast is in it (Linux 1013af4f585f)
machine: qemu-arm64
kernel: linux-7.3
workload: race-unshare-walker
variants:
  fixed: {kernel.guards.unshare_sync: true}
  broken: {kernel.guards.unshare_sync: false}
# group: Known races
