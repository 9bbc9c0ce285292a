description: In 7.3 MADV_DONTNEED and munmap no longer drain the LRU batch of their CPU
machine: milan
workload: {extends: dontneed, threads: 1, duration: 20ms}
variants:
  old: {kernel: linux-6.12}
  new: {kernel: linux-7.3}
  undone: {kernel: linux-7.3, kernel.lru_drain: true}
expect:
  - new.ops_per_s > undone.ops_per_s
# group: Changes in Linux 7.3
