/* Things that a trace names, in a hash trie. It only grows, so a search needs no lock. */
#pragma once

#include "workload/action.h"

enum { NAMED_BITS = 2, NAMED_CHILDREN = 1 << NAMED_BITS };

struct named {
    struct name name;
    struct named *_Atomic children[NAMED_CHILDREN];
};

/* Where the node of that name is, or belongs. */
static inline struct named *_Atomic *named_place(struct named *_Atomic *place, struct name name)
{
    for (unsigned hash = name_hash(&name); *place && !name_equal(&(*place)->name, &name);
         hash >>= NAMED_BITS)
        place = &(*place)->children[hash % NAMED_CHILDREN];
    return place;
}
