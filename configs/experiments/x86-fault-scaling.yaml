# After a reply to "[PATCH v2 00/33] Per-VMA locks" (Agrawal). Thread placement is not stated: socket
# 0 is filled first.
description: What per-VMA locks gain for parallel first-touch faults on Ice Lake
machine: icelake
kernel: linux-6.12
workload: first-touch
variants:
  before: {kernel.per_vma_lock: false}
  after: {kernel.per_vma_lock: true}
