core_sources += files('batch.c')
core_sources += files('sweep.c', 'sweep_journal.c', 'sweep_slurm.c', 'sweep_table.c')
