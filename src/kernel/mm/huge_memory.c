#include "kernel/mm/huge_memory.h"

#include "kernel/mm/large_pages.h"
#include "kernel/mm/mprotect.h"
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

/* With no folio it maps the huge zero page. The PMD is locked. */
static void map_anon_folio_pmd(struct vm_fault *vmf, pte_t *pmd, struct folio *folio)
{
    struct context *context = vmf->context;

    /* Until the folio is accounted, the entry only keeps a PTE table out. */
    *pmd = make_pte(ZERO_FRAME, PTE_HUGE | PTE_SPECIAL);
    *pmd = PTE_HUGE |
           (folio ? vmf_adopt_folio(vmf, folio, 1) : mk_pte(ZERO_FRAME, vmf->vma) | PTE_SPECIAL);
    count_many(context, N_THP_FAULT_ALLOC, folio != NULL);
    if (!folio)
        note_large_page(vmf->kernel, vmf->ref.page, vmf->kernel->geometry.pmd_shift);
    work(context, COST_PTE_MAP);
    sync_icache(context, vmf->ref.mm, *pmd);
    update_mmu_cache_range(context, vmf->ref, 1);
}

enum fault_result do_huge_pmd_anonymous_page(struct vm_fault *vmf)
{
    struct context *context = vmf->context;
    struct kernel *kernel = vmf->kernel;
    struct folio *folio = NULL;

    if (!thp_allowed(vmf))
        return FAULT_FALLBACK;
    if (!vmf_anon_prepare(vmf))
        return FAULT_RETRY;

    IN_FUNCTION(context, ANONYMOUS_PAGE);

    if (vmf->write) {
        folio = vma_alloc_folio(vmf, kernel->geometry.pmd_shift);
        if (!folio)
            return FAULT_FALLBACK;
        work_on_pages(context, COST_PAGE_CLEAR, kernel->geometry.pmd_pages);
    }
    work(context, COST_TABLE_ALLOC); /* set aside for a split */

    struct page_table *table = find_pmd_table(&kernel->geometry, &vmf->ref.mm->root, vmf->ref.page);
    union table_entry *pmd = find_pmd(kernel, vmf->ref.mm, vmf->ref.page);

    lock_table(context, table);
    if (!pmd->pte) {
        map_anon_folio_pmd(vmf, &pmd->pte, folio);
    } else if (folio) {
        folio_put(context, folio);
    }
    unlock_table(context, table);
    return FAULT_DONE;
}

static bool can_reuse_huge_page(struct context *context, pte_t pmd)
{
    const struct kernel *kernel = kernel_of(context);

    if (pmd & PTE_SPECIAL)
        return false;

    struct folio *folio = pte_folio(kernel, pmd);

    if (!(folio->flags & PG_LOCKED) && folio->references == 2)
        folio_free_swap(context, folio);
    if (folio->references == 1)
        set_pages_anon_exclusive(kernel, folio->pfn, 1, true);
    return page_anon_exclusive(kernel, folio->pfn);
}

static bool is_huge_zero_pmd(const struct vm_fault *vmf)
{
    const union table_entry *pmd = find_pmd(vmf->kernel, vmf->ref.mm, vmf->ref.page);

    return (pmd->pte & (PTE_USED | PTE_SPECIAL)) == (PTE_USED | PTE_SPECIAL);
}

/* False if there is no memory for a huge page. */
static bool do_huge_zero_wp_pmd(struct vm_fault *vmf)
{
    struct context *context = vmf->context;
    const struct geometry *geometry = &vmf->kernel->geometry;
    struct folio *folio = vma_alloc_folio(vmf, geometry->pmd_shift);

    if (!folio)
        return false;
    work_on_pages(context, COST_PAGE_CLEAR, geometry->pmd_pages);

    struct page_table *table = lock_huge_pmd(context, vmf->ref.mm, vmf->ref.page);

    if (table && is_huge_zero_pmd(vmf)) {
        pte_t *pmd = &find_pmd(vmf->kernel, vmf->ref.mm, vmf->ref.page)->pte;

        vmf->orig_pte = *pmd;
        *pmd &= ~(pte_t)PTE_VALID;
        flush_pmd_tlb_range(context, CAUSE_COPY_ON_WRITE, vmf->ref.mm,
                            pmd_start(geometry, vmf->ref.page));
        map_anon_folio_pmd(vmf, pmd, folio);
    } else {
        folio_put(context, folio);
    }
    if (table)
        unlock_table(context, table);
    return true;
}

enum fault_result handle_huge_pmd_fault(struct vm_fault *vmf)
{
    struct context *context = vmf->context;
    struct mm *mm = vmf->ref.mm;

