/* madvise and process_madvise, after mm/madvise.c. */
#include "hw/mmu.h"
#include "kernel/mm/huge_memory.h"
#include "kernel/mm/hugetlb.h"
#include "kernel/mm/pagewalk.h"
#include "kernel/mm/rmap.h"
#include "kernel/mm/swap.h"
#include "kernel/mm/vmscan.h"
#include "kernel/mm/zap.h"
#include "kernel/syscall_entry.h"

static const enum flush_cause causes[] = {[ADVISE_DONTNEED] = CAUSE_DONTNEED,
                                          [ADVISE_FREE] = CAUSE_LAZYFREE,
                                          [ADVISE_PAGEOUT] = CAUSE_AGING,
                                          [ADVISE_COLD] = CAUSE_AGING,
                                          [ADVISE_DONTNEED_LOCKED] = CAUSE_DONTNEED};

struct madvise_walk {
    struct mm_walk walk;
    struct folio_queue isolated;
    int64_t folios;   /* that it has acted on in this table */
    bool passed_over; /* a folio was left as it was */
};

static struct madvise_walk *madvise_of(struct mm_walk *walk)
{
    return container_of(walk, struct madvise_walk, walk);
}

/* Advice is for whole folios of this process alone. One that the range cuts is split first. */
static bool takes_advice(struct mm_walk *walk)
{
    struct folio *folio = walk->folio;

    if (!folio)
        return false;

    bool shared = *walk->ref.pte & PTE_HUGE
                      ? folio->mapcount > 1
                      : folio_maybe_mapped_shared(kernel_of(walk->context), folio);

    if (shared || (!walk->covers_folio && !mm_walk_split_folio(walk)))
        madvise_of(walk)->passed_over = true;
    return !shared && walk->covers_folio;
}

/* Clears accessed or dirty bits, and notes the flush that this needs. */
static void clear_bits(struct mm_walk *walk, pte_t bits)
{
    const struct kernel *kernel = kernel_of(walk->context);
    pte_t found = clear_young_dirty_ptes(kernel, walk->ref, walk->entries, bits);
    bool huge = *walk->ref.pte & PTE_HUGE;

    /* A store through an entry that is still dirty would go unnoticed. */
    walk->tlb->urgent |= (found & PTE_DIRTY) != 0;
    if (found)
        tlb_flush_range(walk->tlb, huge ? LEVEL_PMD : LEVEL_PTE, walk->ref.page,
                        huge ? kernel->geometry.pmd_pages : walk->entries,
                        run_change(walk->ref, walk->entries, found));
}

static void note_cold(struct folio *folio)
{
    folio->flags = (folio->flags & ~PG_REFERENCED) | (folio->flags & PG_ACTIVE ? PG_WORKINGSET : 0);
}

static void isolate_for_pageout(struct mm_walk *walk)
{
    struct madvise_walk *madvise = madvise_of(walk);

    if (!takes_advice(walk) || !folio_isolate_lru(walk->folio, &madvise->isolated))
        return;
    note_cold(walk->folio);
    walk->folio->flags &= ~PG_ACTIVE;
    madvise->folios++;
    if (consult(walk->context->machine, P_PAGEOUT_AGES))
        clear_bits(walk, PTE_YOUNG);
}

static void reclaim_isolated(struct mm_walk *walk)
{
    struct madvise_walk *madvise = madvise_of(walk);

    if (!madvise->folios)
        return;
    work_on_lru(walk->context, local_lruvec(walk->context), madvise->folios);
    madvise->folios = 0;
    reclaim_pages(walk->context, &madvise->isolated);
}

static void deactivate(struct mm_walk *walk)
{
    if (!takes_advice(walk) || !(walk->folio->flags & PG_LRU))
        return;
    note_cold(walk->folio);
    clear_bits(walk, PTE_YOUNG);
    folio_deactivate(walk->context, walk->folio);
    madvise_of(walk)->folios++;
}

/* MADV_FREE need not change such a folio's own flags, so Linux does not ask if it is shared. */
static bool is_whole_and_clean(const struct mm_walk *walk)
{
    return walk->covers_folio && !(*walk->ref.pte & PTE_HUGE) &&
           !(walk->folio->flags & (PG_DIRTY | PG_SWAPCACHE));
}

