# After Linux commit 4afeb0ed1753 (van Riel), without its broadcast flushes. Thread placement is not
# stated: the cores are filled in order, then their SMT siblings. His kernel is assumed not to
# drain the LRU batches, since its rates match those of milan-invlpgb-drain without the drain.
description: How per-page MADV_DONTNEED scales with threads on AMD Milan
machine: milan
kernel: {extends: linux-6.12, lru_drain: false}
workload: {extends: dontneed, threads: 16}
# group: Scaling with threads
