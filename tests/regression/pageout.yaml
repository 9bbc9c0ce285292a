# 8 rounds of 64 pages, after one that writes the pages to swap; three other harts are in the mask.
extends: riscv-batched-unmap
workload: {pages: 64, rounds: 8, warmup: 1}
expect:
  - before.sbi.rfence == 8 * 64
  - before.ipis == 3 * before.sbi.rfence
  - after.ipis < before.ipis / 10
  - vmstat.pgfault == 8 * 64
  - 0.1 < after.time_ns / before.time_ns < 1
