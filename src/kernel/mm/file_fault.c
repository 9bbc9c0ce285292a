/* Faults on an empty entry of shared memory, a file or a device. */
#include "kernel/mm/fault.h"
#include "kernel/mm/filemap.h"
#include "kernel/mm/rmap.h"
#include "kernel/mm/swap.h"

/* Maps `count` pages of a locked folio of the cache, from the one at that index on. */
static PER_PAGE void set_pte_range(struct vm_fault *vmf, struct pte_ref ref, struct folio *folio,
                                   uint64_t index, vpn_t count)
{
    vpn_t offset = index - folio->index;
    pte_t pte = mk_pte(folio->pfn + offset, vmf->vma) | (vmf->write ? PTE_WRITE | PTE_DIRTY : 0);

    if (vmf->ref.page - ref.page >= count && vmf->kernel->arch->prefaults_old &&
        setting(vmf->kernel->machine, P_HW_ACCESS_DIRTY))
        pte &= ~(pte_t)PTE_YOUNG;
    if (pte & PTE_WRITE && folio->flags & PG_DIRTY && !vmf->write &&
        consult(vmf->kernel->machine, P_READ_FAULT_DIRTIES))
        pte |= PTE_DIRTY;
    if (vmf->vma->flags & VM_PFNMAP) {
        pte |= PTE_SPECIAL;
    } else {
        folio_ref_add(folio, (int)count);
        folio_add_rmap(vmf->kernel, folio, ref.mm, ref.page - offset, (int)count);
    }
    install_ptes(vmf->context, ref, pte, count);
    work_time(vmf->context, folio_claim_counts(vmf->context, folio));
}

/* The entries of the whole folio that has the page at `ref`, if they lie in its VMA and table. */
static bool widen_to_folio(const struct vm_fault *vmf, const struct folio *folio,
                           struct pte_ref *ref)
{
    const struct geometry *geometry = &vmf->kernel->geometry;
    const struct vma *vma = vmf->vma;
    vpn_t offset = page_index(vma, ref->page) - folio->index, start = ref->page - offset;

    if (offset > ref->page - MAX(vma->start, pmd_start(geometry, ref->page)) ||
        start + folio_nr_pages(folio) > pmd_addr_end(geometry, start, vma->end) ||
        folio->index + folio_nr_pages(folio) > vma->mapping->size)
        return false;
    *ref = (struct pte_ref){ref->mm, start, ref->pte - offset};
    return true;
}

/* Maps a locked folio at the empty entries from `ref` on, and if it is large maybe beyond `end`. */
static PER_PAGE void filemap_map_folio_range(struct vm_fault *vmf, struct folio *folio,
                                             struct pte_ref ref, vpn_t end)
{
    /* Linux leaves out the folio that ends with the file. */
    if (folio_test_large(folio) && folio->index + folio_nr_pages(folio) < vmf->vma->mapping->size &&
        widen_to_folio(vmf, folio, &ref))
        end = ref.page + folio_nr_pages(folio);
    for (vpn_t count; ref.page < end; ref = pte_ref_at(ref, MAX(count, 1))) {
        for (count = 0; ref.page + count < end && !ref.pte[count];)
            count++;
        if (count)
            set_pte_range(vmf, ref, folio, page_index(vmf->vma, ref.page), count);
    }
}

/* Returns the folios that it has looked at and that count as hits of readahead. */
static PER_PAGE int map_cached_pages(struct vm_fault *vmf, struct pte_ref first, vpn_t pages)
{
    uint64_t index = page_index(vmf->vma, first.page);
    const struct cache_slot *slots = mapping_slot(vmf->kernel, vmf->vma->mapping, index);
    int hits = 0;
    vpn_t i = 0;

    /* Shared memory has no hits to count, and most often nothing to add. */
    if (vmf->vma->mapping->kind != MAPPING_FILE)
        while (i < pages && (first.pte[i] || !slots[i].folio))
            i++;
    for (; i < pages; i++) {
        struct folio *folio = slots[i].folio;

        /* The folio that is to start the next read must fault by itself. */
        if (!folio || folio->flags & PG_READAHEAD || folio_test_locked(vmf->context, folio))
            continue;
        hits += !(folio->flags & PG_WORKINGSET);
        if (first.pte[i] && !folio_test_large(folio))
            continue;

        vpn_t end = MIN(folio->index + folio_nr_pages(folio) - index, pages);

        folio_lock(vmf->context, folio);
        filemap_map_folio_range(vmf, folio, pte_ref_at(first, i), first.page + end);
        folio_unlock(vmf->context, folio);
        i = end - 1;
    }
    return hits;
}

