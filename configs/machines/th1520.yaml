description: T-Head TH1520 (Lichee Pi 4A); 4 C910 harts
arch: riscv
clock: 1.85GHz
clusters: [{cpus: 4}]
table_levels: 3
hardware_access_dirty: false
# From the openc910 RTL.
tlb: {l1_entries: 17, l2_entries: 1024, l2_ways: 4}
remote_fence: sbi
sbi: {queue_depth: 4}
errata: {trap_fence: true}
cost:
  context_switch: {value: 5676cycles, origin: fitted, source: hardware.csv}
  sbi_trap: {value: 26850cycles, origin: fitted, source: hardware.csv}
