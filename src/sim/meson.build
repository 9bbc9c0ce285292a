core_sources += files(
  'blocking.c',
  'budget.c',
  'interpreter.c',
  'layout.c',
  'names.c',
  'perturb.c',
  'regions.c',
  'sim.c',
  'sources.c',
  'tally.c',
  'threads.c',
  'tracker.c',
)
