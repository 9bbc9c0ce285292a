#include "kernel/mm/fault.h"

#include "kernel/mm/filemap.h"
#include "kernel/mm/huge_memory.h"
#include "kernel/mm/rmap.h"
#include "kernel/mm/swap.h"

bool vmf_anon_prepare(struct vm_fault *vmf)
{
    struct rwsem *mmap_lock = &vmf->ref.mm->mmap_lock;

    if (vmf->vma->anon_vma)
        return true;
    if (vmf->under_vma_lock && !down_read_trylock(vmf->context, mmap_lock))
        return false;
    anon_vma_prepare(vmf->kernel, vmf->vma);
    if (vmf->under_vma_lock)
        up_read(vmf->context, mmap_lock);
    return true;
}

bool vmf_lock_pte(struct vm_fault *vmf)
{
    struct leaf leaf = pte_offset_map_lock(vmf->context, vmf->ref.mm, vmf->ref.page);

    vmf->table = leaf.table;
    vmf->ref.pte = leaf.pte;
    if (!leaf.table)
        return false;
    if (*vmf->ref.pte == vmf->orig_pte)
        return true;
    update_mmu_cache(vmf->context, vmf->ref.page);
    unlock_table(vmf->context, vmf->table);
    return false;
}

pte_t vmf_adopt_anon_folio(struct vm_fault *vmf, struct page *folio)
{
    struct geometry *geometry = &vmf->kernel->geometry;
    vpn_t page = folio_is_large(folio) ? pmd_start(geometry, vmf->ref.page) : vmf->ref.page;

    folio->flags |= PG_ANON | PG_EXCLUSIVE;
    rmap_add(vmf->kernel, folio, vmf->ref.mm, page);
    folio_add_lru(vmf->context, folio);
    return mk_pte(folio->pfn, vmf->vma) | PTE_WRITE | PTE_DIRTY;
}

static void install_pte(struct vm_fault *vmf, pte_t pte)
{
    set_pte_at(vmf->context, vmf->ref, pte);
    work(vmf->context, COST_PTE_MAP);
    update_mmu_cache(vmf->context, vmf->ref.page);
}

static enum fault_result do_anonymous_page(struct vm_fault *vmf)
{
    struct context *context = vmf->context;
    struct page *folio = NULL;
    IN_FUNCTION(context, ANONYMOUS_PAGE);

    pte_alloc(context, vmf->ref.mm, vmf->ref.page);
    if (vmf->write) {
        if (!vmf_anon_prepare(vmf))
            return FAULT_RETRY;
        folio = folio_alloc(context, false);
        work_on_pages(context, COST_PAGE_CLEAR, 1);
    }
    if (vmf_lock_pte(vmf)) {
        install_pte(vmf, folio ? vmf_adopt_anon_folio(vmf, folio)
                               : mk_pte(ZERO_FRAME, vmf->vma) | PTE_SPECIAL);
        unlock_table(context, vmf->table);
    } else if (folio) {
        folio_put(context, folio);
    }
    return FAULT_DONE;
}

/* `old` is NULL for the zero page. The caller holds a reference to its folio. */
static enum fault_result wp_page_copy(struct vm_fault *vmf, struct page *old)
{
    struct context *context = vmf->context;

    if (!vmf_anon_prepare(vmf))
        return FAULT_RETRY;

    struct page *copy = folio_alloc(context, false);

    work_on_pages(context, old ? COST_PAGE_COPY : COST_PAGE_CLEAR, 1);
    if (!vmf_lock_pte(vmf)) {
        folio_put(context, copy);
        return FAULT_DONE;
    }
    /* No CPU may read the old page once another can write the copy. */
    ptep_clear_flush(context, CAUSE_COPY_ON_WRITE, vmf->ref);
    install_pte(vmf, vmf_adopt_anon_folio(vmf, copy));
    if (old) {
        rmap_remove(vmf->kernel, old, vmf->ref.mm, vmf->ref.page);
        old->folio->references--;
    }
    unlock_table(context, vmf->table);
    return FAULT_DONE;
}

