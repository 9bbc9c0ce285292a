core_sources += files(
  'board.c',
  'host.c',
  'memory.c',
  'native.c',
  'space.c',
  'worker.c',
)

# On RISC-V, GCC 12 calls a library for atomics on less than a word.
if host_machine.cpu_family() == 'riscv64'
  core_dependencies += cc.find_library('atomic')
endif
