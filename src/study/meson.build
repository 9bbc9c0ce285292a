core_sources += files('batch.c')
core_sources += files('race.c', 'race_report.c', 'race_trial.c')
core_sources += files('sweep.c', 'sweep_journal.c', 'sweep_slurm.c', 'sweep_table.c')
