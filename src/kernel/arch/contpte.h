/*
 * arm64's contiguous entries, after arch/arm64/mm/contpte.c: an aligned block of PTEs that map one
 * folio alike. Changing part of a block, or completing one, takes a flush. With
 * kernel.contiguous_ptes off no entry has the bit, and these do nothing of their own.
 */
#pragma once

#include "kernel/mm/pgtable.h"

static inline vpn_t cont_ptes(const struct kernel *kernel)
{
    return (vpn_t)1 << kernel->geometry.contiguous_shift;
}

/* Sets a run. The blocks that it covers wholly are contiguous at no cost. */
void contpte_set_ptes(const struct kernel *kernel, struct pte_ref first, pte_t pte, vpn_t count);

/* Folds a block if this entry, which has just been set, is its last and completes it. */
void contpte_try_fold(struct context *context, struct pte_ref ref);

/* Unfolds the blocks that `count` entries cover only in part. */
void contpte_try_unfold_partial(struct context *context, struct pte_ref first, vpn_t count);

/* Widens a run to the edges of the contiguous blocks at its ends. */
void contpte_align(const struct kernel *kernel, struct pte_ref *first, vpn_t *count);
