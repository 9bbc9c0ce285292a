/* The values that a sweep gives one key: a,b,c or FROM..TO or FROM..TO:STEP or FROM..TO:xFACTOR. */
#pragma once

#include "config/layer.h"

enum { MAX_SWEEP_POINTS = 1000000 };

struct axis {
    const char *key, *place;
    struct layer layer; /* in which it was written */
    const struct node *values;
    size_t size;        /* the number of values, repeats included */
    GPtrArray *changes; /* one for each value, whose text is its label */
};

/*
 * Adds an axis to the list, in place of one that another file has for the normalised key. `values`
 * is a scalar or a list of them. Of a range it takes only the ends, so that too large a sweep is
 * refused at once.
 */
bool axes_add(GPtrArray *axes, const struct layer *layer, const char *key,
              const struct node *values, GError **error);

/* Fills in the ranges, once all axes are known. Each combination will run so many variants. */
bool axes_expand(GPtrArray *axes, size_t variants, GError **error);

/* In any letter case; or NULL. */
struct axis *axes_find(const GPtrArray *axes, const char *key);

/* The number of ways to take one value from each axis. */
size_t axes_combinations(const GPtrArray *axes);

/* The change that axis `index` makes in that combination. The last axis changes fastest. */
const struct change *axes_change(const GPtrArray *axes, size_t combination, size_t index);
