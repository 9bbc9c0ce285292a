/* mremap, after mm/mremap.c. The old address is flushed before anyone can find the new one. */
#include "hw/mmu.h"
#include "kernel/arch/contpte.h"
#include "kernel/mm/huge_memory.h"
#include "kernel/mm/hugetlb.h"
#include "kernel/mm/i_mmap.h"
#include "kernel/mm/rmap.h"
#include "kernel/syscall_entry.h"
#include "kernel/tlb/tlbbatch.h"

/* Only a contiguous block is moved as a run, and not from its last entry. */
static vpn_t mremap_folio_pte_batch(const struct kernel *kernel, struct pte_ref ref, vpn_t most)
{
    if (!behaves(kernel, BATCHES_ALL_PTES) || !(*ref.pte & PTE_CONTIGUOUS) ||
        (ref.page + 1) % cont_ptes(kernel) == 0)
        return 1;
    return folio_pte_batch(kernel, ref.pte, most, PTE_WRITE);
}

static void move_ptes(struct context *context, struct mm *mm, vpn_t from, vpn_t to, vpn_t pages)
{
    struct kernel *kernel = kernel_of(context);
    bool flushes_locked = guarded(context, MREMAP_FLUSH_LOCKED);
    bool any_present = false;
    uint64_t moved = 0, runs = 0;

    pte_alloc(context, mm, to);

    struct leaf source = pte_offset_map_lock(context, mm, from);
    struct leaf target = find_leaf(&kernel->geometry, &mm->root, to);
    struct pte_ref old = {mm, from, source.pte};
    struct pte_ref new = {mm, to, target.pte};

    if (target.table != source.table)
        lock_table(context, target.table);
    flush_tlb_batched_pending(context, mm);
    for (vpn_t i = 0, count; i < pages; i += count) {
        count = mremap_folio_pte_batch(kernel, pte_ref_at(old, i), pages - i);
        if (!old.pte[i])
            continue;

        pte_t pte = get_and_clear_ptes(context, pte_ref_at(old, i), count);

        any_present |= (pte & PTE_PRESENT) != 0;
        rmap_move(kernel, pte, (int)count, mm, from + i, to + i);
        set_ptes(context, pte_ref_at(new, i), pte, count);
        moved += count;
        runs++;
    }
    spend_many(context, COST_PTE_SCAN, pages);
    spend_many(context, COST_SUBPAGE_MAP, moved - runs);
    work_many(context, COST_PTE_COPY, runs);
    if (any_present && flushes_locked)
        flush_tlb_range(context, CAUSE_MREMAP, mm, from, from + pages);
    if (target.table != source.table)
        unlock_table(context, target.table);
    unlock_table(context, source.table);
    if (any_present && !flushes_locked)
        flush_tlb_range(context, CAUSE_MREMAP, mm, from, from + pages);
}

/* The table's lock does the work of Linux's rmap locks: it keeps reclaim out until the flush. */
static void move_normal_pmd(struct context *context, struct mm *mm, vpn_t from, vpn_t to)
{
    struct kernel *kernel = kernel_of(context);
    struct page_table *table = pte_offset_map_lock(context, mm, from).table;

    unlink_table(&mm->root, find_pmd(kernel, mm, from));
    find_pmd(kernel, mm, to)->table = table;
    table->moved = mmu_divide_translations(context);
    for (vpn_t i = 0; i < kernel->geometry.pmd_pages; i++)
        rmap_move(kernel, table->entries[i].pte, 1, mm, from + i, to + i);
    work(context, COST_PTE_COPY);
    flush_tlb_range(context, CAUSE_MREMAP, mm, from, from + kernel->geometry.pmd_pages);
    unlock_table(context, table);
}

static void move_page_tables(struct context *context, struct mm *mm, struct page_range old,
                             vpn_t to)
{
    struct kernel *kernel = kernel_of(context);
    const struct geometry *geometry = &kernel->geometry;

    for (vpn_t from = old.start; (from = next_populated(kernel, mm, from, old.end)) < old.end;) {
        vpn_t target = to + (from - old.start);
        vpn_t pages = pmd_addr_end(geometry, from, old.end) - from;

        pages = pmd_addr_end(geometry, target, target + pages) - target;

        bool whole = !pmd_alloc(context, mm, target)->pte && pages == geometry->pmd_pages;

        if (!whole || !move_huge_pmd(context, mm, from, target)) {
            split_huge_pmd(context, mm, from);
            if (whole)
                move_normal_pmd(context, mm, from, target);
            else
                move_ptes(context, mm, from, target, pages);
        }
        from += pages;
    }
}

