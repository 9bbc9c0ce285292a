#include "kernel/mm/fault.h"

#include "kernel/mm/fault_hooks.h"
#include "kernel/mm/huge_memory.h"
#include "kernel/mm/hugetlb.h"
#include "kernel/mm/large_pages.h"
#include "kernel/mm/rmap.h"

static void release_fault_lock(struct vm_fault *vmf)
{
    struct vma *vma = g_steal_pointer(&vmf->vma);

    if (vma && vmf->under_vma_lock)
        vma_end_read(vmf->context, vma);
    else if (vma)
        up_read(vmf->context, &vmf->ref.mm->mmap_lock);
}

void maybe_unlock_for_io(struct vm_fault *vmf)
{
    if (vmf->may_unlock && !vmf->was_tried)
        release_fault_lock(vmf);
}

bool vmf_anon_prepare(struct vm_fault *vmf)
{
    struct rwsem *mmap_lock = &vmf->ref.mm->mmap_lock;

    if (vmf->vma->anon_vma)
        return true;
    if (vmf->under_vma_lock && !down_read_trylock(vmf->context, mmap_lock))
        return false;
    anon_vma_prepare(vmf->context, vmf->vma);
    if (vmf->under_vma_lock)
        up_read(vmf->context, mmap_lock);
    return true;
}

PER_PAGE bool vmf_lock_pte(struct vm_fault *vmf)
{
    struct leaf leaf = pte_offset_map_lock(vmf->context, vmf->ref.mm, vmf->ref.page);

    vmf->table = leaf.table;
    vmf->ref.pte = leaf.pte;
    if (!leaf.table)
        return false;
    if (*vmf->ref.pte == vmf->orig_pte) {
        hook_pte_locked(vmf);
        return true;
    }
    update_mmu_cache_range(vmf->context, vmf->ref, 1);
    unlock_table(vmf->context, vmf->table);
    return false;
}

PER_PAGE pte_t folio_add_new_anon(struct context *context, const struct vma *vma, vpn_t page,
                                  struct folio *folio, int entries)
{
    struct kernel *kernel = kernel_of(context);

    folio->flags |= PG_ANON;
    folio->rmap_lock = vma->anon_root;
    set_pages_anon_exclusive(kernel, folio->pfn, entries, true);
    folio_ref_add(folio, entries - 1);
    folio_add_rmap(kernel, folio, vma->mm, page >> folio->order << folio->order, entries);
    if (unlikely(folio_test_large(folio)))
        note_large_page(kernel, page, folio->order);
    /* Linux has another batch for these. */
    if (unlikely(vma->flags & VM_LOCKED))
        lruvec_add_folio(kernel, folio, false);
    else
        folio_add_lru(context, folio);
    return mk_pte(folio->pfn, vma) | PTE_DIRTY;
}

pte_t vmf_adopt_folio(struct vm_fault *vmf, struct folio *folio, int entries)
{
    hook_folio_adopted(vmf, folio);
    return folio_add_new_anon(vmf->context, vmf->vma, vmf->ref.page, folio, entries) | PTE_WRITE;
}

PER_PAGE void install_ptes(struct context *context, struct pte_ref first, pte_t pte, vpn_t count)
{
    /* The zero page has no counts to change. */
    enum cost first_entry = pte_pfn(pte) == ZERO_FRAME ? COST_SUBPAGE_MAP : COST_PTE_MAP;

    set_ptes(context, first, pte, count);
    work_time(context,
              cost_of(context, first_entry, 1) + cost_of(context, COST_SUBPAGE_MAP, count - 1));
    sync_icache(context, first.mm, pte);
    update_mmu_cache_range(context, first, count);
}

unsigned thp_vma_suitable_orders(const struct vm_fault *vmf)
{
    unsigned orders = vmf->vma->flags & VM_NOHUGEPAGE ? 0 : mthp_orders(vmf->context->machine);
    unsigned suitable = 0;

    while (orders) {
        int order = take_highest_order(&orders);
        vpn_t start = vmf->ref.page >> order << order;

        if (start >= vmf->vma->start && start + ((vpn_t)1 << order) <= vmf->vma->end)
            suitable |= 1U << order;
    }
    return suitable;
}

/* No reference is taken, for one would make the migration fail. */
static enum fault_result migration_entry_wait(const struct vm_fault *vmf, pte_t entry)
{
    folio_wait_locked(vmf->context, pte_folio(vmf->kernel, entry));
    return FAULT_DONE;
}

static enum fault_result handle_pte_fault(struct vm_fault *vmf)
{
    struct leaf leaf = find_leaf(&vmf->kernel->geometry, &vmf->ref.mm->root, vmf->ref.page);

    vmf->orig_pte = leaf.table ? *leaf.pte : 0;
    if (!vmf->orig_pte)
        return vmf->vma->mapping ? do_fault(vmf) : do_anonymous_page(vmf);
    if (vmf->orig_pte & PTE_SWAP)
        return do_swap_page(vmf);
    if (vmf->orig_pte & PTE_MIGRATING)
        return migration_entry_wait(vmf, vmf->orig_pte);
    if (vmf_lock_pte(vmf)) {
        if (unlikely(pte_protnone(vmf->orig_pte)))
            return do_numa_page(vmf);
        if (vmf->write && !(vmf->orig_pte & PTE_WRITE))
            return do_wp_page(vmf);
        ptep_set_access_flags(vmf->context, vmf->ref, PTE_YOUNG | (vmf->write ? PTE_DIRTY : 0));
        unlock_table(vmf->context, vmf->table);
    }
    return FAULT_DONE;
}

