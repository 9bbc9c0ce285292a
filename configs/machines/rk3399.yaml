description: Rockchip RK3399; 4 Cortex-A53 and 2 Cortex-A72
arch: arm64
hardware_access_dirty: false
# The TLBs are from the cores' manuals.
clusters:
  - {cpus: 4, clock: 1.4GHz, core_cost_pct: 180, tlb: {l1_entries: 10, l2_entries: 512}}
  - {cpus: 2, clock: 1.8GHz, tlb: {l1_entries: 32, l2_entries: 1024}}
cost:
  swap_write: {value: 73570cycles, origin: fitted, source: hardware.csv}
  broadcast_latency: {value: 476.5ns, origin: fitted, source: hardware.csv}
