/* madvise and process_madvise, after mm/madvise.c. All of it runs under the read lock. */
#include "kernel/mm/folio_walk.h"
#include "kernel/mm/swap.h"
#include "kernel/mm/vmscan.h"
#include "kernel/mm/zap.h"
#include "kernel/syscall_entry.h"

static const enum flush_cause causes[] = {[ADVISE_DONTNEED] = CAUSE_DONTNEED,
                                          [ADVISE_FREE] = CAUSE_LAZYFREE,
                                          [ADVISE_PAGEOUT] = CAUSE_AGING};

static void isolate_for_pageout(struct folio_walk *walk, struct page *folio, vpn_t page,
                                pte_t *first, vpn_t entries)
{
    struct context *context = walk->tlb->context;

    if (!(folio->flags & PG_LRU))
        return;
    folio->flags &= ~PG_REFERENCED;
    walk->isolated_count += folio_isolate_lru(kernel_of(context), folio, &walk->isolated);
    if (consult(context->machine, P_PAGEOUT_AGES))
        folio_walk_clear(walk, page, first, entries, PTE_YOUNG);
}

static void reclaim_isolated(struct folio_walk *walk)
{
    struct context *context = walk->tlb->context;

    if (!walk->isolated_count)
        return;
    work_on_lru(context, context->cpu->socket, walk->isolated_count, walk->isolated_count);
    walk->isolated_count = 0;
    shrink_folio_list(context, &walk->isolated, true);
}

static void mark_lazyfree(struct folio_walk *walk, struct page *folio, vpn_t page, pte_t *first,
                          vpn_t entries)
{
    struct context *context = walk->tlb->context;
    struct kernel *kernel = kernel_of(context);

    if (folio->flags & PG_LOCKED ||
        (folio->flags & PG_SWAPCACHE && !folio_free_swap(context, folio)))
        return;
    folio->flags = (folio->flags & ~(PG_DIRTY | PG_REFERENCED)) | PG_LAZYFREE;
    folio_walk_clear(walk, page, first, entries, PTE_YOUNG | PTE_DIRTY);
    if (folio->flags & PG_LRU) {
        lru_unlink(kernel, folio);
        lru_link(kernel, folio, LRU_INACTIVE);
    }
    walk->isolated_count++;
}

static void pay_for_lazyfree(struct folio_walk *walk)
{
    struct context *context = walk->tlb->context;

    work_many(context, COST_PTE_PROTECT, (uint64_t)walk->isolated_count);
    work_on_lru(context, context->cpu->socket, walk->isolated_count,
                kernel_of(context)->version.folio_batch_size);
    walk->isolated_count = 0;
}

static const char *madvise_vma(struct mmu_gather *tlb, const struct vma *vma,
                               struct page_range part, enum advice advice)
{
    struct folio_walk walk = {tlb, .visit = isolate_for_pageout, .table_done = reclaim_isolated};

    if (vma->flags & VM_PFNMAP)
        return "device memory takes no advice";
    if (advice == ADVISE_FREE && vma->mapping)
        return "MADV_FREE is for private anonymous memory";
    lru_add_drain(tlb->context);
    if (advice == ADVISE_DONTNEED) {
        unmap_page_range(tlb, part.start, part.end, vma->flags, NULL);
        return NULL;
    }
    if (advice == ADVISE_FREE)
        walk = (struct folio_walk){tlb, .drops_swapped = true, .visit = mark_lazyfree,
                                   .table_done = pay_for_lazyfree};
    folio_queue_init(&walk.isolated);
    walk_folios(&walk, part.start, part.end);
    tlb_end_vma(tlb, vma->flags);
    return NULL;
}

/* Each VMA gets a gather of its own, unless there is one for the whole call. */
static const char *madvise_range(struct context *context, struct mm *mm,
                                 const struct advised_range *advised, struct mmu_gather *whole_call)
{
    struct page_range range = advised->range;

    for_each_vma_in(vma, mm, range.start, range.end) {
        struct page_range part = {MAX(range.start, vma->start), MIN(range.end, vma->end)};
        const char *refusal;

        if (whole_call) {
            refusal = madvise_vma(whole_call, vma, part, advised->advice);
        } else {
            struct mmu_gather tlb = tlb_gather_mmu(context, mm, causes[advised->advice]);

            refusal = madvise_vma(&tlb, vma, part, advised->advice);
            tlb_finish_mmu(&tlb);
        }
        if (refusal)
            return refusal;
    }
    return range_is_mapped(mm, range.start, range.end) ? NULL : NOT_MAPPED;
}

static const char *madvise_in_one_gather(struct context *context, struct mm *mm,
                                         const struct advised_range *ranges, size_t count)
{
    const char *refusal = NULL;

    down_read(context, &mm->mmap_lock);

    struct mmu_gather tlb = tlb_gather_mmu(context, mm, causes[ranges->advice]);

    for (size_t i = 0; i < count && !refusal; i++)
        refusal = madvise_range(context, mm, &ranges[i], &tlb);
    tlb_finish_mmu(&tlb);
    up_read(context, &mm->mmap_lock);
    return refusal;
}

const char *sys_madvise(struct context *context, const struct advised_range *ranges, size_t count)
{
    struct mm *mm = current(context)->mm;
    const char *refusal = NULL;
    /* Faults go on meanwhile, so the call answers only for what was cached before it began. */
    stamp_t began = checker_divide(&context->machine->checker);
    IN_SYSCALL(context, MADVISE, MADVISE);

    if (count > 1 && consult(context->machine, P_BATCHED_MADVISE)) {
        refusal = madvise_in_one_gather(context, mm, ranges, count);
    } else {
        for (size_t i = 0; i < count && !refusal; i++) {
            down_read(context, &mm->mmap_lock);
            refusal = madvise_range(context, mm, &ranges[i], NULL);
            up_read(context, &mm->mmap_lock);
        }
    }
    for (size_t i = 0; i < count && !refusal; i++)
        if (ranges[i].advice == ADVISE_DONTNEED)
            note_revoked(context, mm, ranges[i].range, false, began);
    return refusal;
}
