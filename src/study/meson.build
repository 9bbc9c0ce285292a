core_sources += files(
  'batch.c',
  'calibrate.c',
  'calibrate_host.c',
  'calibrate_report.c',
  'measurement.c',
  'measurement_runs.c',
  'race.c',
  'race_report.c',
  'race_trial.c',
  'sweep.c',
  'sweep_journal.c',
  'sweep_slurm.c',
  'sweep_table.c',
  'validate.c',
  'validate_plot.c',
  'validate_report.c',
)
core_dependencies += dependency('cminpack')
