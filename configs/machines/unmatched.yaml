description: SiFive HiFive Unmatched (FU740); 4 U74 harts without ASIDs
arch: riscv
clock: 1.2GHz
clusters: [{cpus: 4}]
table_levels: 3
asid_bits: 0
hardware_access_dirty: false
# The L1 size is from Linux's device tree. The L2 is assumed.
tlb: {l1_entries: 40, l2_entries: 512, l2_ways: 1}
remote_fence: sbi
sbi: {range_limit: 0, wait: once}
errata: {cip_1200: true}
cost:
  swap_write: {value: 2158cycles, origin: fitted, source: hardware.csv}
  flush_all: {value: 1020cycles, origin: fitted, source: hardware.csv}
  sbi_request: {value: 88.23cycles, origin: fitted, source: hardware.csv}
