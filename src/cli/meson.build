cli_sources = files(
  'cli.c',
  'list.c',
  'main.c',
  'merge.c',
  'picture.c',
  'plot.c',
  'review.c',
)
simulating_sources = files(
  'inputs.c',
  'measure.c',
  'progress.c',
  'run.c',
  'sweep.c',
  'verdict.c',
)
# The commands that simulate are built once src/sim has sources.
cli_arguments = []
if import('fs').size('../sim/meson.build') > 0
  cli_sources += simulating_sources
else
  cli_arguments += '-DWITHOUT_MODEL'
endif
