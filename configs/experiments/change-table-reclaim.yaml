description: In 7.3 MADV_DONTNEED frees an empty page table, so its flush also wakes idle CPUs
machine: icelake
workload: {extends: purge, spinners: 0, sleepers: 3}
variants:
  old: {kernel: linux-6.12}
  new: {kernel: linux-7.3}
  undone: {kernel: linux-7.3, kernel.reclaim_page_tables: false}
expect:
  - new.ipis > 10 * old.ipis
  - new.ipis > 10 * undone.ipis
# group: Changes in Linux 7.3
