# After a public UnixBench log of 7 April 2025, from an EIC7700 with RockOS's 6.6.83.
description: UnixBench's forks and pipes on a SiFive P550 board, with one copy and with 4
machine: eic7700
kernel: linux-6.12
variants:
  fork: {workload: fork-wait}
  forks: {workload: {extends: fork-wait, copies: 4}}
  pipe: {workload: pipe-processes}
  pipes: {workload: {extends: pipe-processes, pairs: 4}}
# group: lmbench and UnixBench
