/* GLib aborts when memory runs out, so what an input can grow is held to a budget first. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* What ulimit lets the process map, touched or not. */
size_t host_address_space(void);

/* The host's memory, or the limit of the process or of its cgroup if that is lower. */
size_t host_memory_size(void);

/* A third of that: not all is counted, and other runs may go on beside. */
size_t host_memory_budget(void);

/*
 * The lowest limit on the groups that a file like /proc/self/cgroup names and on their ancestors,
 * in the hierarchies mounted at `root`. UINT64_MAX if there is none. Unless `folder` is NULL, it
 * gets the path of the group that has that limit.
 */
uint64_t cgroup_memory_limit(const char *membership, const char *root, char **folder);
