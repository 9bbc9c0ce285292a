/* The faults that make private folios: a first touch, and copy-on-write. After mm/memory.c. */
#include "kernel/mm/fault.h"
#include "kernel/mm/rmap.h"
#include "kernel/mm/swap.h"
#include "kernel/mm/vmscan.h"

/* The largest folio whose block of entries is empty and that memory allows; at least one page. */
static struct folio *alloc_anon_folio(struct vm_fault *vmf)
{
    unsigned orders = thp_vma_suitable_orders(vmf);
    struct folio *folio = NULL;

    while (!folio) {
        int order = take_highest_order(&orders);
        struct leaf leaf = find_leaf(&vmf->kernel->geometry, &vmf->ref.mm->root, vmf->ref.page);

        if (!order ||
            (leaf.table && pte_range_none(vmf_block(vmf, leaf.pte, order).pte, 1 << order)))
            folio = vma_alloc_folio(vmf, order);
    }
    work_on_pages(vmf->context, COST_PAGE_CLEAR, folio_nr_pages(folio));
    return folio;
}

/* False if another thread has filled one of the folio's entries meanwhile. */
static bool map_anon_folio(struct vm_fault *vmf, struct folio *folio)
{
    struct context *context = vmf->context;
    struct pte_ref first = vmf_block(vmf, vmf->ref.pte, folio->order);
    int pages = folio_nr_pages(folio);

    if (!pte_range_none(first.pte, pages)) {
        update_mmu_cache_range(context, first, pages);
        return false;
    }
    count_many(context, N_MTHP_FAULT_ALLOC, folio_test_large(folio));
    install_ptes(context, first, vmf_adopt_folio(vmf, folio, pages), pages);
    return true;
}

enum fault_result do_anonymous_page(struct vm_fault *vmf)
{
    struct context *context = vmf->context;
    IN_FUNCTION(context, ANONYMOUS_PAGE);

    pte_alloc(context, vmf->ref.mm, vmf->ref.page);
    if (!vmf->write) {
        if (vmf_lock_pte(vmf)) {
            install_ptes(context, vmf->ref, mk_pte(ZERO_FRAME, vmf->vma) | PTE_SPECIAL, 1);
            unlock_table(context, vmf->table);
        }
        return FAULT_DONE;
    }
    if (!vmf_anon_prepare(vmf))
        return FAULT_RETRY;

    struct folio *folio = alloc_anon_folio(vmf);
    bool mapped = false;

    if (vmf_lock_pte(vmf)) {
        mapped = map_anon_folio(vmf, folio);
        unlock_table(context, vmf->table);
    }
    if (!mapped)
        folio_put(context, folio);
    return FAULT_DONE;
}

/* Copies one page, also of a large folio. `old` is NULL for the zero page; the caller holds it. */
static enum fault_result wp_page_copy(struct vm_fault *vmf, struct folio *old)
{
    struct context *context = vmf->context;

    if (!vmf_anon_prepare(vmf))
        return FAULT_RETRY;

    struct folio *copy = vma_alloc_folio(vmf, 0);

    if (old)
        copy_user_page(context, copy->pfn, pte_pfn(vmf->orig_pte));
    else
        work_on_pages(context, COST_PAGE_CLEAR, 1);
    if (!vmf_lock_pte(vmf)) {
        folio_put(context, copy);
        return FAULT_DONE;
    }
    /* No CPU may read the old page once another can write the copy. */
    ptep_clear_flush(context, CAUSE_COPY_ON_WRITE, vmf->ref);
    install_ptes(context, vmf->ref, vmf_adopt_folio(vmf, copy, 1), 1);
    if (old) {
        folio_remove_rmap(vmf->kernel, old, vmf->ref.mm,
                          folio_address(old, vmf->ref.page, vmf->orig_pte), 1);
        folio_ref_add(old, -1);
    }
    unlock_table(context, vmf->table);
    return FAULT_DONE;
}

static bool wp_can_reuse_anon_folio(const struct vm_fault *vmf, struct folio *folio)
{
    int own_entries = 1;

    if (folio_test_large(folio) && !behaves(vmf->kernel, WP_REUSES_LARGE_FOLIO)) {
        /* The last page is copied, so that the rest of the folio can go. */
        if (!behaves(vmf->kernel, WP_REUSES_UNSHARED_FOLIO) || folio->mapcount == 1 ||
            folio_maybe_mapped_shared(vmf->kernel, folio))
            return false;
        own_entries = folio->mapcount;
    }
    /* The batch that holds it may be this CPU's. */
    if (folio->flags & PG_BATCHED && folio->references <= 3 &&
        (folio->references == 2 || folio->flags & PG_SWAPCACHE ||
         behaves(vmf->kernel, WP_DRAINS_FOR_SHARED)))
        lru_add_drain(vmf->context);
    if (folio->flags & PG_LOCKED)
        return false;
    if (folio->references == own_entries + 1)
        folio_free_swap(vmf->context, folio);
    return folio->references == own_entries;
}

static enum fault_result wp_page_reuse(struct vm_fault *vmf)
{
    /* Its hinting faults may have been another process's. */
    if (!(vmf->orig_pte & PTE_SPECIAL))
        pte_folio(vmf->kernel, vmf->orig_pte)->last_pid = 0;
    ptep_set_access_flags(vmf->context, vmf->ref, PTE_WRITE | PTE_DIRTY | PTE_YOUNG);
    unlock_table(vmf->context, vmf->table);
    return FAULT_DONE;
}

static enum fault_result wp_page_shared(struct vm_fault *vmf, struct folio *folio)
{
    if (folio && folio->flags & PG_LOCKED) {
        /* Writeback or truncation is at work on it. */
        folio_get(folio);
        unlock_table(vmf->context, vmf->table);
        folio_wait_locked(vmf->context, folio);
        folio_put(vmf->context, folio);
        return FAULT_DONE;
    }
    if (folio)
        fault_dirty_shared_page(vmf, folio);
    return wp_page_reuse(vmf);
}

static bool is_at_limit(const struct vm_fault *vmf)
{
    return !has_room(vmf->kernel, NULL, 1) || !has_room(vmf->kernel, vmf->ref.mm->memcg, 1);
}

enum fault_result do_wp_page(struct vm_fault *vmf)
{
    struct context *context = vmf->context;
    pfn_t pfn = pte_pfn(vmf->orig_pte);
    struct folio *folio = vmf->orig_pte & PTE_SPECIAL ? NULL : pfn_folio(vmf->kernel, pfn);
    IN_FUNCTION(context, WP_PAGE);

    if (vmf->vma->flags & VM_SHARED)
        return wp_page_shared(vmf, folio);
    if (folio && folio->flags & PG_ANON &&
        (page_anon_exclusive(vmf->kernel, pfn) || wp_can_reuse_anon_folio(vmf, folio))) {
        set_pages_anon_exclusive(vmf->kernel, pfn, 1, true);
        return wp_page_reuse(vmf);
    }
    /* A reference held during reclaim would pin the whole large folio, so it faults again after. */
    if (folio && folio_test_large(folio) && is_at_limit(vmf)) {
        unlock_table(context, vmf->table);
        make_room(context, vmf->ref.mm->memcg, 1, ALLOC_INSIST);
        make_room(context, NULL, 1, ALLOC_INSIST);
        return FAULT_DONE;
    }
    if (folio)
        folio_get(folio);
    unlock_table(context, vmf->table);

    enum fault_result result = wp_page_copy(vmf, folio);

    if (folio) {
        free_swap_cache(context, folio);
        folio_put(context, folio);
    }
    pay_for_frees(context);
    return result;
}