static bool wp_can_reuse_anon_folio(const struct vm_fault *vmf, struct page *folio)
{
    if ((folio_is_large(folio) && !vmf->kernel->version.wp_reuses_large_folio) ||
        folio->flags & PG_LOCKED)
        return false;
    if (folio->references == 2)
        folio_free_swap(vmf->context, folio);
    return folio->references == 1;
}

/* A store to a read-only entry. It is called with the table locked, and unlocks it. */
static enum fault_result do_wp_page(struct vm_fault *vmf)
{
    struct context *context = vmf->context;
    struct page *page = vmf->orig_pte & PTE_SPECIAL ? NULL : pte_page(vmf->kernel, vmf->orig_pte);
    struct page *folio = page ? page->folio : NULL;
    bool shared = vmf->vma->flags & VM_SHARED;
    IN_FUNCTION(context, WP_PAGE);

    if (folio && shared && folio->flags & PG_LOCKED) {
        /* Writeback or truncation is at work on it. */
        folio_get(folio);
        unlock_table(context, vmf->table);
        folio_wait_locked(context, folio);
        folio_put(context, folio);
        return FAULT_DONE;
    }
    if (shared || (folio && folio->flags & PG_ANON &&
                   (page->flags & PG_EXCLUSIVE || wp_can_reuse_anon_folio(vmf, folio)))) {
        if (page)
            page->flags |= shared ? PG_DIRTY : PG_EXCLUSIVE;
        ptep_set_access_flags(context, vmf->ref, PTE_WRITE | PTE_DIRTY | PTE_YOUNG);
        unlock_table(context, vmf->table);
        return FAULT_DONE;
    }
    if (folio)
        folio_get(folio);
    unlock_table(context, vmf->table);

    enum fault_result result = wp_page_copy(vmf, page);

    if (folio) {
        free_swap_cache(context, folio);
        folio_put(context, folio);
    }
    pay_for_frees(context);
    return result;
}

/* Maps a page of the swap cache, under the table's lock, with the caller's reference. */
static pte_t map_swapped_page(struct vm_fault *vmf, struct page *page, bool was_read)
{
    struct kernel *kernel = vmf->kernel;
    struct page *folio = page->folio;
    uint32_t slot = pte_pfn(vmf->orig_pte);
    /* From a synchronous device, a page that no one else wants bypasses the swap cache. */
    bool bypass = was_read && setting(kernel->machine, P_SWAP) == SWAP_SYNC &&
                  kernel->swap_slots[slot].entries == 1;
    pte_t pte = mk_pte(page->pfn, vmf->vma);

    swap_free(kernel, slot);
    if (bypass || (vmf->write && folio->references == 2))
        folio_free_swap(vmf->context, folio);
    folio->flags |= PG_ANON;
    if (bypass || vmf->orig_pte & PTE_SWAP_EXCLUSIVE || folio->references == 1) {
        page->flags |= PG_EXCLUSIVE;
        if (vmf->write)
            pte |= PTE_WRITE | PTE_DIRTY;
        else if (kernel->version.swapin_read_grants_write && vmf->vma->flags & VM_WRITE)
            pte |= PTE_WRITE;
    }
    rmap_add(kernel, page, vmf->ref.mm, vmf->ref.page);
    return pte;
}

static enum fault_result do_swap_page(struct vm_fault *vmf)
{
    struct context *context = vmf->context;
    IN_FUNCTION(context, SWAP_PAGE);
    struct swapped_in in = swapin_page(context, pte_pfn(vmf->orig_pte));

    if (!in.page)
        return FAULT_DONE;

    struct page *folio = in.page->folio;

    if (!vmf_lock_pte(vmf)) {
        folio_unlock(context, folio);
        free_swap_cache(context, folio);
        folio_put(context, folio);
        return FAULT_DONE;
    }
    set_pte_at(context, vmf->ref, map_swapped_page(vmf, in.page, in.was_read));
    folio_unlock(context, folio);
    work(context, COST_PTE_MAP);
    vmf->orig_pte = *vmf->ref.pte;
    if (vmf->write && !(vmf->orig_pte & PTE_WRITE))
        return do_wp_page(vmf);
    update_mmu_cache(context, vmf->ref.page);
    unlock_table(context, vmf->table);
    return FAULT_DONE;
}

