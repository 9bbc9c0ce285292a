description: A hart leaves the mask at a switch, but its tagged entries stay (Linux 82dd33fde026)
machine: qemu-riscv64-sbi
workload: race-riscv-mask
variants:
  fixed: {kernel.guards.keep_mask_with_asids: true}
  broken: {kernel.guards.keep_mask_with_asids: false}
# group: Known races
