#include "kernel/mm/huge_memory.h"

#include "kernel/mm/rmap.h"
#include "kernel/mm/swap.h"

static bool thp_allowed(const struct vm_fault *vmf)
{
    const struct vma *vma = vmf->vma;
    const struct geometry *geometry = &vmf->kernel->geometry;
    vpn_t start = pmd_start(geometry, vmf->ref.page);

    return !vma->mapping && start >= vma->start && start + geometry->pmd_pages <= vma->end &&
           thp_enabled(vmf->kernel->machine, vma->flags);
}

enum fault_result do_huge_pmd_anonymous_page(struct vm_fault *vmf)
{
    struct context *context = vmf->context;
    struct kernel *kernel = vmf->kernel;
    struct page *folio = NULL;

    if (!thp_allowed(vmf))
        return FAULT_FALLBACK;
    if (!vmf_anon_prepare(vmf))
        return FAULT_RETRY;

    IN_FUNCTION(context, ANONYMOUS_PAGE);

    if (vmf->write) {
        folio = folio_alloc(context, true);
        if (!folio)
            return FAULT_FALLBACK;
        work_on_pages(context, COST_PAGE_CLEAR, kernel->geometry.pmd_pages);
    }
    work(context, COST_TABLE_ALLOC); /* set aside for a split */

    struct page_table *table = find_pmd_table(&kernel->geometry, &vmf->ref.mm->root, vmf->ref.page);
    union table_entry *pmd = find_pmd(kernel, vmf->ref.mm, vmf->ref.page);

    lock_table(context, table);
    if (!pmd->pte) {
        /* Until the folio is accounted, the entry only keeps a PTE table out. */
        pmd->pte = make_pte(ZERO_FRAME, PTE_HUGE | PTE_SPECIAL);
        pmd->pte = PTE_HUGE | (folio ? vmf_adopt_anon_folio(vmf, folio)
                                     : mk_pte(ZERO_FRAME, vmf->vma) | PTE_SPECIAL);
        count_many(context, N_THP_FAULT_ALLOC, folio != NULL);
        work(context, COST_PTE_MAP);
        update_mmu_cache(context, vmf->ref.page);
    } else if (folio) {
        folio_put(context, folio);
    }
    unlock_table(context, table);
    return FAULT_DONE;
}

static bool can_reuse_huge_page(struct context *context, pte_t pmd)
{
    if (pmd & PTE_SPECIAL)
        return false;

    struct page *folio = pte_page(kernel_of(context), pmd);

    if (!(folio->flags & PG_LOCKED) && folio->references == 2)
        folio_free_swap(context, folio);
    if (folio->references == 1)
        folio->flags |= PG_EXCLUSIVE;
    return folio->flags & PG_EXCLUSIVE;
}

enum fault_result handle_huge_pmd_fault(struct vm_fault *vmf)
{
    struct context *context = vmf->context;
    struct mm *mm = vmf->ref.mm;
    struct page_table *table = lock_huge_pmd(context, mm, vmf->ref.page);
    enum fault_result result = FAULT_DONE;

    if (!table)
        return result;

    struct pte_ref ref = {mm, pmd_start(&vmf->kernel->geometry, vmf->ref.page),
                          &find_pmd(vmf->kernel, mm, vmf->ref.page)->pte};

    if (!vmf->write) {
        ptep_set_access_flags(context, ref, PTE_YOUNG);
    } else if (*ref.pte & PTE_WRITE || can_reuse_huge_page(context, *ref.pte)) {
        ptep_set_access_flags(context, ref, PTE_YOUNG | PTE_DIRTY | PTE_WRITE);
    } else {
        split_huge_pmd_locked(context, mm, ref.page, false);
        result = FAULT_FALLBACK;
    }
    unlock_table(context, table);
    return result;
}

