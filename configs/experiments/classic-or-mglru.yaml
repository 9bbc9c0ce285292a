description: What each LRU costs in flushes and stalls, for a hot heap beside a file scan
machine: visionfive2
kernel: linux-7.3
workload: {extends: hot-and-cold, threads: 4}
variants:
  classic: {kernel.lru: classic}
  mglru: {kernel.lru: mglru}
# group: Reclaim and migration
