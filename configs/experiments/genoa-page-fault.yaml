# After the upstream column of Mathieu Desnoyers,
# <20261102190708.1287100-4-mathieu.desnoyers@efficios.com>. Bare metal without huge pages is assumed.
# His lscpu in <ab577998-946a-4844-a67f-60d17a31ed3c@efficios.com> shows a node for every 8 cores.
# A row that cuts the regions to save time cuts the cache by as much.
description: How page faults scale with processes and with threads on 192 Zen 4 cores
machine: {extends: genoa, smt: 1, clusters: [{cpus: 8, repeat: 24}], socket_cpus: 8}
kernel: linux-7.3
variants:
  processes: {workload: fault-processes}
  threads: {workload: fault-threads}
# group: Scaling with threads
