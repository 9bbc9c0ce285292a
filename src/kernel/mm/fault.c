#include "kernel/mm/fault.h"

#include "kernel/mm/filemap.h"
#include "kernel/mm/huge_memory.h"
#include "kernel/mm/rmap.h"
#include "kernel/mm/swap.h"

bool vmf_anon_prepare(struct vm_fault *vmf)
{
    struct rwsem *mmap_lock = &vmf->ref.mm->mmap_lock;

    if (likely(vmf->vma->anon_vma))
        return true;
    if (vmf->under_vma_lock && !down_read_trylock(vmf->context, mmap_lock))
        return false;
    anon_vma_prepare(vmf->kernel, vmf->vma);
    if (vmf->under_vma_lock)
        up_read(vmf->context, mmap_lock);
    return true;
}

PER_PAGE bool vmf_lock_pte(struct vm_fault *vmf)
{
    struct leaf leaf = pte_offset_map_lock(vmf->context, vmf->ref.mm, vmf->ref.page);

    vmf->table = leaf.table;
    vmf->ref.pte = leaf.pte;
    if (unlikely(!leaf.table))
        return false;
    if (likely(*vmf->ref.pte == vmf->orig_pte))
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

G_GNUC_NO_INLINE static enum fault_result do_anonymous_page(struct vm_fault *vmf)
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
    ptep_clear_flush(context, vmf->ref);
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
    if ((folio_is_large(folio) && vmf->kernel->since_6_12) || folio->flags & PG_LOCKED)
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
        folio->references++;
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
        folio->references++;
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
        else if (kernel->since_6_12 && vmf->vma->flags & VM_WRITE)
            pte |= PTE_WRITE;
    }
    rmap_add(kernel, page, vmf->ref.mm, vmf->ref.page);
    return pte;
}

G_GNUC_NO_INLINE static enum fault_result do_swap_page(struct vm_fault *vmf)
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

static PER_PAGE enum fault_result handle_pte_fault(struct vm_fault *vmf, struct leaf leaf)
{
    vmf->orig_pte = leaf.table ? *leaf.pte : 0;
    if (likely(!vmf->orig_pte))
        return vmf->vma->mapping ? do_fault(vmf) : do_anonymous_page(COPY_OF(vmf));
    if (vmf->orig_pte & PTE_SWAP)
        return do_swap_page(COPY_OF(vmf));
    if (vmf->orig_pte & PTE_MIGRATING) {
        migration_entry_wait(COPY_OF(vmf));
    } else if (vmf_lock_pte(vmf)) {
        if (vmf->write && !(vmf->orig_pte & PTE_WRITE))
            return do_wp_page(COPY_OF(vmf));
        ptep_set_access_flags(vmf->context, vmf->ref, PTE_YOUNG | (vmf->write ? PTE_DIRTY : 0));
        unlock_table(vmf->context, vmf->table);
    }
    return FAULT_DONE;
}

G_GNUC_NO_INLINE static enum fault_result handle_pmd_fault(struct vm_fault *vmf)
{
    const union table_entry *pmd = pmd_alloc(vmf->context, vmf->ref.mm, vmf->ref.page);

    if (!pmd->pte)
        return do_huge_pmd_anonymous_page(vmf);
    return pmd->pte & PTE_USED ? handle_huge_pmd_fault(vmf) : FAULT_FALLBACK;
}

static PER_PAGE enum fault_result handle_mm_fault(struct vm_fault *vmf)
{
    struct leaf leaf = find_leaf(&vmf->kernel->geometry, &vmf->ref.mm->root, vmf->ref.page);

    if (unlikely(!leaf.table)) {
        enum fault_result result = handle_pmd_fault(COPY_OF(vmf));

        if (result != FAULT_FALLBACK)
            return result;
        leaf = find_leaf(&vmf->kernel->geometry, &vmf->ref.mm->root, vmf->ref.page);
    }
    return handle_pte_fault(vmf, leaf);
}

static bool allows(const struct vma *vma, bool write)
{
    return vma && vma->flags & (write ? VM_WRITE : VM_READ);
}

/* Returns whether it settled the fault; `*allowed` is then the answer. */
static PER_PAGE bool fault_under_vma_lock(struct vm_fault *vmf, bool *allowed)
{
    struct context *context = vmf->context;

    vmf->vma = lock_vma_under_rcu(context, vmf->ref.mm, vmf->ref.page);
    if (unlikely(!vmf->vma))
        return false;

    ps_t taken_at = measured_now(context);

    vmf->under_vma_lock = true;
    *allowed = allows(vmf->vma, vmf->write);

    bool settled = unlikely(!*allowed) || handle_mm_fault(vmf) != FAULT_RETRY;

    vmf->under_vma_lock = false;
    count(context, settled ? N_VMA_LOCK_SUCCESS : N_VMA_LOCK_RETRY);
    vma_end_read(context, vmf->vma, taken_at);
    return settled;
}

G_GNUC_NO_INLINE static bool fault_under_mmap_lock(struct vm_fault *vmf)
{
    struct mm *mm = vmf->ref.mm;

    down_read(vmf->context, &mm->mmap_lock);
    vmf->vma = vma_lookup(mm, vmf->ref.page);

    bool allowed = allows(vmf->vma, vmf->write);

    if (allowed)
        handle_mm_fault(vmf);
    up_read(vmf->context, &mm->mmap_lock);
    return allowed;
}

G_GNUC_NO_INLINE bool do_page_fault(struct context *context, vpn_t page, bool write)
{
    struct vm_fault vmf = {context, kernel_of(context), .write = write,
                           .ref = {current(context)->mm, page, NULL}};
    ps_t start = now(context);
    bool allowed = false;
    IN_FUNCTION(context, PAGE_FAULT);

    work(context, COST_FAULT);
    if (unlikely(!consult(context->machine, P_PER_VMA_LOCK)) ||
        unlikely(!fault_under_vma_lock(&vmf, &allowed)))
        allowed = fault_under_mmap_lock(COPY_OF(&vmf));
    count_many(context, N_PGFAULT, allowed);
    record_stall(context, STALL_FAULT, now(context) - start);
    return allowed;
}
