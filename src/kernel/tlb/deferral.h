/*
 * The flushes that a policy has put off. The rule: until they are done, the address space's gathers
 * free nothing, and no folio that they cover is freed.
 */
#pragma once

#include "kernel/tlb/mmu_gather.h"

/* What an address space is owed. It lasts until no flush of it is put off or under way. */
struct deferral {
    struct deferrals *all;
    uint64_t serial;        /* of equals, the oldest comes first */
    struct tlb_flush flush; /* all that is put off, as one */
    uint64_t put_off;       /* how many flushes that stands for; 0 once it has begun */
    ps_t deadline;          /* NEVER once it has begun */
    int under_way;
    GArray *
        held; /* of struct gathered; a folio that reclaim or migration unmapped has no references */
    guint held_from; /* the items before this wait only for flushes that have begun */
    uint64_t held_pages;
    GHashTable *unmapped; /* how many such folios it holds for each page; or NULL */
};

struct deferrals {
    GTree *by_deadline; /* those that are put off */
    GTree *by_size;     /* all, the largest first */
    uint64_t held_pages, made;
};

void deferrals_init(struct deferrals *all);
void deferrals_clear(struct deferrals *all);

/* Makes `flush` cover what its address space has put off. */
void merge_deferred(struct tlb_flush *flush);

/* Puts off a merged flush. `unmapped` is the folio that it stands for, if no gather holds that. */
void defer_flush(struct context *context, const struct tlb_flush *flush, struct gathered unmapped,
                 uint64_t within_ns);

/* Issues a merged flush, and frees what waited for it. */
void settle_flush(struct context *context, const struct tlb_flush *flush);

/* Takes over what a gather is about to free. `mm->deferral` must not be NULL. */
void deferral_hold(struct mm *mm, const struct gathered *items, size_t count);

/* Whether reclaim or migration has unmapped this page, and its flush is not done. */
bool unmap_is_deferred(const struct mm *mm, vpn_t page);

/* The one that is due first, or NULL. */
struct deferral *next_deferral(const struct kernel *kernel);

/* The frames and tables that wait for a flush, begun or not. It is 0 without a policy. */
uint64_t held_frames(const struct kernel *kernel);

/* The one that holds the most of them, or NULL. */
struct deferral *largest_deferral(const struct kernel *kernel);
