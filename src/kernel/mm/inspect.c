/* Calls that change nothing, and matter for the locks that they hold: mincore and /proc/PID/maps.
 */
#include "kernel/mm/pagewalk.h"
#include "kernel/syscall_entry.h"

static void note_resident(struct mm_walk *walk)
{
}

/* The answer has a byte for each page, and mmap_lock is taken for each page of that. */
const char *sys_mincore(struct context *context, struct page_range range)
{
    static const struct mm_walk_ops ops = {note_resident};
    struct mm *mm = current(context)->mm;
    vpn_t most = (vpn_t)1 << context->machine->geometry.page_shift;
    const struct vma *vma;
    IN_FUNCTION(context, MINCORE);

    work(context, COST_SYSCALL);
    do {
        down_read(context, &mm->mmap_lock);
        if ((vma = vma_lookup(mm, range.start))) {
            vpn_t end = MIN(MIN(range.end, vma->end), range.start + most);

            walk_page_range(&(struct mm_walk){context, mm, &ops}, range.start, end);
            range.start = end;
        }
        up_read(context, &mm->mmap_lock);
    } while (vma && range.start < range.end && !current(context)->must_stop);
    return vma ? NULL : NOT_MAPPED;
}

/* Prints the first VMA that ends after `*page`, and steps over it. False if there is none. */
static bool show_map(struct context *context, struct mm *mm, vpn_t *page)
{
    const struct vma *vma = find_vma(mm, *page);

    if (!vma)
        return false;
    *page = vma->end;
    work(context, COST_VMA_SHOW);
    return true;
}

/* mmap_lock serves only to wait for the writer of a VMA. */
static bool show_map_under_vma_lock(struct context *context, struct mm *mm, vpn_t *page)
{
    const struct vma *next = find_vma(mm, *page);
    struct vma *locked = next ? lock_vma_under_rcu(context, mm, next->start) : NULL;

    if (next && !locked) {
        down_read(context, &mm->mmap_lock);
        up_read(context, &mm->mmap_lock);
    } else if (locked) {
        show_map(context, mm, page);
        vma_end_read(context, locked);
    }
    return next;
}

/* Each read gives a page of text. */
void sys_read_maps(struct context *context)
{
    enum { LINE_BYTES = 50 };
    struct mm *mm = current(context)->mm;
    bool locks_vmas = behaves(kernel_of(context), MAPS_VMA_LOCK), has_more = true;
    IN_FUNCTION(context, SHOW_MAP);

    for (vpn_t page = 0; has_more;) {
        work(context, COST_SYSCALL);
        if (!locks_vmas)
            down_read(context, &mm->mmap_lock);
        for (int lines = (1 << context->machine->geometry.page_shift) / LINE_BYTES;
             has_more && lines; lines--)
            has_more = (locks_vmas ? show_map_under_vma_lock : show_map)(context, mm, &page);
        if (!locks_vmas)
            up_read(context, &mm->mmap_lock);
    }
}
