/* GLib aborts when memory runs out, so what an input can grow is held to a budget first. */
#pragma once

#include <stddef.h>

/* The host's memory, or the process's limit if that is lower. */
size_t host_memory_size(void);

/* A third of that: not all is counted, and other runs may go on beside. */
size_t host_memory_budget(void);