    if (vmf->write && is_huge_zero_pmd(vmf) && behaves(vmf->kernel, HUGE_ZERO_WP_ALLOCATES) &&
        do_huge_zero_wp_pmd(vmf))
        return FAULT_DONE;

    struct page_table *table = lock_huge_pmd(context, mm, vmf->ref.page);
    enum fault_result result = FAULT_DONE;

    if (!table)
        return result;

    struct pte_ref ref = {mm, pmd_start(&vmf->kernel->geometry, vmf->ref.page),
                          &find_pmd(vmf->kernel, mm, vmf->ref.page)->pte};

    if (!(*ref.pte & PTE_PRESENT)) {
        /* It began to migrate meanwhile; the access faults again, and waits. */
    } else if (pte_protnone(*ref.pte)) {
        vmf->table = table;
        vmf->ref.pte = ref.pte;
        return do_numa_page(vmf);
    } else if (!vmf->write) {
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
    struct folio *folio = pmd->pte & PTE_SPECIAL ? NULL : pte_folio(kernel, pmd->pte);
    struct pte_change change = {pmd->pte};
    bool full = false;

    pmd->pte = 0;
    if (folio) {
        folio_remove_rmap(kernel, folio, tlb->mm, page, 1);
        full = tlb_remove_pages(tlb, (struct gathered){.folio = folio, .references = 1});
    }
    if (kernel->arch->flushes_huge_zap && !tlb->fullmm)
        flush_pmd_tlb_range(context, tlb->cause, tlb->mm, page);
    tlb_flush_range(tlb, LEVEL_PMD, page, kernel->geometry.pmd_pages, change);
    spend(context, COST_TABLE_FREE);
    work(context, COST_PTE_ZAP);
    unlock_table(context, table);
    if (full)
        tlb_flush_mmu(tlb);
    return true;
}

int64_t change_huge_pmd(struct mmu_gather *tlb, const struct vma *vma, vpn_t page)
{
    struct context *context = tlb->context;
    struct kernel *kernel = kernel_of(context);
    const struct arch_ops *arch = kernel->arch;
    bool prot_numa = tlb->cause == CAUSE_NUMA_HINT;

    tlb_change_page_size(tlb, true);

    struct page_table *table = lock_huge_pmd(context, tlb->mm, page);

    if (!table)
        return -1;

    pte_t *pmd = &find_pmd(kernel, tlb->mm, page)->pte;
    pte_t old = *pmd;
    pte_t updated = present_pte_modify(kernel, old, prot_numa ? 0 : vma->page_prot);

    if (prot_numa && (!(old & PTE_PRESENT) || !pte_can_map_prot_numa(context, vma, old))) {
        unlock_table(context, table);
        return 0;
    }
    if (!arch->protects_huge_in_place) {
        *pmd &= ~(pte_t)PTE_VALID;
        flush_pmd_tlb_range(context, tlb->cause, tlb->mm, page);
    }
    if (!prot_numa && vma->flags & VM_WRITE && !(old & PTE_SPECIAL) &&
        page_anon_exclusive(kernel, pte_pfn(old)) && behaves(kernel, MPROTECT_GRANTS_EXCLUSIVE))
        updated |= PTE_WRITE;
    *pmd = updated;
    if (pte_needs_flush(kernel, old, updated))
        tlb_flush_range(tlb, LEVEL_PMD, page, kernel->geometry.pmd_pages,
                        (struct pte_change){old, updated});
    work(context, COST_PTE_PROTECT);
    unlock_table(context, table);
    return (int64_t)kernel->geometry.pmd_pages;
}

void madvise_free_huge_pmd(struct mmu_gather *tlb, struct pte_ref ref)
{
    if (!(*ref.pte & (PTE_YOUNG | PTE_DIRTY)))
        return;
    /* Hardware must not set either bit while they are cleared. */
    pte_t valid = *ref.pte & PTE_VALID;

    *ref.pte &= ~valid;
    flush_pmd_tlb_range(tlb->context, tlb->cause, ref.mm, ref.page);
    *ref.pte = (*ref.pte | valid) & ~(pte_t)(PTE_YOUNG | PTE_DIRTY);
    tlb_flush_range(tlb, LEVEL_PMD, ref.page, tlb->context->machine->geometry.pmd_pages,
                    (struct pte_change){*ref.pte | PTE_YOUNG | PTE_DIRTY, *ref.pte});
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
    rmap_move(kernel, old->pte, 1, mm, from, to);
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
        struct folio *folio = pte_folio(kernel, *pmd);

        set_pages_anon_exclusive(kernel, folio->pfn, 1, false);
        folio_get(folio);
        folio_add_rmap(kernel, folio, child, page, 1);
    }
    spend(context, COST_TABLE_ALLOC);
    work(context, COST_PTE_COPY);
    unlock_table(context, table);
    return true;
}
