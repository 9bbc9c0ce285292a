/* What is done to a file behind the backs of those who map it: writeback and truncation. */
#include "hw/mmu.h"
#include "kernel/mm/i_mmap.h"
#include "kernel/mm/rmap.h"
#include "kernel/mm/swap.h"
#include "kernel/mm/zap.h"
#include "kernel/sched/sched.h"
#include "kernel/syscall_entry.h"
#include "kernel/tlb/mmu_context.h"

/* Linux drains its CPU's LRU batch before it lets go of folios that it has looked up. */
static void release_folio_batch(struct context *context, bool has_folios)
{
    if (has_folios)
        lru_add_drain(context);
}

void sys_writeback(struct context *context, struct address_space *mapping, uint64_t first,
                   uint64_t end)
{
    bool found = false;
    IN_FUNCTION(context, WRITEBACK);

    mapping->references++;
    work(context, COST_SYSCALL);
    for (const struct cache_slot *slot;
         mapping->kind == MAPPING_FILE && (slot = mapping_next_slot(mapping, &first, end));
         first++) {
        struct folio *folio =
            slot->folio->flags & PG_DIRTY ? filemap_lock_slot(context, slot) : NULL;

        if (!folio)
            continue;
        if (folio->flags & PG_DIRTY) {
            folio_mkclean(context, folio);
            filemap_writepage(context, folio);
        }
        folio_unlock_put(context, folio);
        found = true;
    }
    release_folio_batch(context, found);
    mapping_put(context, mapping);
    pay_for_frees(context);
}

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
                                uint64_t first, uint64_t end)
{
    struct kernel *kernel = kernel_of(context);
    struct list parts;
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

        unmap_page_range(&tlb, part->range.start, part->range.end, part->vm_flags,
                         (struct zap_details){.only = mapping});
        tlb_finish_mmu(&tlb);
        mmdrop(context, part->mm);
        slab_put(&kernel->part_slab, part);
    }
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

/* Those that no fault has needed yet count as cached. Returns whether there were any. */
static bool evict_unread_pages(struct kernel *kernel, struct address_space *mapping, uint64_t first,
                               uint64_t end)
{
    /* Beyond so many, their slots would take more memory than the run's mappings do. */
    enum { MOST_PAGES = 1 << 20 };
    bool found = false;

    for (uint64_t index = first; index < MIN(end, first + MOST_PAGES); index++) {
        struct cache_slot *slot = mapping_slot(kernel, mapping, index);

        found |= !slot->evicted;
        slot->evicted |= !slot->folio;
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

void sys_truncate(struct context *context, struct address_space *mapping, uint64_t first,
                  uint64_t end)
{
    struct folio *folio;
    bool found = false;
    stamp_t began = mmu_divide_translations(context);
    IN_FUNCTION(context, TRUNCATE);

    mapping->references++;
    work(context, COST_SYSCALL);
    inode_lock(context, mapping);
    unmap_mapping_range(context, mapping, first, end);
    if (mapping->kind == MAPPING_FILE)
        found = evict_unread_pages(kernel_of(context), mapping, first, end);
    for (uint64_t index = first; (folio = lock_next_page(context, mapping, &index, end)); index++) {
        /* It may have been mapped again before it was locked, and device pages do not show that. */
        if (mapping->kind == MAPPING_DEVICE)
            unmap_mapping_range(context, mapping, index, index + 1);
        else if (folio->mapcount)
            try_to_unmap(context, folio, CAUSE_TRUNCATE);
        filemap_remove_folio(kernel_of(context), folio);
        folio->flags &= ~PG_DIRTY;
        folio_unlock_put(context, folio);
        found = true;
    }
    release_folio_batch(context, found);
    note_truncated(context, mapping, first, end, began);
    inode_unlock(context, mapping);
    mapping_put(context, mapping);
    pay_for_frees(context);
}
