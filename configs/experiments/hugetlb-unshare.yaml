description: What leaving a shared hugetlb table costs other processes, with the IPI to all or to walkers
machine: ampere-altra
kernel: linux-7.3
workload: connections
variants:
  all-cpus: {kernel.sync_only_walkers: false}
  only-walkers: {kernel.sync_only_walkers: true}
# group: Broadcasts and IPIs
