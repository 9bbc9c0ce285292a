description: IBM POWER9, radix MMU, 64 KiB pages; 2 sockets of 18 cores with 4 threads
arch: power
clock: 3.8GHz
smt: 4
clusters: [{cpus: 8, repeat: 18}]
socket_cpus: 72
page_size: 64KiB
# The 128 sets are from Linux. The ways and the L1 are assumed.
tlb: {l1_entries: 64, l2_entries: 1024, l2_ways: 8}
pid_flush_sets: 128
# The published times are from before the fix-ups, and fit only without them.
errata: {tlbie_fixups: false}
cost:
  syscall: {value: 428cycles, origin: published, source: getpid on linuxppc-dev}
  flush_page: 13ns
  local_barrier: 260ns
  broadcast_barrier: 260ns
  broadcast_slot: 370ns
  broadcast_latency: 1ns
  broadcast_hop: 1ns
  pte_protect: 185ns
