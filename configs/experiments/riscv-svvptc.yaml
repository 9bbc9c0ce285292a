# After Alexandre Ghiti, <20240131155929.169961-1-alexghiti@rivosinc.com>, for lmbench's
# lat_pagefault. The design is not described.
description: What faults on cached file pages gain when a new mapping needs no fence
machine: {arch: riscv, core: wide, cpus: 4}
kernel: linux-6.12
workload: {extends: region-call, call: refault, size: 8MiB}
variants:
  before: {machine.svvptc: false}
  after: {machine.svvptc: true}
# group: Faults and fork
