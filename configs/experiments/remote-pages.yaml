description: What copy-on-write costs when the pages lie on the other socket
machine: skylake-sp
kernel: linux-7.3
workload: remote-pages
variants:
  local: {workload.node: 0}
  remote: {workload.node: 1}
# group: Faults and fork
