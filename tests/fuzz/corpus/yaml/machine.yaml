workload.extends: {text: op}
machine:
  name: soc
  arch: arm64
  clock: 2.6GHz
  clusters:
    - {cpus: 4, repeat: 2, clock: 1.8GHz, tlb: {l1_entries: 16}}
  cost:
    ipi_latency: 300ns
    syscall: {value: 280.5cycles, origin: published, source: "a paper"}
machine.clusters.1.cpus: 2
seed: 1e3
