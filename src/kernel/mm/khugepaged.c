/* Who asks for a collapse: the kernel's thread at its own pace, and MADV_COLLAPSE. */
#include "kernel/mm/collapse.h"
#include "kernel/mm/fault.h"
#include "kernel/mm/filemap.h"
#include "kernel/sched/sched.h"
#include "kernel/tlb/mmu_context.h"

static bool may_go_on(const struct collapse_control *cc)
{
    return cc->progress < consult(cc->context->machine, P_KHUGEPAGED_PAGES) &&
           !current(cc->context)->must_stop;
}

/* Returns false if the scan must leave its loop over the VMAs, with or without mmap_lock. */
static bool khugepaged_scan_vma(struct collapse_control *cc, const struct vma *vma)
{
    struct kernel *kernel = kernel_of(cc->context);
    const struct geometry *geometry = &kernel->geometry;
    vpn_t *page = &kernel->khugepaged.page, end = pmd_start(geometry, vma->end);

    work(cc->context, COST_ACCESS);
    if (!collapse_possible_orders(cc, vma)) {
        cc->progress++;
        return true;
    }
    for (*page = MAX(*page, pmd_round_up(geometry, vma->start)); *page < end;) {
        int64_t before = cc->progress;
        enum scan_result result = collapse_scan_pmd(cc, vma, *page);

        *page += geometry->pmd_pages;
        if (!behaves(kernel, KHUGEPAGED_COUNTS_PTES))
            cc->progress = before + (int64_t)geometry->pmd_pages;
        if (result == SCAN_ALLOC_FAIL)
            cc->progress = setting(kernel->machine, P_KHUGEPAGED_PAGES);
        if (cc->lock_dropped || !may_go_on(cc))
            return false;
    }
    return true;
}

/* Returns whether it is done with the address space. A busy one is passed over. */
static bool collapse_scan_mm_slot(struct collapse_control *cc)
{
    struct mm *mm = cc->mm;
    bool is_done = true;

    if (!down_read_trylock(cc->context, &mm->mmap_lock))
        return true;
    cc->progress++;
    cc->lock_dropped = false;
    for (const struct vma *vma = find_vma(mm, kernel_of(cc->context)->khugepaged.page);
         is_done && vma && mm->users; vma = is_done ? vma_next(vma) : NULL)
        is_done = khugepaged_scan_vma(cc, vma);
    if (!cc->lock_dropped)
        up_read(cc->context, &mm->mmap_lock);
    return is_done;
}

/* The list is in the order of their numbers. One without users may be half destroyed. */
static struct mm *next_mm(struct kernel *kernel)
{
    for (struct list *node = kernel->khugepaged.passed->next; node != &kernel->mms;
         node = node->next) {
        struct mm *mm = container_of(node, struct mm, link);

        if (mm->space >= kernel->khugepaged.space && mm->users)
            return mm;
    }
    return NULL;
}

/* A scan starts over at the first address space only once. */
static void khugepaged_do_scan(struct context *context)
{
    struct kernel *kernel = kernel_of(context);
    struct collapse_control cc = {context, .is_khugepaged = true};
    bool may_start_over = kernel->khugepaged.space;
    IN_FUNCTION(context, KHUGEPAGED);

    lru_add_drain_all(context);
    while (may_go_on(&cc)) {
        cc.mm = next_mm(kernel);
        if (!cc.mm) {
            kernel->khugepaged.space = 0;
            kernel->khugepaged.passed = &kernel->mms;
            if (!may_start_over)
                return;
            may_start_over = false;
            continue;
        }
        if (cc.mm->space != kernel->khugepaged.space)
            kernel->khugepaged.page = 0;
        kernel->khugepaged.space = cc.mm->space;
        kernel->khugepaged.passed = cc.mm->link.prev;
        mmgrab(cc.mm);
        if (collapse_scan_mm_slot(&cc)) {
            kernel->khugepaged.space++;
            kernel->khugepaged.page = 0;
        }
        mmdrop(context, cc.mm);
        cond_resched(context);
    }
}

