description: HiSilicon Kunpeng 920; 2 sockets of 48 cores, in clusters of 4
arch: arm64
clock: 2.6GHz
clusters: [{cpus: 4, repeat: 24}]
socket_cpus: 48
# Assumed.
tlb: {l1_entries: 32, l2_entries: 1024}
cost:
  line_cluster: {value: 34ns, origin: published, source: nviennot/core-to-core-latency}
  line_socket: {value: 81ns, origin: published, source: nviennot/core-to-core-latency}
  swap_write: {value: 6189cycles, origin: fitted, source: hardware.csv}
  broadcast_latency: {value: 438.4ns, origin: fitted, source: hardware.csv}
