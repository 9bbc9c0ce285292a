description: A task changes CPU between its batched TLBIs and their DSB (prevented; see Linux 4b634918384c)
machine: qemu-arm64
workload: race-moved-reclaimer
variants:
  fixed: {kernel.guards.switch_barrier: true}
  broken: {kernel.guards.switch_barrier: false}
# group: Known races
