# After an OpenCloudOS test report of 11 June 2025, from a Milk-V Pioneer with Linux 6.6.68.
description: UnixBench's forks and pipes on 64 RISC-V harts, with one copy and with 32
machine: sg2042
kernel: linux-6.12
variants:
  fork: {workload: fork-wait}
  forks: {workload: {extends: fork-wait, copies: 32}}
  pipe: {workload: pipe-processes}
  pipes: {workload: {extends: pipe-processes, pairs: 32}}
# group: lmbench and UnixBench
