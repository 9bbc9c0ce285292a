/* Taking pages out of a file, behind the backs of those who map it. After mm/truncate.c. */
#include "hw/mmu.h"
#include "kernel/mm/huge_memory.h"
#include "kernel/mm/hugetlb.h"
#include "kernel/mm/i_mmap.h"
#include "kernel/mm/rmap.h"
#include "kernel/mm/swap.h"
#include "kernel/mm/zap.h"
#include "kernel/sched/sched.h"
#include "kernel/syscall_entry.h"
#include "kernel/tlb/mmu_context.h"

/* A part of one address space that maps the truncated pages. */
struct mapped_part {
    struct list link;
    struct mm *mm;
    struct page_range range;
    unsigned vm_flags;
};

/* Where the VMA maps these pages of its file. */
static struct page_range range_in(const struct vma *vma, uint64_t first, uint64_t end)
{
    uint64_t from = MAX(first, vma->pgoff);
    uint64_t to = MIN(end, page_index(vma, vma->end));

    return (struct page_range){vma->start + from - vma->pgoff, vma->start + to - vma->pgoff};
}

/* The VMAs may change once other CPUs run, so their ranges are noted first. */
static void unmap_mapping_range(struct context *context, struct address_space *mapping,
                                uint64_t first, uint64_t end, bool even_cows)
{
    struct kernel *kernel = kernel_of(context);
    bool is_hugetlb = mapping->kind == MAPPING_HUGETLB;
    struct list parts;

    if (is_hugetlb)
        down_write(context, &mapping->i_mmap_lock->semaphore);
    else
        rmap_lock_read(context, mapping->i_mmap_lock);

    GPtrArray *vmas = i_mmap_find(kernel, mapping, first, end);

    list_init(&parts);
    for (guint i = 0; i < vmas->len; i++) {
        const struct vma *vma = vmas->pdata[i];
        struct mapped_part *part = kernel_new(kernel, part_slab, struct mapped_part);

        part->mm = vma->mm;
        part->range = range_in(vma, first, end);
        part->vm_flags = vma->flags;
        mmgrab(part->mm);
        list_add_before(&parts, &part->link);
    }
    g_ptr_array_unref(vmas);
    while (!list_empty(&parts)) {
        struct mapped_part *part = container_of(list_pop(&parts), struct mapped_part, link);
        struct mmu_gather tlb = tlb_gather_mmu(context, part->mm, CAUSE_TRUNCATE);

        if (is_hugetlb)
            unmap_hugepage_range(&tlb, NULL, part->range);
        else
            unmap_page_range(&tlb, part->range.start, part->range.end, part->vm_flags,
                             (struct zap_details){.only = even_cows ? NULL : mapping});
        tlb_finish_mmu(&tlb);
        mmdrop(context, part->mm);
        slab_put(&kernel->part_slab, part);
    }
    if (is_hugetlb)
        up_write(context, &mapping->i_mmap_lock->semaphore);
    else
        rmap_unlock_read(context, mapping->i_mmap_lock);
}

/* Locks the first cached page from `*index` on, and empties the swap entries on the way. */
static struct folio *lock_next_page(struct context *context, struct address_space *mapping,
                                    uint64_t *index, uint64_t end)
{
    for (struct cache_slot *slot; (slot = mapping_next_slot(mapping, index, end));) {
        if (!slot->folio) {
            free_swap_and_cache(context, slot->swap);
            slot->swap = 0;
            continue;
        }

        struct folio *folio = filemap_lock_slot(context, slot);

        if (folio)
            return folio;
    }
    return NULL;
}

/* Marks the pages that have no folio. Returns whether any counted as cached. */
static bool punch_holes(struct kernel *kernel, struct address_space *mapping, uint64_t first,
                        uint64_t end)
{
    /* Beyond so many, their slots would take more memory than the run's mappings do. */
    enum { MOST_PAGES = 1 << 20 };
    bool found = false;

    for (uint64_t index = first; index < MIN(end, first + MOST_PAGES); index++) {
        struct cache_slot *slot = mapping_slot(kernel, mapping, index);

        found |= !slot->is_hole && !slot->shadow.memcg;
        if (!slot->folio)
            *slot = (struct cache_slot){.is_hole = true};
    }
    return found;
}

/* Tells the checker that shared mappings have lost these pages. A private one keeps its copies. */
static void note_truncated(struct context *context, struct address_space *mapping, uint64_t first,
                           uint64_t end, stamp_t began)
{
    g_autoptr(GPtrArray) vmas = i_mmap_find(kernel_of(context), mapping, first, end);

    note_nothing_revoked(context);
    for (guint i = 0; i < vmas->len; i++) {
        const struct vma *vma = vmas->pdata[i];

        if (vma->flags & VM_SHARED)
            note_revoked(context, vma->mm, range_in(vma, first, end), VM_NONE, began);
    }
}

