# After Linux commit cbf09c837720 (Piggin). The series names no machine: POWER9 with 64 KiB pages is
# an inference. Its two columns are read as local and global, as its patch 3/7 labels them. Until
# commit f1cb8f9beba8 of 2018, a ptesync followed each PTE that was set.
description: Flushing an mprotect's pages one by one, not its whole PID, on POWER
extends: power-munmap
kernel: {extends: linux-6.12, local_flush_ceiling: 33, ptesync_each_pte: true}
workload: mprotect-loop
variants:
  before: {kernel.mprotect_flush: pid}
  after: {kernel.mprotect_flush: two-pass}
# group: Ranges and ceilings
