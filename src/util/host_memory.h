/* GLib aborts when memory runs out, so what an input can grow is held to a budget first. */
#pragma once

#include <stddef.h>

/* A third of what the process may have: not all is counted, and other runs may go on beside. */
size_t host_memory_budget(void);
