description: A CPU that is switching to the address space is skipped (Linux fea4e317f9e7)
machine: {extends: qemu-x86-64, pcid: true}
workload: race-mid-switch
variants:
  fixed: {kernel.guards.switching_cpus: true}
  broken: {kernel.guards.switching_cpus: false}
# group: Known races
