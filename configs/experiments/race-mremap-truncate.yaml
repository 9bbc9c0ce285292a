description: Truncation frees a page that mremap has moved but not yet flushed (CVE-2018-18281)
machine: qemu-x86-64
workload: race-mremap-truncate
variants:
  fixed: {kernel.guards.mremap_flush_locked: true}
  broken: {kernel.guards.mremap_flush_locked: false}
# group: Known races
