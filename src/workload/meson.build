core_sources += files(
  'code.c',
  'cursor.c',
  'evaluate.c',
  'expression.c',
  'import/call.c',
  'import/events.c',
  'import/import.c',
  'import/layout.c',
  'import/lines.c',
  'import/log.c',
  'import/memory.c',
  'import/perf.c',
  'import/record.c',
  'import/spool.c',
  'import/strace.c',
  'import/strace_line.c',
  'import/threads.c',
  'import/touches.c',
  'lexer.c',
  'listing.c',
  'native/board.c',
  'native/host.c',
  'native/memory.c',
  'native/native.c',
  'native/space.c',
  'native/worker.c',
  'operands.c',
  'params.c',
  'parse_actions.c',
  'parse_blocks.c',
  'parser.c',
  'trace.c',
)

# On RISC-V, GCC 12 calls a library for atomics on less than a word.
if host_machine.cpu_family() == 'riscv64'
  core_dependencies += cc.find_library('atomic')
endif
