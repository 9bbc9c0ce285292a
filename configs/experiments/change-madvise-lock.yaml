description: In 7.3 MADV_DONTNEED takes the lock of its VMA, not mmap_lock
machine: {extends: milan, invlpgb: false}
workload: {extends: dontneed, threads: 16, duration: 20ms}
variants:
  old: {kernel: linux-6.12}
  new: {kernel: linux-7.3}
  undone: {kernel: linux-7.3, kernel.madvise_vma_lock: false}
expect:
  - new.lock.mmap.wait_ns < undone.lock.mmap.wait_ns
# group: Changes in Linux 7.3
