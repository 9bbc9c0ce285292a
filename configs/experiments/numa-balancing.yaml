description: What NUMA balancing costs threads that make no call, on two sockets
machine: skylake-sp
kernel: {extends: debian-7.3, khugepaged: false}
workload: steady
variants:
  off: {kernel.numa_balancing: false}
  on: {kernel.numa_balancing: true}
# group: Background scanners