static void mark_lazyfree(struct mm_walk *walk)
{
    struct context *context = walk->context;
    struct folio *folio = walk->folio;

    if (*walk->ref.pte & PTE_SWAP) {
        free_swap_and_cache(context, pte_pfn(*walk->ref.pte));
        *walk->ref.pte = 0;
    }
    if (!is_whole_and_clean(walk) && !takes_advice(walk))
        return;
    if (folio->flags & PG_LOCKED ||
        (folio->flags & PG_SWAPCACHE && !folio_free_swap(context, folio))) {
        madvise_of(walk)->passed_over = true;
        return;
    }
    folio->flags = (folio->flags & ~PG_DIRTY) | PG_GIVEN_UP;
    if (*walk->ref.pte & PTE_HUGE)
        madvise_free_huge_pmd(walk->tlb, walk->ref);
    else
        clear_bits(walk, PTE_YOUNG | PTE_DIRTY);
    folio_mark_lazyfree(context, folio);
    madvise_of(walk)->folios++;
}

static void pay_for_deactivation(struct mm_walk *walk)
{
    int64_t folios = madvise_of(walk)->folios;

    spend_many(walk->context, COST_PAGE_LAZYFREE, (uint64_t)folios);
    work_many(walk->context, COST_PTE_PROTECT, (uint64_t)folios);
    work_on_lru_in_batches(walk->context, folios);
    madvise_of(walk)->folios = 0;
}

static const char *madvise_vma(struct mmu_gather *tlb, struct vma *vma, struct page_range part,
                               enum advice advice, bool *passed_over)
{
    static const struct mm_walk_ops walks[] = {
        [ADVISE_FREE] = {mark_lazyfree, pay_for_deactivation},
        [ADVISE_PAGEOUT] = {isolate_for_pageout, reclaim_isolated},
        [ADVISE_COLD] = {deactivate, pay_for_deactivation},
    };

    if (vma->flags & VM_PFNMAP)
        return "device memory takes no advice";
    if (unlikely(vma->flags & VM_HUGETLB)) {
        const struct geometry *geometry = &tlb->context->machine->geometry;

        if (causes[advice] != CAUSE_DONTNEED)
            return "hugetlb pages are never reclaimed";
        if (part.start != pmd_start(geometry, part.start))
            return CUTS_HUGETLB_PAGE;
        /* A huge page that the range covers in part stays, and with it the program's access. */
        *passed_over |= part.end != pmd_start(geometry, part.end);
        part.end = pmd_start(geometry, part.end);
    }
    if (advice == ADVISE_FREE && vma->mapping)
        return "MADV_FREE is for private anonymous memory";
    if (vma->flags & VM_LOCKED && advice != ADVISE_DONTNEED_LOCKED)
        return "the pages are locked";
    if (causes[advice] == CAUSE_DONTNEED) {
        lru_add_drain_before_zap(tlb->context);
        unmap_single_vma(tlb, vma, part);
        return NULL;
    }

    struct madvise_walk madvise = {{tlb->context, tlb->mm, &walks[advice], tlb}};

    lru_add_drain(tlb->context);
    folio_queue_init(&madvise.isolated);
    walk_page_range(&madvise.walk, part.start, part.end);
    *passed_over |= madvise.passed_over;
    tlb_end_vma(tlb, vma->flags);
    return NULL;
}

struct madvise_behavior {
    struct context *context;
    struct mm *mm;
    struct mmu_gather *tlb; /* for the whole call; or NULL, and each VMA gets one of its own */
    bool holds_mmap_lock, passed_over;
};

static const char *madvise_vma_behavior(struct madvise_behavior *call, struct vma *vma,
                                        const struct advised_range *advised)
{
    struct page_range part = {MAX(advised->range.start, vma->start),
                              MIN(advised->range.end, vma->end)};

    if (call->tlb)
        return madvise_vma(call->tlb, vma, part, advised->advice, &call->passed_over);

    struct mmu_gather tlb = tlb_gather_mmu(call->context, call->mm, causes[advised->advice]);
    const char *refusal = madvise_vma(&tlb, vma, part, advised->advice, &call->passed_over);

    tlb_finish_mmu(&tlb);
    return refusal;
}

static bool may_take_vma_lock(const struct madvise_behavior *call, enum advice advice)
{
    return causes[advice] != CAUSE_AGING && consult(call->context->machine, P_MADVISE_VMA_LOCK);
}

/* The locked VMA that holds the whole range, or NULL. */
static struct vma *try_vma_read_lock(const struct madvise_behavior *call, struct page_range range)
{
    struct vma *vma = lock_vma_under_rcu(call->context, call->mm, range.start);

    if (vma && range.end > vma->end) {
        vma_end_read(call->context, vma);
        return NULL;
    }
    return vma;
}

/* Once a call has mmap_lock, it keeps that for the ranges that follow. */
static void madvise_lock(struct madvise_behavior *call)
{
    if (!call->holds_mmap_lock)
        down_read(call->context, &call->mm->mmap_lock);
    call->holds_mmap_lock = true;
}

