/* When a thread scans for NUMA balancing, and which of its VMAs. */
#include "kernel/interference.h"
#include "kernel/mm/mprotect.h"
#include "kernel/mm/pgtable.h"
#include "kernel/sched/numa_balancing.h"
#include "kernel/sched/runqueue.h"

#define MOST_BYTES_A_SECOND (INT64_C(2560) << 20)

enum { PID_RESET_DELAYS = 4, VIRTUAL_PAGES_FOR_EACH = 8 };

static ps_t two_ticks(const struct machine *machine)
{
    return 2 * setting(machine, P_TICK);
}

static ps_t task_runtime(struct context *context)
{
    return current(context)->runtime + now(context) - this_rq(context)->slice_start;
}

void set_scan_period(struct context *context, ps_t period)
{
    struct numa_task *numa = &current(context)->numa;

    numa->scan_period = period;
    numa->due = numa->node_stamp + period;
    update_numa_work_at(this_rq(context));
}

void init_numa_balancing(struct context *creator, struct task *task)
{
    struct machine *machine = task->context.machine;
    ps_t delay = consult(machine, P_NUMA_SCAN_DELAY);
    bool is_thread = task->mm->users > 1;
    ps_t stamp = task->runtime + (is_thread ? two_ticks(machine) : 0);

    /* The first task has come by exec, and so has a new address space. */
    if (creator && !is_thread)
        task->mm->numa.next_scan = now(creator) + delay;
    task->numa = (struct numa_task){
        .due = stamp + delay,
        .node_stamp = stamp,
        .scan_period = delay,
        .has_stamp = is_thread,
        .scan_seq = task->mm->numa.scan_seq,
        .preferred_node =
            is_thread && current(creator)->mm ? current(creator)->numa.preferred_node : -1,
    };
}

/* Linux keeps a count. Here a run without NUMA balancing is spared that, and each pass counts. */
static int64_t count_resident_pages(const struct kernel *kernel, struct mm *mm)
{
    const struct geometry *geometry = &kernel->geometry;
    vpn_t end = USER_ADDRESS_LIMIT >> geometry->page_shift;
    int64_t pages = 0;

    for (vpn_t page = 0; (page = next_populated(kernel, mm, page, end)) < end;
         page += geometry->pmd_pages) {
        struct leaf leaf = find_leaf(geometry, &mm->root, page);

        for (vpn_t i = 0; i < geometry->pmd_pages; i++)
            pages += pte_maps_folio(leaf.pte[leaf.table ? i : 0]);
    }
    return pages;
}

int64_t task_nr_scan_windows(struct context *context)
{
    struct mm *mm = current(context)->mm;
    int64_t window =
        consult(context->machine, P_NUMA_SCAN_SIZE) >> context->machine->geometry.page_shift;

    if (!mm->numa.rss)
        mm->numa.rss = count_resident_pages(kernel_of(context), mm);
    return MAX((mm->numa.rss + window - 1) / window, 1);
}

ps_t task_scan_min(struct context *context)
{
    struct machine *machine = context->machine;
    ps_t floor = SECOND / MAX(MOST_BYTES_A_SECOND / setting(machine, P_NUMA_SCAN_SIZE), 1);

    return MAX(MAX(floor, MS),
               consult(machine, P_NUMA_SCAN_PERIOD_MIN) / task_nr_scan_windows(context));
}

/* One call of task_numa_work(). */
struct numa_scan {
    struct context *context;
    struct mm *mm;
    vpn_t start;
    int64_t pages, virtual_pages; /* that it may still cover: where it marks any, and in all */
    bool has_skipped, is_forced;  /* a VMA that the thread does not use */
};

/* A file that is only read is taken for a library, which every node's caches should hold. */
static bool vma_is_worth_scanning(const struct vma *vma)
{
    return vma->flags & VM_READ && !(vma->flags & (VM_PFNMAP | VM_HUGETLB)) &&
           (!vma->mapping || vma->flags & VM_WRITE);
}

static bool vma_is_accessed(const struct numa_scan *scan, const struct vma *vma)
{
    const struct numa_mm *numa = &scan->mm->numa;

    return numa->scan_seq - vma->numa.start_scan_seq < 2 ||
           (vma->numa.pids_active[0] | vma->numa.pids_active[1]) & numa_pid_bit(scan->context) ||
           numa->scan_offset > vma->start ||
           numa->scan_seq > vma->numa.prev_scan_seq + scan->mm->users;
}

