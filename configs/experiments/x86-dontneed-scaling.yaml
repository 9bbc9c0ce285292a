# After Linux commit 4afeb0ed1753 (van Riel), without its broadcast flushes. Thread placement is not
# stated: the cores are filled in order, then their SMT siblings.
description: How per-page MADV_DONTNEED scales with threads on AMD Milan
machine: milan
kernel: linux-6.12
workload: {extends: dontneed, threads: 16}
