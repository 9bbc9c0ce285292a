description: membarrier against the mprotect trick that runtimes use in its place
machine: icelake
kernel: linux-7.3
workload: process-barrier
variants:
  mprotect: {workload.call: mprotect}
  membarrier: {workload.call: membarrier}
# group: Broadcasts and IPIs
