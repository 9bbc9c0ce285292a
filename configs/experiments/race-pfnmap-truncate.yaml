description: A driver frees memory that munmap has unlinked but not yet flushed (CVE-2022-39188)
machine: qemu-x86-64
workload: race-pfnmap-truncate
variants:
  fixed: {kernel.guards.pfnmap_flush: true}
  broken: {kernel.guards.pfnmap_flush: false}
# group: Known races
