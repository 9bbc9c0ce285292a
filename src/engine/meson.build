core_sources += files('arena.c', 'engine.c', 'fiber.c', 'histogram.c')
