# After a public UnixBench log of 29 September 2023, from a Panther X2 with Armbian's 6.1.38.
description: UnixBench's forks and pipes on a Cortex-A55 board, with one copy and with 4
machine: rk3566
kernel: linux-6.1
variants:
  fork: {workload: fork-wait}
  forks: {workload: {extends: fork-wait, copies: 4}}
  pipe: {workload: pipe-processes}
  pipes: {workload: {extends: pipe-processes, pairs: 4}}
# group: lmbench and UnixBench
