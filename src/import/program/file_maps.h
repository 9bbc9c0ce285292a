/* Finds the mappings of part of a file in a layout, without going through the others. */
#pragma once

#include "import/program/layout.h"

struct file_maps *file_maps_new(void);
void file_maps_free(struct file_maps *maps);

/* Those that have been written since a sync, or used since a truncation took all their pages. */
enum map_set { MAPS_ALL, MAPS_DIRTY, MAPS_UNCUT, MAP_SET_COUNT };

/* Each does nothing to a mapping of no file. A new one is in every set. */
void file_maps_add(struct layout *layout, int index);
void file_maps_remove(struct layout *layout, int index);
void file_maps_mark(struct layout *layout, int index, enum map_set set, bool is_member);

enum { ANY_FILE = 0 };

struct file_query {
    int64_t file;
    struct range part; /* of the file */
    enum map_set set;
    guint most; /* or 0 for all */
};

/* The indices, as int, of the mappings that overlap the part. */
GArray *file_maps_find(const struct layout *layout, struct file_query query);
