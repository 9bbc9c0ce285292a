description: A batched unmap slips in while MADV_FREE has unlocked to split a folio
machine: qemu-arm64
kernel: {extends: linux-6.12, mthp: 16KiB}
workload: race-madvise-split
variants:
  fixed: {kernel.guards.pending_after_split: true}
  broken: {kernel.guards.pending_after_split: false}
# group: Known races
