core_sources += files('batch.c')