static enum fault_result handle_pmd_fault(struct vm_fault *vmf)
{
    if (vmf->vma->flags & VM_HUGETLB)
        return hugetlb_fault(vmf);

    const union table_entry *pmd = pmd_alloc(vmf->context, vmf->ref.mm, vmf->ref.page);

    if (!pmd->pte)
        return do_huge_pmd_anonymous_page(vmf);
    if (!(pmd->pte & PTE_USED))
        return FAULT_FALLBACK;
    return pmd->pte & PTE_MIGRATING ? migration_entry_wait(vmf, pmd->pte)
                                    : handle_huge_pmd_fault(vmf);
}

static PER_PAGE enum fault_result handle_mm_fault(struct vm_fault *vmf)
{
    enum fault_result result = FAULT_FALLBACK;

    assert_costly_rule(vmf->under_vma_lock ? vmf->vma->readers : vmf->ref.mm->mmap_lock.readers);
    vmf->orig_pte = 0;
    current(vmf->context)->in_lru_fault = vma_has_recency(vmf->vma->flags);
    if (!find_pte_table(vmf->kernel, vmf->ref.mm, vmf->ref.page))
        result = handle_pmd_fault(vmf);
    if (result == FAULT_FALLBACK)
        result = handle_pte_fault(vmf);
    current(vmf->context)->in_lru_fault = false;
    return result;
}

static bool access_error(const struct vm_fault *vmf)
{
    return !(vmf->vma->flags & (vmf->write ? VM_WRITE : VM_READ));
}

static enum fault_result fault_under_vma_lock(struct vm_fault *vmf)
{
    struct context *context = vmf->context;

    vmf->vma = lock_vma_under_rcu(context, vmf->ref.mm, vmf->ref.page);
    if (!vmf->vma) {
        count(context, N_VMA_LOCK_ABORT);
        return FAULT_RETRY;
    }
    vmf->under_vma_lock = true;

    enum fault_result result = access_error(vmf) ? FAULT_SIGSEGV : handle_mm_fault(vmf);

    count(context, result == FAULT_RETRY ? N_VMA_LOCK_RETRY : N_VMA_LOCK_SUCCESS);
    release_fault_lock(vmf);
    vmf->under_vma_lock = false;
    vmf->was_tried = vmf->is_major;
    return result;
}

static enum fault_result fault_under_mmap_lock(struct vm_fault *vmf)
{
    struct mm *mm = vmf->ref.mm;

    down_read(vmf->context, &mm->mmap_lock);
    vmf->vma = vma_lookup(mm, vmf->ref.page);
    if (!vmf->vma) {
        up_read(vmf->context, &mm->mmap_lock);
        return FAULT_SIGSEGV;
    }

    enum fault_result result = access_error(vmf) ? FAULT_SIGSEGV : handle_mm_fault(vmf);

    release_fault_lock(vmf);
    vmf->was_tried = true;
    return result;
}

bool faultin_page(struct context *context, struct vma *vma, vpn_t page, bool write)
{
    pte_t needed = PTE_PRESENT | (write ? PTE_WRITE : 0);

    for (;;) {
        const pte_t *pte = find_leaf(&kernel_of(context)->geometry, &vma->mm->root, page).pte;

        if ((pte && (*pte & needed) == needed) || current(context)->must_stop)
            return true;

        IN_FUNCTION(context, PAGE_FAULT);

        count(context, N_PGFAULT);
        if (handle_mm_fault(&(struct vm_fault){context, kernel_of(context), vma, .write = write,
                                               .ref = {vma->mm, page, NULL}}) == FAULT_SIGBUS)
            return false;
    }
}

void prefault_page(struct context *context, struct vma *vma, vpn_t page)
{
    const pte_t *pte = find_leaf(&kernel_of(context)->geometry, &vma->mm->root, page).pte;

    if (!pte || !*pte)
        handle_mm_fault(
            &(struct vm_fault){context, kernel_of(context), vma, .ref = {vma->mm, page, NULL}});
}

bool do_page_fault(struct context *context, vpn_t page, bool write)
{
    struct vm_fault vmf = {context, kernel_of(context), .write = write, .may_unlock = true,
                           .ref = {current(context)->mm, page, NULL}};
    enum fault_result result = FAULT_RETRY;
    ps_t start = now(context);
    IN_FUNCTION(context, PAGE_FAULT);

    work(context, COST_FAULT);
    if (consult(context->machine, P_PER_VMA_LOCK))
        result = fault_under_vma_lock(&vmf);
    while (result == FAULT_RETRY)
        result = fault_under_mmap_lock(&vmf);
    hook_fault_done(&vmf);
    /* The flusher may clean the page during a pause, so a store that faults again gets none. */
    if (unlikely(vmf.dirtied) && page != current(context)->balanced_page) {
        current(context)->balanced_page = page;
        balance_dirty_pages(context, vmf.dirtied);
    }
    count_many(context, N_PGFAULT, result != FAULT_SIGSEGV);
    record_stall(context, STALL_FAULT, now(context) - start);
    return result == FAULT_DONE;
}
