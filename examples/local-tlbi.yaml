description: What do local TLBIs save for processes that have run on one CPU?
machine: {extends: kunpeng920, cpus: 48}
workload: local-tlbi.trace
variants:
  linux: {kernel.flush_policy: none}
  local-tlbi: {kernel.flush_policy: local-tlbi}
