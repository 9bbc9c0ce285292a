core_sources += files('metrics.c', 'resolve.c', 'settings.c')
