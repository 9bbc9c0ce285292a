description: A store copies a file's page while its old PTE is cleared but not flushed
machine: qemu-x86-64
workload: race-cow-during-zap
variants:
  fixed: {kernel.guards.cow_during_zap: true}
  broken: {kernel.guards.cow_during_zap: false}
# group: Known races
