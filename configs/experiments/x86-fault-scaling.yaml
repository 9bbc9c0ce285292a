# After a reply to "[PATCH v2 00/33] Per-VMA locks" (Agrawal). Thread placement is not stated: socket
# 0 is filled first. The tester's own build is assumed to be lean.
description: What per-VMA locks gain for parallel first-touch faults on Ice Lake
machine: icelake
kernel: {extends: linux-6.12, build: lean}
workload: first-touch
variants:
  before: {kernel.per_vma_lock: false}
  after: {kernel.per_vma_lock: true}
# group: Scaling with threads
