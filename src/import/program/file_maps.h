/* Finds the mappings of part of a file in a layout, without going through the others. */
#pragma once

#include "import/program/layout.h"

struct file_maps *file_maps_new(void);
void file_maps_free(struct file_maps *maps);

/* Each does nothing to a mapping of no file. A new one counts as dirty. */
void file_maps_add(struct layout *layout, int index);
void file_maps_remove(struct layout *layout, int index);
void file_maps_set_dirty(struct layout *layout, int index, bool is_dirty);

enum { ANY_FILE = 0 };

struct file_query {
    int64_t file;
    struct range part; /* of the file */
    bool only_dirty;
    guint most; /* or 0 for all */
};

/* The indices, as int, of the mappings that overlap the part. */
GArray *file_maps_find(const struct layout *layout, struct file_query query);
