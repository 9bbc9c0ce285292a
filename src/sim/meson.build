core_sources += files(
  'blocking.c',
  'interpreter.c',
  'names.c',
  'regions.c',
  'sim.c',
  'sources.c',
  'tally.c',
  'threads.c',
)
