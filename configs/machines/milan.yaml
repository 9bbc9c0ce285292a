description: AMD EPYC Milan; 36 Zen 3 cores with 2 threads, in complexes of 6
arch: x86
clock: 2.6GHz
smt: 2
clusters: [{cpus: 12, repeat: 6}]
# The sizes are second-hand, the ways assumed.
tlb: {l1_entries: 64, l2_entries: 2048, l2_ways: 16, walk_cache_entries: 64}
cost:
  line_cluster: {value: 23ns, origin: published, source: nviennot/core-to-core-latency}
  line_socket: {value: 107ns, origin: published, source: nviennot/core-to-core-latency}
  line_remote: {value: 197ns, origin: published, source: nviennot/core-to-core-latency}
  flush_page: {value: 100ns, origin: published, source: "invlpg, in Linux's arch/x86/mm/tlb.c"}
  fault: {value: 2817cycles, origin: fitted, source: hardware.csv}
  ipi_handle: {value: 1297cycles, origin: fitted, source: hardware.csv}
