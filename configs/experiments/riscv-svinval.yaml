# After Alexandre Ghiti, as quoted on linux-riscv in 2025. The board is assumed to be a BPI-F3.
description: What Svinval saves in the flush of 64 pages
machine: spacemit-k1
kernel: linux-7.3
workload: {extends: region-call, call: mprotect, size: 64}
variants:
  before: {machine.svinval: false}
  after: {machine.svinval: true}
# group: Ranges and ceilings