static bool vma_is_due(struct numa_scan *scan, struct vma *vma)
{
    struct numa_mm *numa = &scan->mm->numa;
    struct numa_vma *state = &vma->numa;
    ps_t delay = setting(scan->context->machine, P_NUMA_SCAN_DELAY), time = now(scan->context);

    if (!state->next_scan)
        *state = (struct numa_vma){time + delay, time + (1 + PID_RESET_DELAYS) * delay,
                                   .start_scan_seq = numa->scan_seq,
                                   .prev_scan_seq = numa->scan_seq - 1};
    if (numa->scan_seq && time < state->next_scan)
        return false;
    if (numa->scan_seq && time > state->pids_reset) {
        state->pids_reset += PID_RESET_DELAYS * delay;
        state->pids_active[0] = state->pids_active[1];
        state->pids_active[1] = 0;
    }
    if (state->prev_scan_seq == numa->scan_seq) {
        numa->scan_offset = vma->end;
        return false;
    }
    if (scan->is_forced || vma_is_accessed(scan, vma))
        return true;
    scan->has_skipped = true;
    return false;
}

/* Returns whether the scan may go on to the next VMA. */
static bool scan_vma(struct numa_scan *scan, struct vma *vma)
{
    const struct geometry *geometry = &scan->context->machine->geometry;

    for (scan->start = MAX(scan->start, vma->start); scan->start < vma->end;) {
        struct page_range range = {
            scan->start, pmd_addr_end(geometry, scan->start + (vpn_t)scan->pages - 1, vma->end)};
        int64_t pages = (int64_t)(range.end - range.start);

        scan->pages -= change_prot_numa(scan->context, vma, range) ? pages : 0;
        scan->virtual_pages -= pages;
        scan->start = range.end;
        if (scan->pages <= 0 || scan->virtual_pages <= 0)
            return false;
    }
    vma->numa.prev_scan_seq = scan->mm->numa.scan_seq;
    return !scan->is_forced;
}

/*
 * Returns whether it came to the end of the address space. Linux starts over at once if no VMA is
 * left, but a real program has its stack up there.
 */
static bool scan_vmas(struct numa_scan *scan)
{
    struct mm *mm = scan->mm;

    scan->start = mm->numa.scan_offset;
    for_each_vma_in(vma, mm, scan->start, USER_ADDRESS_LIMIT) {
        work(scan->context, COST_ACCESS);
        if (vma_is_worth_scanning(vma) &&
            (!behaves(kernel_of(scan->context), NUMA_TRACKS_VMAS) || vma_is_due(scan, vma)) &&
            !scan_vma(scan, vma))
            return false;
    }
    return true;
}

static void task_numa_work(struct context *context)
{
    struct machine *machine = context->machine;
    struct task *task = current(context);
    struct mm *mm = task->mm;
    int64_t pages = consult(machine, P_NUMA_SCAN_SIZE) >> machine->geometry.page_shift;
    struct numa_scan scan = {context, mm, 0, pages, VIRTUAL_PAGES_FOR_EACH * pages};

    if (!mm->numa.next_scan) {
        mm->numa.next_scan = now(context) + setting(machine, P_NUMA_SCAN_DELAY);
        return;
    }

    IN_FUNCTION(context, NUMA_WORK);
    FOR_NUMA_BALANCING(context);

    mm->numa.next_scan = now(context) + task->numa.scan_period;
    /* So that another thread is likely to do the next. */
    task->numa.node_stamp += two_ticks(machine);
    if (!down_read_trylock(context, &mm->mmap_lock))
        return;

    bool is_complete = scan_vmas(&scan);

    if (is_complete && scan.has_skipped) {
        scan.is_forced = true;
        is_complete = scan_vmas(&scan);
    }
    mm->numa.scan_offset = is_complete ? 0 : scan.start;
    if (is_complete) {
        mm->numa.scan_seq++;
        mm->numa.rss = 0;
    }
    up_read(context, &mm->mmap_lock);
}

void task_tick_numa(struct context *context)
{
    /* Scans are to take at most 3% of a thread's time. */
    enum { RUNTIME_FOR_EACH = 32 };
    struct task *task = current(context);
    struct numa_task *numa = &task->numa;
    ps_t start = task_runtime(context);

    numa->node_stamp += numa->scan_period;
    if (!numa->has_stamp)
        numa->scan_period = task_scan_start(context);
    numa->has_stamp = true;
    if (!task->must_stop && now(context) >= task->mm->numa.next_scan)
        task_numa_work(context);
    /* Linux sees a thread's time only as of the last tick, and so misses shorter scans. */
    if (task_runtime(context) - start > setting(context->machine, P_TICK))
        numa->node_stamp += RUNTIME_FOR_EACH * (task_runtime(context) - start);
    set_scan_period(context, numa->scan_period);
}
