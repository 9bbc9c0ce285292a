core_sources += files(
  'boot/boot.c',
  'boot/initrd.c',
  'boot/kernel_files.c',
  'boot/modules.c',
  'boot/programs.c',
  'boot/qemu.c',
  'boot/survey.c',
  'host.c',
  'host_tasks.c',
  'host_zones.c',
  'native.c',
  'runner/board.c',
  'runner/calls.c',
  'runner/memory.c',
  'runner/space.c',
  'runner/system.c',
  'runner/worker.c',
)

# On RISC-V, GCC 12 calls a library for atomics on less than a word.
if host_machine.cpu_family() == 'riscv64'
  core_dependencies += cc.find_library('atomic')
endif

# `measure --boot` compiles these itself (tools/embed.py). Here they only meet the warnings.
guest_sources = static_library('mmusim-guest',
  'guest/actions.c',
  'guest/cgroups.c',
  'guest/facts.c',
  'guest/heap.c',
  'guest/init.c',
  'guest/processes.c',
  'guest/setup.c',
  'guest/talk.c',
  'guest/threads.c',
  'plugin/decode.c',
  'plugin/plugin.c',
  c_args: '-DPLUGIN_VERSION=1',
  include_directories: source_root,
  build_by_default: false,
)
