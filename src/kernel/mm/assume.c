/*
 * Brings entries to the state that a recording shows. A log has only the faults, and not which of
 * their neighbours the real kernel mapped with them.
 */
#include "hw/mmu.h"
#include "kernel/mm/fault.h"
#include "kernel/mm/rmap.h"
#include "kernel/syscall_entry.h"

static void assume_absent(struct context *context, struct mm *mm, vpn_t page)
{
    struct kernel *kernel = kernel_of(context);
    struct leaf leaf = pte_offset_map_lock(context, mm, page);

    if (!leaf.table)
        return;

    bool has_folio = (*leaf.pte & (PTE_PRESENT | PTE_SPECIAL)) == PTE_PRESENT;
    struct folio *folio = has_folio ? pte_folio(kernel, *leaf.pte) : NULL;

    if (*leaf.pte & PTE_PRESENT && pte_pfn(*leaf.pte) == ZERO_FRAME) {
        get_and_clear_ptes(context, (struct pte_ref){mm, page, leaf.pte}, 1);
        mmu_forget_page(context, page);
    } else if (folio && !(folio->flags & PG_ANON)) {
        pte_t old = get_and_clear_ptes(context, (struct pte_ref){mm, page, leaf.pte}, 1);

        mmu_forget_page(context, page);
        if (old & PTE_DIRTY)
            folio_mark_dirty(folio);
        folio_remove_rmap(kernel, folio, mm, folio_address(folio, page, old), 1);
        folio_put(context, folio);
    }
    unlock_table(context, leaf.table);
}

void assume_entries(struct context *context, struct page_range range, bool are_present)
{
    struct mm *mm = current(context)->mm;

    down_read(context, &mm->mmap_lock);
    for (vpn_t page = range.start; page < range.end && !current(context)->must_stop; page++) {
        struct vma *vma = vma_lookup(mm, page);

        if (!vma || !(vma->flags & VM_READ) || vma->flags & VM_HUGETLB)
            continue;
        if (are_present)
            prefault_page(context, vma, page);
        else if (!(vma->flags & VM_PFNMAP))
            assume_absent(context, mm, page);
    }
    up_read(context, &mm->mmap_lock);
}
