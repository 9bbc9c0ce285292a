/* Where a process's named regions lie. By default each has page tables of its own. */
#pragma once

#include "sim/run.h"

struct region {
    struct name name;
    vpn_t start, pages; /* no pages before its first mmap */
    vpn_t slot, half;
    bool in_slot, is_heap;
    const struct file *file; /* or NULL */
    uint64_t file_page;
};

static inline vpn_t to_pages(const struct run *run, int64_t bytes)
{
    return (vpn_t)bytes >> run->machine->geometry.page_shift;
}

/* Sets up the empty address space of a new program. */
void regions_reset(struct run *run, struct process *process, struct mm *mm);
void regions_inherit(struct run *run, struct process *child, const struct process *parent,
                     struct mm *mm);

/* Gives a region of the running process a new slot, with halves of at least `pages`. */
void assign_slot(struct context *context, struct region *region, vpn_t pages);
