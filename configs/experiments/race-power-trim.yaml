description: A kernel thread adopts an address space while its mask is being reset (Linux a665eec0a22e)
machine: qemu-ppc64-radix
workload: race-power-trim
variants:
  fixed: {kernel.guards.trim_own_bit_only: true}
  broken: {kernel.guards.trim_own_bit_only: false}
# group: Known races
