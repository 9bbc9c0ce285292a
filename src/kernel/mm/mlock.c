/*
 * mlock, after mm/mlock.c and mm/gup.c. Unlike in Linux, a locked page goes to the unevictable list
 * only when reclaim comes to unmap it.
 */
#include "kernel/mm/fault.h"
#include "kernel/mm/hugetlb.h"
#include "kernel/mm/pagewalk.h"
#include "kernel/syscall_entry.h"

static bool populate_vma_page_range(struct context *context, struct vma *vma,
                                    struct page_range range)
{
    bool write = (vma->flags & (VM_WRITE | VM_SHARED)) == VM_WRITE, exists = true;

    for (vpn_t page = range.start; exists && page < range.end && !current(context)->must_stop;
         page++) {
        check_room_for_pages(context->machine, 0);
        work(context, COST_PTE_SCAN);
        exists = faultin_page(context, vma, page, write);
    }
    lru_add_drain(context);
    return exists;
}

bool mm_populate(struct context *context, struct page_range range)
{
    struct mm *mm = current(context)->mm;
    bool is_accessible = true;

    down_read(context, &mm->mmap_lock);
    for_each_vma_in(vma, mm, range.start, range.end) {
        if ((vma->flags & VM_LOCKED_MASK) != VM_LOCKED)
            continue;
        is_accessible = vma->flags & VM_READ &&
                        populate_vma_page_range(context, vma,
                                                (struct page_range){MAX(range.start, vma->start),
                                                                    MIN(range.end, vma->end)});
        if (!is_accessible)
            break;
    }
    up_read(context, &mm->mmap_lock);
    return is_accessible;
}

static void munlock_folio(struct mm_walk *walk)
{
    if (walk->folio && walk->folio->flags & PG_UNEVICTABLE)
        lru_rescue(kernel_of(walk->context), walk->folio);
}

const char *sys_mlock(struct context *context, struct page_range range, unsigned flags)
{
    static const struct mm_walk_ops munlock_ops = {munlock_folio};
    struct mm *mm = current(context)->mm;
    vpn_t page = range.start;
    IN_FUNCTION(context, MLOCK);

    work(context, COST_SYSCALL);
    kernel_of(context)->has_mlocked = true;
    down_write(context, &mm->mmap_lock);
    refuse_hugetlb(context, mm, range, flags ? "mlock" : "munlock");
    for (struct vma *vma; page < range.end && (vma = vma_lookup(mm, page));) {
        vpn_t end = MIN(vma->end, range.end);

        work(context, COST_VMA_VISIT);
        if ((vma->flags ^ flags) & VM_LOCKED)
            lru_add_drain(context);
        if (!(vma->flags & VM_PFNMAP))
            vma_modify_flags(context, vma, page, end, (vma->flags & ~VM_LOCKED_MASK) | flags);
        if (!flags)
            walk_page_range(&(struct mm_walk){context, mm, &munlock_ops}, page, end);
        page = end;
    }
    mmap_write_unlock(context, mm);

    const char *refusal = page < range.end ? NOT_MAPPED : NULL;

    if (!refusal && flags == VM_LOCKED && !mm_populate(context, range))
        refusal = "pages that are protected with none, or lie past the end of their file, cannot "
                  "be brought in";
    pay_for_frees(context);
    return refusal;
}
