/* get_user_pages_fast(), after mm/gup.c. The pages are let go at once, as a futex does it. */
#include "kernel/mm/fault.h"
#include "kernel/tlb/lockless.h"

static bool pte_access_permitted(pte_t pte, bool write)
{
    return pte & PTE_VALID && !(pte & PTE_SPECIAL) && (!write || pte & PTE_WRITE);
}

/* Takes the pages from `page` on that entries of the walk's table map, and returns how many. */
static vpn_t gup_fast_leaves(struct context *context, vpn_t page, vpn_t end, bool write)
{
    const struct kernel *kernel = kernel_of(context);
    const struct lockless_walk *walk = &this_rq(context)->walk;
    vpn_t taken = 0, folios = 0;

    while (page + taken < end) {
        pte_t pte = entry_at(&kernel->geometry, walk->table, walk->level, page + taken)->pte;

        if (!pte_access_permitted(pte, write) || (walk->level > LEVEL_PTE && !(pte & PTE_USED)))
            break;
        pte_folio(kernel, pte)->flags |= PG_REFERENCED;
        taken += pte & PTE_HUGE ? end - page : 1;
        folios++;
    }
    work_many(context, COST_FOLIO_SHARE, folios);
    /* Linux reads each entry again once it has the reference. */
    return lockless_walk_may_read(context) ? taken : 0;
}

/* The same from the root, for pages under one PMD entry. Each load lets other CPUs in. */
static vpn_t gup_fast_pmd_range(struct context *context, vpn_t page, vpn_t end, bool write)
{
    const struct geometry *geometry = &context->machine->geometry;
    struct page_table *table = current(context)->mm->root.pgd;

    for (enum table_level level = LEVEL_PGD;; level--) {
        lockless_walk_enter(context, table, level, page);
        work(context, COST_ACCESS);
        if (!lockless_walk_may_read(context))
            return 0;
        if (level == LEVEL_PTE || !(table = entry_table(*entry_at(geometry, table, level, page))))
            return gup_fast_leaves(context, page, end, write);
    }
}

/* Returns the page at which it gave up, or the range's end. */
static vpn_t gup_fast(struct context *context, struct page_range range, bool write)
{
    vpn_t page = range.start;

    lockless_walk_begin(context);
    for (vpn_t next = page; page == next && page < range.end;) {
        next = pmd_addr_end(&context->machine->geometry, page, range.end);
        page += gup_fast_pmd_range(context, page, next, write);
    }
    lockless_walk_end(context);
    return page;
}

static const char *get_user_pages(struct context *context, struct page_range range, bool write)
{
    struct mm *mm = current(context)->mm;
    const char *refusal = NULL;

    down_read(context, &mm->mmap_lock);
    work(context, COST_VMA_VISIT);
    for (vpn_t page = range.start; !refusal && page < range.end && !current(context)->must_stop;
         page++) {
        struct vma *vma = vma_lookup(mm, page);

        check_room_for_pages(context->machine, 0);
        if (!vma || !(vma->flags & (write ? VM_WRITE : VM_READ)) || vma->flags & VM_PFNMAP ||
            !faultin_page(context, vma, page, write))
            refusal = "a page is unmapped, protected, a device's or past the end of its file";
        count_many(context, N_GUP_SLOW, !refusal);
        work(context, COST_FOLIO_SHARE);
    }
    up_read(context, &mm->mmap_lock);
    return refusal;
}

const char *sys_get_user_pages_fast(struct context *context, struct page_range range, bool write)
{
    IN_FUNCTION(context, GUP);

    work(context, COST_SYSCALL);
    if (behaves(kernel_of(context), HAS_GUP_FAST))
        range.start = gup_fast(context, range, write);

    const char *refusal = range.start < range.end ? get_user_pages(context, range, write) : NULL;

    pay_for_frees(context);
    return refusal;
}
