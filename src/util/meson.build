core_sources += files('suggest.c', 'text.c', 'units.c')
