/* Faults on an empty entry of shared memory, a file or a device. */
#include "kernel/mm/fault.h"
#include "kernel/mm/filemap.h"
#include "kernel/mm/rmap.h"

/* Maps a locked page of the cache; the mapping takes a reference of its own. */
static PER_PAGE void map_cached_page(struct vm_fault *vmf, struct pte_ref ref, struct page *folio,
                                     pte_t bits)
{
    pte_t pte = mk_pte(folio->pfn, vmf->vma) | bits;

    if (ref.page != vmf->ref.page && vmf->kernel->arch->prefaults_old &&
        setting(vmf->kernel->machine, P_HW_ACCESS_DIRTY))
        pte &= ~(pte_t)PTE_YOUNG;
    if (unlikely(vmf->vma->flags & VM_PFNMAP)) {
        pte |= PTE_SPECIAL;
    } else {
        folio->references++;
        rmap_add(vmf->kernel, folio, ref.mm, ref.page);
    }
    *ref.pte = pte;
    work(vmf->context, COST_PTE_MAP);
    update_mmu_cache(vmf->context, ref.page);
}

/* Where the window ends that fault-around has begun at `start`. */
static vpn_t around_end(const struct vm_fault *vmf, vpn_t start, vpn_t window)
{
    return pmd_addr_end(&vmf->kernel->geometry, start, MIN(start + window, vmf->vma->end));
}

/* Maps the cached pages with empty entries. Returns whether the faulting one was among them. */
G_GNUC_NO_INLINE static bool filemap_map_pages(struct vm_fault *vmf, vpn_t start, vpn_t window,
                                               pte_t *ptes)
{
    const struct vma *vma = vmf->vma;
    vpn_t end = around_end(vmf, start, window);
    bool served = false;

    for (struct pte_ref ref = {vma->mm, start, ptes}; ref.page < end; ref = pte_ref_at(ref, 1)) {
        struct page *folio =
            mapping_slot(vmf->kernel, vma->mapping, page_index(vma, ref.page))->page;

        if (folio && !*ref.pte && folio_trylock(folio)) {
            map_cached_page(vmf, ref, folio, 0);
            folio_unlock(vmf->context, folio);
            served |= ref.page == vmf->ref.page;
        }
    }
    return served;
}

G_GNUC_NO_INLINE static bool finds_pages_around(const struct vm_fault *vmf, vpn_t start,
                                                vpn_t window)
{
    struct address_space *mapping = vmf->vma->mapping;
    uint64_t first = page_index(vmf->vma, start), pages = around_end(vmf, start, window) - start;

    if (mapping->kind == MAPPING_FILE)
        filemap_read_ahead(vmf->context, mapping, first, pages);
    return filemap_has_pages(vmf->kernel, mapping, first, pages);
}

/* Maps the cached pages in an aligned window. Returns whether the faulting one was among them. */
static PER_PAGE bool do_fault_around(struct vm_fault *vmf, const struct cache_slot *slot,
                                     uint64_t index)
{
    struct context *context = vmf->context;
    struct vma *vma = vmf->vma;
    vpn_t window =
        (vpn_t)consult(context->machine, P_FAULT_AROUND) >> vmf->kernel->geometry.page_shift;

    if (window < 2)
        return false;

    vpn_t start = MAX(vmf->ref.page & -window, vma->start);
    /* Faults mostly come in order, and then the page before spares the search. */
    bool follows_cached = vma->mapping->kind == MAPPING_SHMEM && vmf->ref.page > start &&
                          index % CHUNK_SLOTS && slot[-1].page;

    if (unlikely(!follows_cached) && !finds_pages_around(COPY_OF(vmf), start, window))
        return false;
    pte_alloc(context, vma->mm, start);

    struct leaf leaf = pte_offset_map_lock(context, vma->mm, start);
    bool served = !filemap_fully_mapped(vma->mapping) &&
                  filemap_map_pages(COPY_OF(vmf), start, window, leaf.pte);

    unlock_table(context, leaf.table);
    return served;
}

G_GNUC_NO_INLINE static enum fault_result do_cow_fault(struct vm_fault *vmf,
                                                       struct cache_slot *slot, uint64_t index)
{
    struct context *context = vmf->context;
    struct vma *vma = vmf->vma;

    if (!vmf_anon_prepare(vmf))
        return FAULT_RETRY;

    struct page *copy = folio_alloc(context, false);
    struct page *original = filemap_get_locked(context, vma->mapping, slot, index);

    work_on_pages(context, COST_PAGE_COPY, 1);
    pte_alloc(context, vma->mm, vmf->ref.page);
    if (vmf_lock_pte(vmf)) {
        /* An open gather may not have flushed the file's own page at this address yet. */
        if (vma->mm->open_gathers && vmf->kernel->since_6_12)
            flush_tlb_page(context, vma->mm, vmf->ref.page);
        set_pte_at(context, vmf->ref, vmf_adopt_anon_folio(vmf, copy));
        work(context, COST_PTE_MAP);
        update_mmu_cache(context, vmf->ref.page);
        unlock_table(context, vmf->table);
    } else {
        folio_put(context, copy);
    }
    folio_unlock_put(context, original);
    return FAULT_DONE;
}

PER_PAGE enum fault_result do_fault(struct vm_fault *vmf)
{
    struct context *context = vmf->context;
    struct vma *vma = vmf->vma;
    uint64_t index = page_index(vma, vmf->ref.page);
    struct cache_slot *slot = mapping_slot(vmf->kernel, vma->mapping, index);
    IN_FUNCTION(context, FILE_FAULT);

    if (unlikely(vma->flags & VM_PFNMAP) && vmf->under_vma_lock)
        return FAULT_RETRY;
    if (vmf->write && !(vma->flags & VM_SHARED))
        return do_cow_fault(COPY_OF(vmf), slot, index);
    if (!vmf->write && !(vma->flags & VM_PFNMAP) && do_fault_around(vmf, slot, index))
        return FAULT_DONE;

    struct page *folio = filemap_get_locked(context, vma->mapping, slot, index);

    pte_alloc(context, vmf->ref.mm, vmf->ref.page);
    if (likely(vmf_lock_pte(vmf))) {
        if (vmf->write)
            folio->flags |= PG_DIRTY;
        map_cached_page(vmf, vmf->ref, folio, vmf->write ? PTE_WRITE | PTE_DIRTY : 0);
        unlock_table(context, vmf->table);
    }
    folio_unlock_put(context, folio);
    return FAULT_DONE;
}
