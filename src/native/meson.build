core_sources += files(
  'host.c',
  'host_tasks.c',
  'host_zones.c',
  'native.c',
  'runner/board.c',
  'runner/memory.c',
  'runner/space.c',
  'runner/system.c',
  'runner/worker.c',
)

# On RISC-V, GCC 12 calls a library for atomics on less than a word.
if host_machine.cpu_family() == 'riscv64'
  core_dependencies += cc.find_library('atomic')
endif
