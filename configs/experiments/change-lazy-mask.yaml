description: In 7.3 on x86 a CPU stays in the mask of an address space when it switches away
machine: milan
workload: client-server
variants:
  old: {kernel: linux-6.12}
  new: {kernel: linux-7.3}
  undone: {kernel: linux-7.3, kernel.lazy_mask: false}
expect:
  - new.ops_per_s > undone.ops_per_s
# group: Changes in Linux 7.3
