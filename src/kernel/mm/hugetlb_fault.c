/* How hugetlb pages come to be mapped: by a first touch, by copy-on-write, and by fork. */
#include "kernel/mm/fault_hooks.h"
#include "kernel/mm/filemap.h"
#include "kernel/mm/hugetlb.h"
#include "kernel/mm/large_pages.h"

static struct folio *alloc_hugetlb_folio(struct context *context)
{
    return reserved_folio_alloc(context, context->machine->geometry.pmd_shift);
}

static void clear_hugetlb_folio(struct context *context, const struct folio *folio)
{
    work(context, COST_PAGE_ALLOC);
    work_on_pages(context, COST_PAGE_CLEAR, folio_nr_pages(folio));
}

/* The page that the fault is to map, locked and held. NULL if it must be tried again. */
static struct folio *hugetlb_get_folio(struct vm_fault *vmf)
{
    const struct vma *vma = vmf->vma;
    uint64_t index = page_index(vma, vmf->ref.page) >> vmf->kernel->geometry.pmd_shift;
    struct cache_slot *slot = vma->mapping ? mapping_slot(vmf->kernel, vma->mapping, index) : NULL;

    if (slot && slot->folio)
        return filemap_lock_slot(vmf->context, slot);

    struct folio *folio = alloc_hugetlb_folio(vmf->context);

    folio_trylock(folio);
    /* Others then wait for its lock, as in Linux they wait for the mutex of its index. */
    if (slot) {
        slot->folio = folio;
        folio->mapping = vma->mapping;
        folio_get(folio);
    }
    clear_hugetlb_folio(vmf->context, folio);
    return folio;
}

/* The entry takes a reference of its own. */
static void set_huge_pte(struct vm_fault *vmf, struct folio *folio, bool writable)
{
    folio_get(folio);
    folio->mapcount++;
    *vmf->ref.pte =
        mk_pte(folio->pfn, vmf->vma) | PTE_HUGE | (writable ? PTE_WRITE | PTE_DIRTY : 0);
    note_large_page(vmf->kernel, vmf->ref.page, folio->order);
    work(vmf->context, COST_PTE_MAP);
}

static void huge_ptep_clear_flush(struct context *context, struct pte_ref ref)
{
    const struct kernel *kernel = kernel_of(context);
    struct tlb_flush flush = {FLUSH_PAGE,   CAUSE_COPY_ON_WRITE, ref.mm,
                              ref.page,     ref.page + 1,        .huge_entries = true,
                              .entries = 1, .change = {*ref.pte}};

    if (behaves(kernel, HUGETLB_COPY_FLUSHES_RANGE)) {
        flush.kind = FLUSH_GATHERED;
        flush.end = ref.page + kernel->geometry.pmd_pages;
        flush.stride_shift = kernel->geometry.pmd_shift;
    }
    *ref.pte &= ~(pte_t)PTE_VALID;
    flush_tlb(context, &flush);
}

/* A store to a read-only entry. The table is locked before and after, but not during a copy. */
static void hugetlb_wp(struct vm_fault *vmf)
{
    struct context *context = vmf->context;
    struct folio *old = pte_folio(vmf->kernel, vmf->orig_pte = *vmf->ref.pte);

    if (vmf->vma->mapping || old->mapcount == 1) {
        ptep_set_access_flags(context, vmf->ref, PTE_YOUNG | PTE_DIRTY | PTE_WRITE);
        return;
    }

    struct folio *copy = alloc_hugetlb_folio(context);

    folio_get(old);
    unlock_table(context, vmf->table);
    work(context, COST_PAGE_ALLOC);
    work_on_distance(context, old, folio_nr_pages(old));
    work_on_pages(context, COST_PAGE_COPY, folio_nr_pages(old));
    lock_table(context, vmf->table);
    if (*vmf->ref.pte == vmf->orig_pte) {
        huge_ptep_clear_flush(context, vmf->ref);
        hook_folio_adopted(vmf, copy);
        old->mapcount--;
        folio_ref_add(old, -1);
        set_huge_pte(vmf, copy, true);
    }
    folio_put(context, copy);
    folio_put(context, old);
}

/* A private page is mapped read-only even for a store, which then upgrades its entry. */
static void hugetlb_update_entry(struct vm_fault *vmf, struct folio *found)
{
    bool is_new = !*vmf->ref.pte;

    if (is_new && !found)
        return;
    if (is_new)
        set_huge_pte(vmf, found, vmf->vma->page_prot & PTE_WRITE);
    if (vmf->write && !(*vmf->ref.pte & PTE_WRITE))
        hugetlb_wp(vmf);
    else if (!is_new)
        ptep_set_access_flags(vmf->context, vmf->ref, PTE_YOUNG | (vmf->write ? PTE_DIRTY : 0));
}

enum fault_result hugetlb_fault(struct vm_fault *vmf)
{
    struct context *context = vmf->context;
    const struct vma *vma = vmf->vma;
    const struct geometry *geometry = &vmf->kernel->geometry;
    struct vm_fault huge = *vmf;

    if (!vma->mapping && !vmf_anon_prepare(vmf))
        return FAULT_RETRY;

    IN_FUNCTION(context, HUGETLB_FAULT);
    vpn_t start = huge.ref.page = pmd_start(geometry, vmf->ref.page);
    struct folio *found =
        is_huge_mapped(vmf->kernel, vma->mm, start) ? NULL : hugetlb_get_folio(&huge);

    if (vma->mapping)
        rmap_lock_read(context, vma->mapping->i_mmap_lock);
    huge.ref.pte = huge_pte_alloc(context, vma, start);
    huge.table = find_pmd_table(geometry, &vma->mm->root, start);
    lock_table(context, huge.table);
    hugetlb_update_entry(&huge, found);
    unlock_table(context, huge.table);
    if (vma->mapping)
        rmap_unlock_read(context, vma->mapping->i_mmap_lock);
    if (found)
        folio_unlock_put(context, found);
    return FAULT_DONE;
}

uint64_t copy_hugetlb_page(struct context *context, struct mm *parent, struct mm *child, vpn_t page)
{
    struct kernel *kernel = kernel_of(context);
    union table_entry *copy = pmd_alloc(context, child, page);
    struct page_table *table = lock_huge_pmd(context, parent, page);

    if (!table)
        return 0;
    copy->pte = find_pmd(kernel, parent, page)->pte &= ~(pte_t)PTE_WRITE;
    folio_get(pte_folio(kernel, copy->pte));
    pte_folio(kernel, copy->pte)->mapcount++;
    work(context, COST_PTE_COPY);
    unlock_table(context, table);
    return 1;
}
