core_sources += files('metrics.c', 'resolve.c', 'schedule.c', 'settings.c', 'version.c')
