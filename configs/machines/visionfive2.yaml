description: StarFive VisionFive 2 (JH7110); 4 U74 harts without ASIDs
arch: riscv
clock: 1.5GHz
clusters: [{cpus: 4}]
table_levels: 3
asid_bits: 0
hardware_access_dirty: false
# The L1 size is from Linux's device tree. The L2 is assumed.
tlb: {l1_entries: 40, l2_entries: 512, l2_ways: 1}
remote_fence: sbi
# OpenSBI 1.2, which waits for each hart in turn, is assumed.
sbi: {wait: each}
cost:
  swap_write: {value: 3930cycles, origin: fitted, source: hardware.csv}
  flush_page: {value: 1187cycles, origin: fitted, source: hardware.csv}
