core_sources += files('checker.c')