bool zap_huge_pmd(struct mmu_gather *tlb, vpn_t page)
{
    struct context *context = tlb->context;
    struct kernel *kernel = kernel_of(context);

    tlb_change_page_size(tlb, true);

    struct page_table *table = lock_huge_pmd(context, tlb->mm, page);

    if (!table)
        return false;

    union table_entry *pmd = find_pmd(kernel, tlb->mm, page);
    struct page *folio = pmd->pte & PTE_SPECIAL ? NULL : pte_page(kernel, pmd->pte);
    bool full = false;

    pmd->pte = 0;
    if (folio) {
        rmap_remove(kernel, folio, tlb->mm, page);
        full = tlb_remove_pages(tlb, (struct gathered){.page = folio, .references = 1});
    }
    if (kernel->arch->flushes_huge_zap && !tlb->fullmm)
        flush_pmd_tlb_range(context, tlb->cause, tlb->mm, page);
    tlb_flush_range(tlb, LEVEL_PMD, page, kernel->geometry.pmd_pages);
    spend(context, COST_TABLE_FREE);
    work(context, COST_PTE_ZAP);
    unlock_table(context, table);
    if (full)
        tlb_flush_mmu(tlb);
    return true;
}

bool change_huge_pmd(struct mmu_gather *tlb, const struct vma *vma, vpn_t page)
{
    struct context *context = tlb->context;
    struct kernel *kernel = kernel_of(context);
    const struct arch_ops *arch = kernel->arch;

    tlb_change_page_size(tlb, true);

    struct page_table *table = lock_huge_pmd(context, tlb->mm, page);

    if (!table)
        return false;

    pte_t *pmd = &find_pmd(kernel, tlb->mm, page)->pte;
    pte_t old = *pmd;
    pte_t updated = pte_modify(old, vma->page_prot);

    if (!arch->protects_huge_in_place) {
        *pmd &= ~(pte_t)PTE_VALID;
        flush_pmd_tlb_range(context, tlb->cause, tlb->mm, page);
    }
    if (kernel->version.mprotect_grants_exclusive && vma->flags & VM_WRITE &&
        !(old & PTE_SPECIAL) && pte_page(kernel, old)->flags & PG_EXCLUSIVE)
        updated |= PTE_WRITE;
    *pmd = updated;
    if (!arch->pte_needs_flush || arch->pte_needs_flush(kernel, old, updated))
        tlb_flush_range(tlb, LEVEL_PMD, page, kernel->geometry.pmd_pages);
    work(context, COST_PTE_PROTECT);
    unlock_table(context, table);
    return true;
}

bool move_huge_pmd(struct context *context, struct mm *mm, vpn_t from, vpn_t to)
{
    struct kernel *kernel = kernel_of(context);
    struct page_table *table = lock_huge_pmd(context, mm, from);

    if (!table)
        return false;

    struct page_table *new_table = find_pmd_table(&kernel->geometry, &mm->root, to);
    union table_entry *old = find_pmd(kernel, mm, from);

    if (new_table != table)
        lock_table(context, new_table);
    *find_pmd(kernel, mm, to) = *old;
    rmap_move(kernel, old->pte, mm, from, to);
    old->pte = 0;
    work(context, COST_PTE_COPY);
    flush_pmd_tlb_range(context, CAUSE_MREMAP, mm, from);
    if (new_table != table)
        unlock_table(context, new_table);
    unlock_table(context, table);
    return true;
}

bool copy_huge_pmd(struct context *context, struct mm *parent, struct mm *child, vpn_t page)
{
    struct kernel *kernel = kernel_of(context);
    union table_entry *copy = pmd_alloc(context, child, page);
    struct page_table *table = lock_huge_pmd(context, parent, page);

    if (!table)
        return false;

    pte_t *pmd = &find_pmd(kernel, parent, page)->pte;

    *pmd &= ~(pte_t)PTE_WRITE;
    copy->pte = *pmd & ~(pte_t)PTE_YOUNG;
    if (!(*pmd & PTE_SPECIAL)) {
        struct page *folio = pte_page(kernel, *pmd);

        folio->flags &= ~PG_EXCLUSIVE;
        folio_get(folio);
        rmap_add(kernel, folio, child, page);
    }
    spend(context, COST_TABLE_ALLOC);
    work(context, COST_PTE_COPY);
    unlock_table(context, table);
    return true;
}