static void migration_entry_wait(const struct vm_fault *vmf)
{
    struct page *folio = pte_page(vmf->kernel, vmf->orig_pte)->folio;

    /* No reference is taken, for one would make the migration fail. */
    folio_wait_locked(vmf->context, folio);
}

static enum fault_result handle_pte_fault(struct vm_fault *vmf)
{
    struct leaf leaf = find_leaf(&vmf->kernel->geometry, &vmf->ref.mm->root, vmf->ref.page);

    vmf->orig_pte = leaf.table ? *leaf.pte : 0;
    if (!vmf->orig_pte)
        return vmf->vma->mapping ? do_fault(vmf) : do_anonymous_page(vmf);
    if (vmf->orig_pte & PTE_SWAP)
        return do_swap_page(vmf);
    if (vmf->orig_pte & PTE_MIGRATING) {
        migration_entry_wait(vmf);
    } else if (vmf_lock_pte(vmf)) {
        if (vmf->write && !(vmf->orig_pte & PTE_WRITE))
            return do_wp_page(vmf);
        ptep_set_access_flags(vmf->context, vmf->ref, PTE_YOUNG | (vmf->write ? PTE_DIRTY : 0));
        unlock_table(vmf->context, vmf->table);
    }
    return FAULT_DONE;
}

static enum fault_result handle_pmd_fault(struct vm_fault *vmf)
{
    const union table_entry *pmd = pmd_alloc(vmf->context, vmf->ref.mm, vmf->ref.page);

    if (!pmd->pte)
        return do_huge_pmd_anonymous_page(vmf);
    return pmd->pte & PTE_USED ? handle_huge_pmd_fault(vmf) : FAULT_FALLBACK;
}

static enum fault_result handle_mm_fault(struct vm_fault *vmf)
{
    enum fault_result result = FAULT_FALLBACK;

    assert_rule(vmf->under_vma_lock ? vmf->vma->readers : vmf->ref.mm->mmap_lock.readers);
    if (!find_pte_table(vmf->kernel, vmf->ref.mm, vmf->ref.page))
        result = handle_pmd_fault(vmf);
    return result == FAULT_FALLBACK ? handle_pte_fault(vmf) : result;
}

static bool access_error(const struct vm_fault *vmf)
{
    return !vmf->vma || !(vmf->vma->flags & (vmf->write ? VM_WRITE : VM_READ));
}

static enum fault_result fault_under_vma_lock(struct vm_fault *vmf)
{
    struct context *context = vmf->context;

    vmf->vma = lock_vma_under_rcu(context, vmf->ref.mm, vmf->ref.page);
    if (!vmf->vma)
        return FAULT_RETRY;
    vmf->under_vma_lock = true;

    enum fault_result result = access_error(vmf) ? FAULT_SIGSEGV : handle_mm_fault(vmf);

    vmf->under_vma_lock = false;
    count(context, result == FAULT_RETRY ? N_VMA_LOCK_RETRY : N_VMA_LOCK_SUCCESS);
    vma_end_read(context, vmf->vma);
    return result;
}

static enum fault_result fault_under_mmap_lock(struct vm_fault *vmf)
{
    struct mm *mm = vmf->ref.mm;

    down_read(vmf->context, &mm->mmap_lock);
    vmf->vma = vma_lookup(mm, vmf->ref.page);

    enum fault_result result = access_error(vmf) ? FAULT_SIGSEGV : handle_mm_fault(vmf);

    up_read(vmf->context, &mm->mmap_lock);
    return result;
}

bool do_page_fault(struct context *context, vpn_t page, bool write)
{
    struct vm_fault vmf = {context, kernel_of(context), .write = write,
                           .ref = {current(context)->mm, page, NULL}};
    enum fault_result result = FAULT_RETRY;
    ps_t start = now(context);
    IN_FUNCTION(context, PAGE_FAULT);

    work(context, COST_FAULT);
    if (consult(context->machine, P_PER_VMA_LOCK))
        result = fault_under_vma_lock(&vmf);
    if (result == FAULT_RETRY)
        result = fault_under_mmap_lock(&vmf);
    count_many(context, N_PGFAULT, result != FAULT_SIGSEGV);
    record_stall(context, STALL_FAULT, now(context) - start);
    return result != FAULT_SIGSEGV;
}
