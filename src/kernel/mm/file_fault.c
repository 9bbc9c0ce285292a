/* Faults on an empty entry of shared memory, a file or a device. */
#include "kernel/mm/fault.h"
#include "kernel/mm/filemap.h"
#include "kernel/mm/rmap.h"

/* Maps a locked page of the cache; the mapping takes a reference of its own. */
static PER_PAGE void set_pte_range(struct vm_fault *vmf, struct pte_ref ref, struct folio *folio,
                                   pte_t bits)
{
    pte_t pte = mk_pte(folio->pfn, vmf->vma) | bits;

    if (ref.page != vmf->ref.page && vmf->kernel->arch->prefaults_old &&
        setting(vmf->kernel->machine, P_HW_ACCESS_DIRTY))
        pte &= ~(pte_t)PTE_YOUNG;
    if (pte & PTE_WRITE && folio->flags & PG_DIRTY && !vmf->write &&
        consult(vmf->kernel->machine, P_READ_FAULT_DIRTIES))
        pte |= PTE_DIRTY;
    if (vmf->vma->flags & VM_PFNMAP) {
        pte |= PTE_SPECIAL;
    } else {
        folio_get(folio);
        folio_add_rmap(vmf->kernel, folio, ref.mm, ref.page, 1);
    }
    install_ptes(vmf->context, ref, pte, 1);
    work_time(vmf->context, folio_claim_counts(vmf->context, folio));
}

/* Maps those that have empty entries. Returns whether the faulting page was among them. */
static bool map_cached_pages(struct vm_fault *vmf, struct pte_ref first, vpn_t pages)
{
    const struct cache_slot *slots =
        mapping_slot(vmf->kernel, vmf->vma->mapping, page_index(vmf->vma, first.page));
    bool served = false;

    for (vpn_t i = 0; i < pages; i++) {
        struct folio *folio = slots[i].folio;

        /* PG_reclaim is the same bit as PG_readahead, whose folios must fault by themselves. */
        if (folio && !first.pte[i] && !(folio->flags & PG_RECLAIM) && folio_trylock(folio)) {
            set_pte_range(vmf, pte_ref_at(first, i), folio, 0);
            folio_unlock(vmf->context, folio);
            served |= first.page + i == vmf->ref.page;
        }
    }
    return served;
}

static bool filemap_map_pages(struct vm_fault *vmf, vpn_t start, vpn_t end)
{
    struct context *context = vmf->context;
    const struct vma *vma = vmf->vma;
    bool served = false;

    if (vma->mapping->kind == MAPPING_FILE)
        filemap_read_ahead(context, vma->mapping, page_index(vma, start), end - start);
    if (!filemap_has_pages(vmf->kernel, vma->mapping, page_index(vma, start), end - start))
        return false;
    pte_alloc(context, vma->mm, start);

    struct leaf leaf = pte_offset_map_lock(context, vma->mm, start);

    /* MADV_DONTNEED may have freed the table again. */
    if (!leaf.table)
        return false;

    for (struct pte_ref ref = {vma->mm, start, leaf.pte}; ref.page < end;) {
        vpn_t pages = slots_in_chunk(page_index(vma, ref.page), end - ref.page);

        served |= map_cached_pages(vmf, ref, pages);
        ref = pte_ref_at(ref, pages);
    }
    unlock_table(context, leaf.table);
    return served;
}

/* Maps the cached pages in an aligned window. Returns whether the faulting one was among them. */
static bool do_fault_around(struct vm_fault *vmf)
{
    const struct geometry *geometry = &vmf->kernel->geometry;
    vpn_t window = (vpn_t)consult(vmf->context->machine, P_FAULT_AROUND) >> geometry->page_shift;
    vpn_t start = MAX(vmf->ref.page & -window, vmf->vma->start);

    return window > 1 &&
           filemap_map_pages(vmf, start,
                             pmd_addr_end(geometry, start, MIN(start + window, vmf->vma->end)));
}

static enum fault_result do_cow_fault(struct vm_fault *vmf, struct cache_slot *slot, uint64_t index)
{
    struct context *context = vmf->context;
    struct vma *vma = vmf->vma;

    if (!vmf_anon_prepare(vmf))
        return FAULT_RETRY;

    struct folio *copy = folio_alloc(context, 0);
    struct folio *original = filemap_get_locked(context, vma->mapping, slot, index);

    work_on_copy(context, original);
    pte_alloc(context, vma->mm, vmf->ref.page);
    if (vmf_lock_pte(vmf)) {
        /* An open gather may not have flushed the file's own page at this address yet. */
        if (vma->mm->open_gathers && guarded(context, COW_DURING_ZAP))
            flush_tlb_page(context, CAUSE_COPY_ON_WRITE, vma->mm, vmf->ref.page,
                           (struct pte_change){0});
        install_ptes(context, vmf->ref, vmf_adopt_folio(vmf, copy, 1), 1);
        unlock_table(context, vmf->table);
    } else {
        folio_put(context, copy);
    }
    folio_unlock_put(context, original);
    return FAULT_DONE;
}

enum fault_result do_fault(struct vm_fault *vmf)
{
    struct context *context = vmf->context;
    struct vma *vma = vmf->vma;
    uint64_t index = page_index(vma, vmf->ref.page);
    struct cache_slot *slot = mapping_slot(vmf->kernel, vma->mapping, index);
    IN_FUNCTION(context, FILE_FAULT);

    if (vma->flags & VM_PFNMAP && vmf->under_vma_lock)
        return FAULT_RETRY;
    if (vmf->write && !(vma->flags & VM_SHARED))
        return do_cow_fault(vmf, slot, index);
    if (!vmf->write && !(vma->flags & VM_PFNMAP) && do_fault_around(vmf))
        return FAULT_DONE;

    struct folio *folio = filemap_get_locked(context, vma->mapping, slot, index);

    pte_alloc(context, vmf->ref.mm, vmf->ref.page);
    if (vmf_lock_pte(vmf)) {
        if (vmf->write)
            folio_mark_dirty(folio);
        set_pte_range(vmf, vmf->ref, folio, vmf->write ? PTE_WRITE | PTE_DIRTY : 0);
        unlock_table(context, vmf->table);
    }
    folio_unlock_put(context, folio);
    return FAULT_DONE;
}
