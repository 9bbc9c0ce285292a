core_sources += files(
  'baseline.c',
  'catalogue.c',
  'csv.c',
  'digest.c',
  'figure.c',
  'findings.c',
  'grid.c',
  'json.c',
  'text.c',
  'timeline.c',
)
