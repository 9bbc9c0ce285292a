# After Crotty, Leis and Pavlo, "Are You Sure You Want to Use MMAP in Your Database Management
# System?", CIDR 2022: 20 threads scan ten SSDs of 7 GB/s on an EPYC 7713. Linux 6.1 stands for
# their 5.11, and the cache is 256 MiB where theirs is 100 GB. Nothing is fitted to it.
description: What a scan of a mapped file loses once the page cache is full
machine:
  extends: milan
  clusters: [{cpus: 16, repeat: 8}]
  cost: {disk_transfer: 58.5ns}
kernel: linux-6.1
workload: {extends: mmap-scan, threads: 20}
variants:
  filling: {workload.from: 5ms}
  full: {workload.from: 60ms, workload.window: 250ms}
# group: Reclaim and migration
