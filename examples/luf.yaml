description: What does a lazy unmap flush save when reclaim takes read-only pages?
machine: visionfive2
workload: luf.trace
variants:
  linux: {kernel.flush_policy: none}
  luf: {kernel.flush_policy: luf}