static void khugepaged(struct context *context)
{
    struct kernel *kernel = kernel_of(context);

    for (;;) {
        kernel->khugepaged.is_scanning = true;
        khugepaged_do_scan(context);
        kernel->khugepaged.is_scanning = false;

        ps_t next = now(context) + setting(context->machine, P_KHUGEPAGED_SLEEP);

        sleep_on(context, current(context)->must_stop || next > TIME_LIMIT ? NEVER : next, NULL);
    }
}

/* A real one may be anywhere in its pause when a program starts. Here it has just begun it. */
void khugepaged_start(struct kernel *kernel)
{
    struct machine *machine = kernel->machine;

    if (setting(machine, P_KHUGEPAGED) &&
        (setting(machine, P_THP) != THP_NEVER || setting(machine, P_MTHP)))
        kthread_run_at(kernel, &kernel->khugepaged.task, khugepaged,
                       consult(machine, P_KHUGEPAGED_SLEEP));
}

void khugepaged_stop(struct kernel *kernel)
{
    struct task *task = kernel->khugepaged.task;

    if (!task)
        return;
    task->must_stop = true;
    if (!kernel->khugepaged.is_scanning && task->state == TASK_SLEEPING && !task->on_cpu)
        engine_cancel(&kernel->machine->engine, &task->context.actor);
}

/* The caller holds mmap_lock to read, and holds it again afterwards. */
static const char *madvise_collapse(struct collapse_control *cc, struct page_range range)
{
    static const char *const refusals[] = {
        [SCAN_NO_PTE_TABLE] = "a huge page's worth of the range has no page table",
        [SCAN_PAGE_RO] = "no page of a huge page's worth is writable",
        [SCAN_PAGE_BUSY] = "a page is locked or held",
        [SCAN_VMA_CHECK] = ("a collapse needs a private anonymous mapping of a huge page or more, "
                            "with a written page and without nohugepage"),
        [SCAN_ALLOC_FAIL] = "there is no memory for a huge page",
    };
    const struct geometry *geometry = &cc->context->machine->geometry;
    const struct vma *vma = vma_lookup(cc->mm, range.start);
    const char *refusal = NULL;

    if (!collapse_possible_orders(cc, vma))
        return refusals[SCAN_VMA_CHECK];

    vpn_t page = pmd_round_up(geometry, range.start);

    if (page + geometry->pmd_pages <= range.end)
        lru_add_drain_all(cc->context);
    for (; page + geometry->pmd_pages <= range.end && !current(cc->context)->must_stop;
         page += geometry->pmd_pages) {
        vma = vma_lookup(cc->mm, page);
        if (!vma || vma->end < page + geometry->pmd_pages || !collapse_possible_orders(cc, vma))
            return refusals[SCAN_VMA_CHECK];

        enum scan_result result = collapse_scan_pmd(cc, vma, page);

        if (cc->lock_dropped)
            down_read(cc->context, &cc->mm->mmap_lock);
        refusal = refusals[result] ? refusals[result] : refusal;
        if (result >= SCAN_VMA_CHECK)
            break;
    }
    return refusal;
}

const char *sys_madvise_collapse(struct context *context, struct page_range range)
{
    struct mm *mm = current(context)->mm;
    struct collapse_control cc = {context, mm};
    const char *refusal = NULL;
    IN_SYSCALL(context, MADVISE, MADVISE);

    down_read(context, &mm->mmap_lock);
    work(context, COST_VMA_VISIT);
    for (vpn_t page = range.start; !refusal && page < range.end;) {
        const struct vma *vma = find_vma(mm, page);

        if (!vma || vma->start >= range.end)
            break;
        if (vma->mapping && vma->mapping->kind == MAPPING_SHMEM)
            machine_fail(context->machine, ERROR_INPUT,
                         "a collapse of shared memory is not modelled; map the region private");

        struct page_range part = {MAX(page, vma->start), MIN(range.end, vma->end)};

        refusal = madvise_collapse(&cc, part);
        page = part.end;
    }
    if (!refusal && !range_is_mapped(mm, range.start, range.end))
        refusal = NOT_MAPPED;
    up_read(context, &mm->mmap_lock);
    return refusal;
}