static void move_vma(struct context *context, struct vma *vma, struct page_range old, vpn_t pages,
                     vpn_t to, bool keeps_source)
{
    struct mm *mm = vma->mm;

    vma_start_write(context, vma);

    struct vma model = *vma;

    model.start = to;
    model.end = to + pages;
    model.pgoff = vma->mapping || vma->anon_vma ? page_index(vma, old.start) : to;
    add_vma(context, &model);
    move_page_tables(context, mm, old, to);
    if (!keeps_source) {
        do_munmap(context, mm, old, false);
        return;
    }
    vma = vma_lookup(mm, old.start);
    vma_set_flags(vma, vma->flags & ~VM_LOCKED_MASK);
    note_revoked_now(context, mm, old, VM_NONE);
}

static bool expand_in_place(struct context *context, struct vma *vma, struct page_range old,
                            vpn_t pages)
{
    const struct vma *next = vma_next(vma);
    int shift = context->machine->geometry.page_shift;
    vpn_t limit = (old.end <= MMAP_BASE >> shift ? MMAP_BASE : USER_ADDRESS_LIMIT) >> shift;

    if (vma->end != old.end || old.start + pages > (next ? MIN(next->start, limit) : limit))
        return false;
    vma_start_write(context, vma);
    vma_expand(kernel_of(context), vma, old.start + pages);
    work(context, COST_VMA_CHANGE);
    vma_merge(context, vma);
    return true;
}

static const char *do_mremap(struct context *context, struct mm *mm, struct page_range from,
                             vpn_t pages, vpn_t *to, unsigned flags);

/* Each mapping moves by itself, and the gaps between them stay. */
static const char *remap_move(struct context *context, struct mm *mm, struct page_range from,
                              vpn_t to, unsigned flags)
{
    for (vpn_t page = from.start; page < from.end;) {
        const struct vma *vma = find_vma(mm, page);

        if (!vma || vma->start >= from.end)
            break;

        struct page_range part = {MAX(vma->start, page), MIN(vma->end, from.end)};
        vpn_t target = to + (part.start - from.start);
        const char *refusal = do_mremap(context, mm, part, part.end - part.start, &target, flags);

        if (refusal)
            return refusal;
        page = part.end;
    }
    return NULL;
}

static const char *do_mremap(struct context *context, struct mm *mm, struct page_range from,
                             vpn_t pages, vpn_t *to, unsigned flags)
{
    struct page_range kept = {from.start, MIN(from.end, from.start + pages)};
    struct vma *vma = vma_lookup(mm, from.start);

    refuse_hugetlb(context, mm, from, "mremap");
    if (*to && cuts_hugetlb_page(kernel_of(context), mm, (struct page_range){*to, *to + pages}))
        return CUTS_HUGETLB_PAGE;
    if (vma && vma->flags & VM_PFNMAP)
        return "a device mapping cannot be remapped";
    if (*to && *to < from.end && from.start < *to + pages)
        return "the old and the new range overlap";
    if (!vma || vma->end < kept.end) {
        bool moves_many = *to && behaves(kernel_of(context), MREMAP_MOVES_MANY);

        if (vma && moves_many && pages == from.end - from.start)
            return remap_move(context, mm, from, *to, flags);
        if (vma && *to && !moves_many)
            do_munmap(context, mm, (struct page_range){*to, *to + pages}, false);
        return "the range is not one mapping: part of it is unmapped or has other rights";
    }
    if (*to)
        do_munmap(context, mm, (struct page_range){*to, *to + pages}, false);
    if (kept.end < from.end)
        do_munmap(context, mm, (struct page_range){kept.end, from.end}, false);
    vma = vma_lookup(mm, from.start);
    if (!*to && (kept.end - kept.start == pages || expand_in_place(context, vma, kept, pages))) {
        *to = from.start;
        return NULL;
    }
    if (!*to)
        *to = get_unmapped_area(kernel_of(context), mm, pages, vma->flags, vma->mapping);
    if (!*to)
        return "the address space has no gap that large";
    move_vma(context, vma, kept, pages, *to, flags & MREMAP_KEEPS_SOURCE);
    return NULL;
}

const char *sys_mremap(struct context *context, struct page_range from, vpn_t pages, vpn_t *to,
                       unsigned flags)
{
    struct mm *mm = current(context)->mm;
    IN_SYSCALL(context, MREMAP, MREMAP);

    down_write(context, &mm->mmap_lock);
    work(context, COST_VMA_VISIT);
    if (flags & MREMAP_TO_HINT)
        *to = take_hint(kernel_of(context), mm, *to, pages);

    const char *refusal = do_mremap(context, mm, from, pages, to, flags);

    mmap_write_unlock(context, mm);
    if (!refusal && kernel_of(context)->has_mlocked && pages > from.end - from.start)
        mm_populate(context, (struct page_range){*to + (from.end - from.start), *to + pages});
    return refusal;
}
