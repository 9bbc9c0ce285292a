description: Whom khugepaged interrupts on arm64, and what an IPI only to walking CPUs spares
machine: graviton3
kernel: debian-7.3
workload: {extends: steady, threads: 8}
variants:
  off: {kernel.khugepaged: false}
  on: {kernel.khugepaged: true}
  only-walkers: {kernel.khugepaged: true, kernel.sync_only_walkers: true}
# group: Background scanners