static const char *madvise_walk_vmas(struct madvise_behavior *call,
                                     const struct advised_range *advised)
{
    struct page_range range = advised->range;
    struct vma *locked = !call->holds_mmap_lock && may_take_vma_lock(call, advised->advice)
                             ? try_vma_read_lock(call, range)
                             : NULL;
    const char *refusal;

    if (locked) {
        refusal = madvise_vma_behavior(call, locked, advised);
        vma_end_read(call->context, locked);
        return refusal;
    }
    madvise_lock(call);
    for_each_vma_in(vma, call->mm, range.start, range.end)
        if ((refusal = madvise_vma_behavior(call, vma, advised)))
            return refusal;
    return range_is_mapped(call->mm, range.start, range.end) ? NULL : NOT_MAPPED;
}

/* After MADV_FREE a store must dirty its page anew, unless the page was passed over. */
static unsigned access_left(const struct madvise_behavior *call, enum advice advice)
{
    if (call->passed_over)
        return VM_ACCESS_FLAGS;
    return causes[advice] == CAUSE_DONTNEED ? VM_NONE
           : advice == ADVISE_FREE          ? VM_READ
                                            : VM_ACCESS_FLAGS;
}

/* The call's gather opens before a VMA's lock is tried, and closes after that is dropped. */
static const char *do_madvise(struct context *context, const struct advised_range *ranges,
                              size_t count, bool one_gather)
{
    struct madvise_behavior call = {context, current(context)->mm};
    struct mmu_gather tlb;
    const char *refusal = NULL;
    /* Faults go on meanwhile, so the call answers only for what was cached before it began. */
    stamp_t began = mmu_divide_translations(context);

    if (!may_take_vma_lock(&call, ranges->advice))
        madvise_lock(&call);
    if (one_gather) {
        tlb = tlb_gather_mmu(context, call.mm, causes[ranges->advice]);
        call.tlb = &tlb;
    }
    for (size_t i = 0; i < count && !refusal; i++)
        refusal = madvise_walk_vmas(&call, &ranges[i]);
    if (one_gather)
        tlb_finish_mmu(&tlb);
    if (call.holds_mmap_lock)
        up_read(context, &call.mm->mmap_lock);
    for (size_t i = 0; i < count; i++)
        note_revoked(context, call.mm, ranges[i].range,
                     refusal ? VM_ACCESS_FLAGS : access_left(&call, ranges[i].advice), began);
    return refusal;
}

static const char *vector_madvise(struct context *context, const struct advised_range *ranges,
                                  size_t count)
{
    const char *refusal = NULL;

    if (count > 1 && consult(context->machine, P_BATCHED_MADVISE))
        refusal = do_madvise(context, ranges, count, true);
    else
        for (size_t i = 0; i < count && !refusal; i++)
            refusal = do_madvise(context, &ranges[i], 1,
                                 causes[ranges[i].advice] != CAUSE_AGING &&
                                     behaves(kernel_of(context), MADVISE_HAS_ONE_GATHER));
    return refusal;
}

const char *sys_madvise(struct context *context, struct advised_range range)
{
    IN_SYSCALL(context, MADVISE, MADVISE);

    return vector_madvise(context, &range, 1);
}

const char *sys_process_madvise(struct context *context, const struct advised_range *ranges,
                                size_t count)
{
    struct mm *mm = current(context)->mm;
    IN_SYSCALL(context, MADVISE, MADVISE);

    work(context, COST_PROCESS_MADVISE);
    /* It holds even its caller's address space, so on POWER a lone thread is not alone. */
    mm->users++;

    const char *refusal = vector_madvise(context, ranges, count);

    mm->users--;
    return refusal;
}

const char *sys_madvise_flags(struct context *context, struct page_range range, unsigned set,
                              unsigned cleared)
{
    struct mm *mm = current(context)->mm;
    const char *refusal = NULL;
    IN_SYSCALL(context, MADVISE, MADVISE);

    down_write(context, &mm->mmap_lock);
    if (cuts_hugetlb_page(kernel_of(context), mm, range))
        refusal = CUTS_HUGETLB_PAGE;
    for_each_vma_in(vma, mm, range.start, refusal ? 0 : range.end) {
        if (set & VM_WIPEONFORK && (vma->mapping || vma->flags & VM_HUGETLB)) {
            refusal = "MADV_WIPEONFORK is for private anonymous memory";
            break;
        }
        work(context, COST_VMA_VISIT);
        vma = vma_modify_flags(context, vma, range.start, range.end, (vma->flags & ~cleared) | set);
    }
    if (!refusal && !range_is_mapped(mm, range.start, range.end))
        refusal = NOT_MAPPED;
    mmap_write_unlock(context, mm);
    return refusal;
}
