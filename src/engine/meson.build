core_sources += files('arena.c', 'engine.c', 'fiber.c', 'fiber_switch.c', 'histogram.c', 'queue.c')
