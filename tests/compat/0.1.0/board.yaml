# Written by mmusim calibrate.
format: 1
description: "StarFive VisionFive 2 (JH7110); 4 U74 harts without ASIDs"
arch: riscv
table_levels: 3
asid_bits: 0
hardware_access_dirty: false
remote_fence: sbi
sbi.wait: each
clock: 1.5GHz
tlb.l1_entries: 40
tlb.l2_entries: 512
tlb.l2_ways: 1
clusters: [{"cpus": 4, "repeat": 1}]
cost:
  access: {value: 20cycles, origin: assumed}
  l2_tlb_hit: {value: 7cycles, origin: assumed}
  walk_step: {value: 20cycles, origin: assumed}
  syscall: {value: 1929cycles, origin: fitted, source: "board.csv"}
  fault: {value: 900cycles, origin: assumed}
  vma_visit: {value: 250cycles, origin: assumed}
  vma_change: {value: 700cycles, origin: assumed}
  pte_scan: {value: 2cycles, origin: assumed}
  pte_map: {value: 120cycles, origin: assumed}
  pte_protect: {value: 89.19cycles, origin: fitted, source: "board.csv"}
  pte_zap: {value: 50cycles, origin: assumed}
  pte_copy: {value: 40cycles, origin: assumed}
  table_alloc: {value: 900cycles, origin: assumed}
  table_free: {value: 300cycles, origin: assumed}
  page_alloc: {value: 300cycles, origin: assumed}
  page_free: {value: 100cycles, origin: assumed}
  page_clear: {value: 600cycles, origin: assumed}
  page_copy: {value: 1000cycles, origin: assumed}
  memory_share: {value: 20ns, origin: assumed}
  zone_page: {value: 30cycles, origin: assumed}
  lru_page: {value: 30cycles, origin: assumed}
  rmap_visit: {value: 400cycles, origin: assumed}
  reclaim_page: {value: 600cycles, origin: assumed}
  swap_write: {value: 3930cycles, origin: fitted, source: "hardware.csv"}
  swap_read: {value: 2500cycles, origin: assumed}
  disk_latency: {value: 80us, origin: assumed}
  clone: {value: 30000cycles, origin: assumed}
  exit: {value: 20000cycles, origin: assumed}
  context_switch: {value: 1200cycles, origin: assumed}
  mm_switch: {value: 200cycles, origin: assumed}
  wakeup: {value: 600cycles, origin: assumed}
  idle_exit: {value: 1us, origin: assumed}
  pipe: {value: 500cycles, origin: assumed}
  atomic: {value: 20cycles, origin: assumed}
  line_smt: {value: 8ns, origin: assumed}
  line_cluster: {value: 40ns, origin: assumed}
  line_socket: {value: 90ns, origin: assumed}
  line_remote: {value: 200ns, origin: assumed}
  ipi_send: {value: 200cycles, origin: assumed}
  ipi_latency: {value: 300ns, origin: assumed}
  ipi_handle: {value: 900cycles, origin: assumed}
  guest_exit: {value: 1us, origin: assumed}
  flush_call: {value: 60cycles, origin: assumed}
  flush_page: {value: 1187cycles, origin: fitted, source: "hardware.csv"}
  flush_all: {value: 200cycles, origin: assumed}
  local_barrier: {value: 100cycles, origin: assumed}
  sinval: {value: 8cycles, origin: assumed}
  sbi_call: {value: 280cycles, origin: assumed}
  sbi_request: {value: 500cycles, origin: assumed}
  sbi_trap: {value: 500cycles, origin: assumed}
