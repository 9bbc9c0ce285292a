/*
 * Entries that may be part of a contiguous block, after arch/arm64/mm/contpte.c. With
 * kernel.contiguous_ptes off no entry has the bit, and these are plain stores.
 */
#include "kernel/mm/folio.h"
#include "kernel/mm/pgtable.h"

static struct pte_ref block_of(struct pte_ref ref)
{
    vpn_t offset = ref.page % CONTIGUOUS_PTES;

    return (struct pte_ref){ref.mm, ref.page - offset, ref.pte - offset};
}

static void flush_block(struct context *context, enum flush_cause cause, struct pte_ref block)
{
    flush_tlb(context,
              &(struct tlb_flush){FLUSH_RANGE, cause, block.mm, block.page,
                                  block.page + CONTIGUOUS_PTES, .entries = CONTIGUOUS_PTES});
}

/* The hardware may have recorded an access in any entry of the block, so all get the bits. */
static void contpte_convert(struct context *context, struct pte_ref block, pte_t contiguous)
{
    pte_t used = 0;

    for (int i = 0; i < CONTIGUOUS_PTES; i++)
        used |= block.pte[i] & (PTE_YOUNG | PTE_DIRTY);
    for (int i = 0; i < CONTIGUOUS_PTES; i++)
        block.pte[i] = (block.pte[i] & ~(pte_t)PTE_CONTIGUOUS) | used | contiguous;
    flush_block(context, CAUSE_CONTPTE, block);
}

void contpte_unfold(struct context *context, struct mm *mm, vpn_t page, pte_t *pte)
{
    contpte_convert(context, block_of((struct pte_ref){mm, page, pte}), 0);
}

void contpte_unfold_partial(struct context *context, struct pte_ref first, vpn_t count)
{
    if (first.page % CONTIGUOUS_PTES || count < CONTIGUOUS_PTES)
        contpte_try_unfold(context, first);
    if ((first.page + count) % CONTIGUOUS_PTES)
        contpte_try_unfold(context, pte_ref_at(first, count - 1));
}

static bool may_be_contiguous(const struct kernel *kernel, vpn_t page, pte_t pte)
{
    return setting(kernel->machine, P_CONTIGUOUS_PTES) && pte & PTE_VALID && !(pte & PTE_SPECIAL) &&
           (page ^ pte_pfn(pte)) % CONTIGUOUS_PTES == 0 &&
           folio_is_large(pte_page(kernel, pte)->folio);
}

void contpte_try_fold(struct context *context, struct pte_ref ref)
{
    const pte_t used = PTE_YOUNG | PTE_DIRTY;
    struct pte_ref block = block_of(ref);

    if (!may_be_contiguous(kernel_of(context), ref.page, *ref.pte))
        return;
    for (pte_t i = 1; i < CONTIGUOUS_PTES; i++)
        if ((block.pte[i] | used) != (block.pte[0] | used) + (i << PTE_NUMBER_SHIFT))
            return;
    contpte_convert(context, block, PTE_CONTIGUOUS);
}

void set_ptes(const struct kernel *kernel, struct pte_ref first, pte_t pte, vpn_t count)
{
    bool aligned = may_be_contiguous(kernel, first.page, pte);

    pte &= ~(pte_t)PTE_CONTIGUOUS;
    for (vpn_t i = 0; i < count; i++) {
        vpn_t block = (first.page + i) & -(vpn_t)CONTIGUOUS_PTES;
        bool whole = block >= first.page && block + CONTIGUOUS_PTES <= first.page + count;

        first.pte[i] = pte + (i << PTE_NUMBER_SHIFT) + (aligned && whole ? PTE_CONTIGUOUS : 0);
    }
}

static void change_block_or_entry(struct pte_ref ref, pte_t cleared, pte_t set)
{
    bool whole_block = *ref.pte & PTE_CONTIGUOUS;
    pte_t *first = whole_block ? block_of(ref).pte : ref.pte;

    for (int i = 0; i < (whole_block ? CONTIGUOUS_PTES : 1); i++)
        first[i] = (first[i] & ~cleared) | set;
}

void clear_young_dirty(struct pte_ref ref, pte_t bits)
{
    change_block_or_entry(ref, bits, 0);
}

void ptep_set_access_flags(struct context *context, struct pte_ref ref, pte_t bits)
{
    const struct arch_ops *arch = kernel_of(context)->arch;

    if (bits & ~*ref.pte & PTE_WRITE)
        contpte_try_unfold(context, ref);

    bool changed = bits & ~*ref.pte;
    bool write = bits & PTE_DIRTY;

    change_block_or_entry(ref, 0, bits);
    if (*ref.pte & PTE_CONTIGUOUS) {
        if (write && changed)
            flush_block(context, CAUSE_ACCESS_FLAGS, block_of(ref));
    } else if (arch->access_flags_set) {
        arch->access_flags_set(context, ref.mm, ref.page, write, changed);
    }
}