/* Returns whether the faulting page was among those that it mapped. */
static bool filemap_map_pages(struct vm_fault *vmf, vpn_t start, vpn_t end)
{
    struct context *context = vmf->context;
    const struct vma *vma = vmf->vma;
    int hits = 0;

    if (vma->mapping->kind == MAPPING_FILE)
        filemap_assume_cached(context, vma->mapping, page_index(vma, start), page_index(vma, end));
    if (!filemap_has_pages(vmf->kernel, vma->mapping, page_index(vma, start), end - start))
        return false;
    pte_alloc(context, vma->mm, start);

    struct leaf leaf = pte_offset_map_lock(context, vma->mm, start);

    /* MADV_DONTNEED may have freed the table again. */
    if (!leaf.table)
        return false;

    const pte_t *own = leaf.pte + (vmf->ref.page - start);
    bool was_empty = !*own;

    for (struct pte_ref ref = {vma->mm, start, leaf.pte}; ref.page < end;) {
        vpn_t pages = slots_in_chunk(page_index(vma, ref.page), end - ref.page);

        hits += map_cached_pages(vmf, ref, pages);
        ref = pte_ref_at(ref, pages);
    }

    bool served = was_empty && *own;

    if (behaves(vmf->kernel, COUNTS_ONLY_FAULTING_HITS))
        hits = hits && served && !vmf->was_tried;
    note_mmap_hits(&vma->mapping->ra, hits);
    unlock_table(context, leaf.table);
    return served;
}

/* Maps the cached pages in an aligned window. Returns whether the faulting one was among them. */
static bool do_fault_around(struct vm_fault *vmf)
{
    const struct geometry *geometry = &vmf->kernel->geometry;
    vpn_t window = (vpn_t)consult(vmf->context->machine, P_FAULT_AROUND) >> geometry->page_shift;
    vpn_t start = MAX(vmf->ref.page & -window, vmf->vma->start);
    vpn_t end = MIN(start + window, vmf->vma->end);
    uint64_t left_in_file = vmf->vma->mapping->size - page_index(vmf->vma, start);

    return window > 1 &&
           filemap_map_pages(vmf, start,
                             pmd_addr_end(geometry, start, start + MIN(end - start, left_in_file)));
}

/*
 * Each of these three returns the page at that index, locked and held; or NULL if its slot changed.
 */

static struct folio *shmem_swapin_folio(struct vm_fault *vmf, struct address_space *mapping,
                                        const struct cache_slot *slot, uint64_t index)
{
    struct context *context = vmf->context;
    struct kernel *kernel = vmf->kernel;
    uint32_t swap = slot->swap;
    struct swapped_in in = swap_cache_read_folio(context, swap, 0, ALLOC_INSIST);

    if (!in.folio)
        return NULL;
    if (in.was_read)
        count_major_fault(vmf);
    if (!in.was_read)
        swap_update_readahead(&kernel->swap->ra, in.folio, swap);
    else if (setting(context->machine, P_SWAP) == SWAP_ASYNC)
        swap_cluster_readahead(context, swap);
    if (!swap_cache_lock_folio(context, in.folio, swap))
        return NULL;
    folio_wait_io(context, in.folio);
    if (slot->swap != swap) {
        folio_free_swap(context, in.folio);
        folio_unlock_put(context, in.folio);
        return NULL;
    }
    add_to_page_cache(kernel, mapping, index, in.folio);
    delete_from_swap_cache(kernel, in.folio);
    swap_free(kernel, swap);
    in.folio->flags |= PG_DIRTY;
    return in.folio;
}

static struct folio *lock_cached_folio(struct vm_fault *vmf, const struct cache_slot *slot)
{
    struct context *context = vmf->context;

    if (slot->folio->flags & PG_FILE && folio_test_locked(context, slot->folio))
        maybe_unlock_for_io(vmf);

    struct folio *folio = slot->folio ? filemap_lock_slot(context, slot) : NULL;

    if (folio && folio->flags & PG_READING)
        folio_wait_io(context, folio);
    return folio;
}

static struct folio *fill_slot(struct vm_fault *vmf, struct address_space *mapping, uint64_t index)
{
    struct context *context = vmf->context;
    struct folio *folio = filemap_add_folio(context, mapping, index, 0, ALLOC_INSIST);

    if (folio && mapping->kind == MAPPING_SHMEM)
        work_on_pages(context, COST_PAGE_CLEAR, 1);
    if (!folio || mapping->kind != MAPPING_FILE)
        return folio;
    maybe_unlock_for_io(vmf);
    filemap_read_folios(context, mapping, index, index + 1);
    folio_lock(context, folio);
    folio_wait_io(context, folio);
    if (folio->mapping)
        return folio;
    folio_unlock_put(context, folio);
    return NULL;
}