/*
 * One truncation at a time, as under the inode's lock. A second could free device memory that the
 * first has unmapped but not flushed, if munmap had taken the VMA away in between.
 */
static void inode_lock(struct context *context, struct address_space *mapping)
{
    while (mapping->truncator) {
        wake_later(current(context), &mapping->truncate_waiters);
        sleep_on_lock(context, &mapping->truncator, "another truncation");
        list_remove(&current(context)->wait_link);
    }
    mapping->truncator = current(context);
}

static void inode_unlock(struct context *context, struct address_space *mapping)
{
    struct list woken;

    list_init(&woken);
    while (!list_empty(&mapping->truncate_waiters))
        wake_later(container_of(mapping->truncate_waiters.next, struct task, wait_link), &woken);
    mapping->truncator = NULL;
    wake_up_all(context, &woken);
}

/*
 * A large folio that reaches out of the range is split. If it cannot be, it goes whole or stays
 * dirty.
 */
static void truncate_inode_pages(struct context *context, struct address_space *mapping,
                                 uint64_t first, uint64_t end)
{
    bool found = mapping->kind == MAPPING_FILE &&
                 punch_holes(kernel_of(context), mapping, first, MIN(end, mapping->least_size));
    struct folio *folio;

    for (uint64_t index = first; (folio = lock_next_page(context, mapping, &index, end));
         found = true) {
        bool is_partial = folio->index < first || folio->index + folio_nr_pages(folio) > end;

        folio_wait_io(context, folio);
        if (is_partial && split_folio(context, folio, NULL)) {
            folio_unlock_put(context, folio);
            continue;
        }
        index = folio->index + folio_nr_pages(folio);
        /* It may have been mapped again before it was locked, and device pages do not show that. */
        if (mapping->kind == MAPPING_DEVICE)
            unmap_mapping_range(context, mapping, folio->index, index, false);
        else if (folio->mapcount)
            try_to_unmap(context, folio, CAUSE_TRUNCATE);
        if (!is_partial || !(folio->flags & PG_DIRTY))
            filemap_remove_folio(context, folio, (struct cache_slot){.is_hole = true});
        folio_unlock_put(context, folio);
    }
    /* Linux drains its CPU's LRU batch before it lets go of folios that it has looked up. */
    if (found)
        lru_add_drain(context);
}

/* Their entries keep them until the flush, so they can leave the cache before they are unmapped. */
static void remove_inode_hugepages(struct context *context, struct address_space *mapping,
                                   uint64_t first, uint64_t end)
{
    int shift = context->machine->geometry.pmd_shift;
    struct folio *folio;

    for (uint64_t index = first >> shift;
         (folio = lock_next_page(context, mapping, &index, end >> shift)); index++) {
        mapping_slot(kernel_of(context), mapping, index)->folio = NULL;
        folio->mapping = NULL;
        folio_ref_add(folio, -1);
        folio_unlock_put(context, folio);
    }
}

/* With `resizes`, the file ends at `first` from now on. */
static void truncate_pagecache(struct context *context, struct address_space *mapping,
                               uint64_t first, uint64_t end, bool resizes)
{
    const struct geometry *geometry = &context->machine->geometry;
    stamp_t began = mmu_divide_translations(context);
    IN_FUNCTION(context, TRUNCATE);

    mapping->references++;
    work(context, COST_SYSCALL);
    inode_lock(context, mapping);
    if (resizes) {
        end = MAX(mapping->size, first);
        mapping->size = first;
        mapping->least_size = MIN(mapping->least_size, first);
    }
    if (mapping->kind == MAPPING_HUGETLB) {
        first = pmd_round_up(geometry, first);
        end = pmd_start(geometry, end);
        remove_inode_hugepages(context, mapping, first, end);
        unmap_mapping_range(context, mapping, first, end, false);
    } else {
        unmap_mapping_range(context, mapping, first, end, resizes);
        truncate_inode_pages(context, mapping, first, end);
    }
    /* A store may have copied a page meanwhile. */
    if (resizes)
        unmap_mapping_range(context, mapping, first, end, true);
    note_truncated(context, mapping, first, end, began);
    inode_unlock(context, mapping);
    mapping_put(context, mapping);
    pay_for_frees(context);
}

void sys_truncate(struct context *context, struct address_space *mapping, uint64_t first,
                  uint64_t end)
{
    truncate_pagecache(context, mapping, first, end, false);
}

void sys_ftruncate(struct context *context, struct address_space *mapping, uint64_t size)
{
    truncate_pagecache(context, mapping, size, size, true);
}
