description: IBM POWER9, radix MMU, 64 KiB pages; 2 sockets of 18 cores with 4 threads
arch: power
cache_size: 10MiB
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
  # The fit rows do not determine the pair of barriers, so it is held at 0.26 us. The global pair
  # reaches that with the round trip: 200 ns between the sockets, and 6 ns within them.
  local_barrier: 260ns
  broadcast_barrier: 54ns
  broadcast_latency: 1ns
  broadcast_hop: 1ns
  instruction: {value: 0.5cycles, origin: fitted, source: tools/refit}
  path_stall: {value: 0.268cycles, origin: fitted, source: tools/refit}
  flush_page: {value: 51.2cycles, origin: fitted, source: tools/refit}
  broadcast_slot: {value: 349ns, origin: fitted, source: tools/refit}
  # Its rows come from Linux 4.14, whose mprotect takes twice as long for a page as the measured
  # kernel's, and whose munmap a fifth. These costs stand for that kernel.
  gather: {value: 1190cycles, origin: fitted, source: tools/refit}
  vma_change: {value: 600cycles, origin: fitted, source: tools/refit}
  pte_protect: {value: 681cycles, origin: fitted, source: tools/refit}
  pte_zap: {value: 27.3cycles, origin: fitted, source: tools/refit}
  page_free: {value: 126cycles, origin: fitted, source: tools/refit}
  table_free: {value: 525cycles, origin: fitted, source: tools/refit}
  lru_page: {value: 42.1cycles, origin: fitted, source: tools/refit}