static void filemap_read_ahead(struct vm_fault *vmf, const struct cache_slot *slot, uint64_t index)
{
    filemap_assume_cached(vmf->context, vmf->vma->mapping, index, index + 1);
    if (!slot->folio) {
        count_major_fault(vmf);
        do_sync_mmap_readahead(vmf, index);
    } else if (!vmf->was_tried) {
        struct folio *folio = slot->folio;

        /* The next window must not take its place. */
        folio_get(folio);
        do_async_mmap_readahead(vmf, index, folio);
        folio_put(vmf->context, folio);
    }
}

/*
 * FAULT_DONE gives the page's folio, locked and held. Only a fault on a file drops its lock to
 * wait.
 */
static enum fault_result filemap_fault(struct vm_fault *vmf, uint64_t index, struct folio **found)
{
    struct address_space *mapping = vmf->vma->mapping;
    const struct cache_slot *slot = mapping_slot(vmf->kernel, mapping, index);
    struct folio *folio = NULL;

    if (mapping->kind == MAPPING_FILE)
        filemap_read_ahead(vmf, slot, index);
    while (!folio)
        folio = slot->folio  ? lock_cached_folio(vmf, slot)
                : slot->swap ? shmem_swapin_folio(vmf, mapping, slot, index)
                             : fill_slot(vmf, mapping, index);
    if (vmf->vma && index < mapping->size) {
        *found = folio;
        return FAULT_DONE;
    }
    folio_unlock_put(vmf->context, folio);
    return vmf->vma ? FAULT_SIGBUS : FAULT_RETRY;
}

static enum fault_result do_cow_fault(struct vm_fault *vmf, uint64_t index)
{
    struct context *context = vmf->context;
    struct folio *original;

    if (!vmf_anon_prepare(vmf))
        return FAULT_RETRY;

    struct folio *copy = vma_alloc_folio(vmf, 0);
    enum fault_result result = filemap_fault(vmf, index, &original);

    if (result != FAULT_DONE) {
        folio_put(context, copy);
        return result;
    }
    copy_user_page(context, copy->pfn, original->pfn + (index - original->index));
    pte_alloc(context, vmf->ref.mm, vmf->ref.page);
    if (vmf_lock_pte(vmf)) {
        /* An open gather may not have flushed the file's own page at this address yet. */
        if (vmf->ref.mm->open_gathers && guarded(context, COW_DURING_ZAP))
            flush_tlb_page(context, CAUSE_COPY_ON_WRITE, vmf->ref.mm, vmf->ref.page,
                           (struct pte_change){0});
        install_ptes(context, vmf->ref, vmf_adopt_folio(vmf, copy, 1), 1);
        unlock_table(context, vmf->table);
    } else {
        folio_put(context, copy);
    }
    folio_unlock_put(context, original);
    return FAULT_DONE;
}

void fault_dirty_shared_page(struct vm_fault *vmf, struct folio *folio)
{
    folio_mark_dirty(folio);
    vmf->dirtied = folio->mapping ? folio->mapping->owner : NULL;
}

/* A large folio is mapped whole if all its entries are empty. */
static void finish_fault(struct vm_fault *vmf, struct folio *folio, uint64_t index)
{
    pte_alloc(vmf->context, vmf->ref.mm, vmf->ref.page);
    if (!vmf_lock_pte(vmf))
        return;

    struct pte_ref first = vmf->ref;

    if (vmf->write)
        fault_dirty_shared_page(vmf, folio);
    if (folio_test_large(folio) && widen_to_folio(vmf, folio, &first) &&
        pte_range_none(first.pte, folio_nr_pages(folio)))
        set_pte_range(vmf, first, folio, folio->index, folio_nr_pages(folio));
    else
        set_pte_range(vmf, vmf->ref, folio, index, 1);
    unlock_table(vmf->context, vmf->table);
}

enum fault_result do_fault(struct vm_fault *vmf)
{
    const struct vma *vma = vmf->vma;
    struct address_space *mapping = vma->mapping;
    uint64_t index = page_index(vma, vmf->ref.page);
    struct folio *folio;
    IN_FUNCTION(vmf->context, FILE_FAULT);

    if (vma->flags & VM_PFNMAP && vmf->under_vma_lock)
        return FAULT_RETRY;
    if (mapping->least_size == NOT_SIZED)
        mapping->size = MAX(mapping->size, page_index(vma, vma->end));
    if (index >= mapping->size)
        return FAULT_SIGBUS;
    if (vmf->write && !(vma->flags & VM_SHARED))
        return do_cow_fault(vmf, index);
    if (!vmf->write && !(vma->flags & VM_PFNMAP) && do_fault_around(vmf))
        return FAULT_DONE;

    enum fault_result result = filemap_fault(vmf, index, &folio);

    if (result == FAULT_DONE) {
        finish_fault(vmf, folio, index);
        folio_unlock_put(vmf->context, folio);
    }
    return result;
}
