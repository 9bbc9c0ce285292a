/* What NUMA balancing makes of a thread's hinting faults: which pages move, and how soon to scan.
 */
#include "kernel/sched/numa_balancing.h"

enum { PERIOD_SLOTS = 10, PERIOD_THRESHOLD = 7, ACTIVE_NODE_FRACTION = 3, EARLY_SCANS = 4 };

/* Pages with hinting faults. At each pass over the address space the old count is halved. */
struct fault_count {
    int64_t settled, fresh;
};

/* Of a task or a group. */
struct numa_faults {
    struct fault_count shared, private;
    struct {
        struct fault_count memory; /* the page was on this node */
        struct fault_count cpu;    /* the thread was; a share of all its faults, once settled */
    } nodes[];
};

static struct numa_faults *numa_faults_new(struct machine *machine)
{
    struct numa_faults *faults;

    return arena_alloc(&machine->arena,
                       sizeof(*faults) + (size_t)machine->socket_count * sizeof(*faults->nodes));
}

/* The group is all threads of the address space that have had a fault on another's page. */
static const struct numa_faults *group_of(const struct task *task)
{
    return task->numa.is_in_group ? task->mm->numa.group : NULL;
}

/* Adds the task's settled counts to its group, or with a `sign` of -1 takes them out. */
static void add_to_group(const struct task *task, int sign)
{
    const struct numa_faults *own = task->numa.faults;
    struct numa_faults *group = task->mm->numa.group;

    if (!task->numa.is_in_group)
        return;
    task->mm->numa.group_tasks += sign;
    group->shared.settled += sign * own->shared.settled;
    group->private.settled += sign * own->private.settled;
    for (int node = 0; node < task->context.machine->socket_count; node++) {
        group->nodes[node].memory.settled += sign * own->nodes[node].memory.settled;
        group->nodes[node].cpu.settled += sign * own->nodes[node].cpu.settled;
    }
}

static void task_numa_group(struct task *task)
{
    if (!task->mm->numa.group)
        task->mm->numa.group = numa_faults_new(task->context.machine);
    task->numa.is_in_group = true;
    add_to_group(task, 1);
}

void task_numa_free(struct context *context)
{
    struct numa_task *numa = &current(context)->numa;

    add_to_group(current(context), -1);
    numa->is_in_group = false;
    numa->faults = NULL;
}

/* Threads that share their pages each scan less often. */
static ps_t stretch_for_group(const struct task *task, ps_t period)
{
    const struct numa_faults *group = group_of(task);

    if (!group)
        return period;

    double shared = (double)group->shared.settled + 1;
    double factor = task->mm->numa.group_tasks * shared / (shared + (double)group->private.settled);

    return (ps_t)MIN((double)period * MAX(factor, 1), (double)TIME_LIMIT);
}

ps_t task_scan_start(struct context *context)
{
    return stretch_for_group(current(context), task_scan_min(context));
}

static ps_t task_scan_max(struct context *context)
{
    ps_t most = consult(context->machine, P_NUMA_SCAN_PERIOD_MAX) / task_nr_scan_windows(context);

    return MAX(task_scan_min(context), stretch_for_group(current(context), most));
}

void update_scan_period(struct context *context, int from)
{
    const struct numa_task *numa = &current(context)->numa;

    if (!numa->scan_seq || numa->preferred_node < 0 || numa->preferred_node == from)
        set_scan_period(context, task_scan_start(context));
}

/* Scans slow down while most faults are private or local, and otherwise speed up. */
static void update_task_scan_period(struct context *context, int64_t shared, int64_t private)
{
    struct task *task = current(context);
    const struct numa_task *numa = &task->numa;

    if (numa->local_pages + shared == 0 || numa->failed_to_migrate) {
        set_scan_period(context, MIN(numa->scan_period_max, 2 * numa->scan_period));
        task->mm->numa.next_scan = now(context) + numa->scan_period;
        return;
    }

    int64_t local = numa->local_pages * PERIOD_SLOTS / (numa->local_pages + numa->remote_pages);
    int64_t own = private * PERIOD_SLOTS / (private + shared);
    int64_t slots = (own >= PERIOD_THRESHOLD ? own : MAX(local, own)) - PERIOD_THRESHOLD;
    ps_t period = numa->scan_period + (slots ? slots : 1) * (numa->scan_period / PERIOD_SLOTS);

    set_scan_period(context, CLAMP(period, task_scan_min(context), task_scan_max(context)));
}

static void settle(struct fault_count *count, int64_t fresh)
{
    count->settled += fresh - count->settled / 2;
    count->fresh = 0;
}

static void choose_preferred_node(struct task *task)
{
    const struct numa_faults *faults = group_of(task) ? group_of(task) : task->numa.faults;
    int64_t most = 0;

    for (int node = 0; node < task->context.machine->socket_count; node++) {
        if (faults->nodes[node].memory.settled > most) {
            most = faults->nodes[node].memory.settled;
            task->numa.preferred_node = node;
        }
    }
}

/* The scans have been through the address space since the task last did this. */
static void task_numa_placement(struct context *context)
{
    enum { WHOLE_SHARE = 1 << 16 };
    struct task *task = current(context);
    struct numa_task *numa = &task->numa;
    struct numa_faults *faults = numa->faults;
    int64_t shared = faults->shared.fresh, private = faults->private.fresh;

    numa->scan_seq = task->mm->numa.scan_seq;
    numa->scan_period_max = task_scan_max(context);
    add_to_group(task, -1);
    settle(&faults->shared, shared);
    settle(&faults->private, private);
    for (int node = 0; node < context->machine->socket_count; node++) {
        settle(&faults->nodes[node].memory, faults->nodes[node].memory.fresh);
        settle(&faults->nodes[node].cpu,
               WHOLE_SHARE * faults->nodes[node].cpu.fresh / (shared + private + 1));
    }
    add_to_group(task, 1);
    choose_preferred_node(task);
    update_task_scan_period(context, shared, private);
    numa->local_pages = numa->remote_pages = 0;
    numa->failed_to_migrate = false;
}

static bool numa_is_active_node(const struct context *context, const struct numa_faults *group,
                                int node)
{
    int64_t most = 0;

    for (int other = 0; other < context->machine->socket_count; other++)
        most = MAX(most, group->nodes[other].cpu.settled);
    return group->nodes[node].cpu.settled * ACTIVE_NODE_FRACTION > most;
}

void task_numa_fault(struct context *context, const struct hinting_fault *fault)
{
    struct task *task = current(context);
    struct numa_task *numa = &task->numa;
    int here = context->cpu->socket;
    bool is_shared = fault->last_pid && fault->last_pid != numa_pid(context);

    /* A kernel thread that has adopted the address space does not scan. */
    if (numa->due == NEVER)
        return;
    if (!numa->faults)
        numa->faults = numa_faults_new(context->machine);
    if (is_shared && fault->is_writable && !numa->is_in_group)
        task_numa_group(task);

    /* A page that is shared between the group's nodes is as well placed as it can be. */
    bool is_local = fault->was_local || (is_shared && group_of(task) &&
                                         numa_is_active_node(context, group_of(task), here) &&
                                         numa_is_active_node(context, group_of(task), fault->node));

    if (numa->scan_seq != task->mm->numa.scan_seq)
        task_numa_placement(context);
    numa->failed_to_migrate |= fault->failed_to_migrate;
    *(is_local ? &numa->local_pages : &numa->remote_pages) += fault->pages;
    (is_shared ? &numa->faults->shared : &numa->faults->private)->fresh += fault->pages;
    numa->faults->nodes[fault->node].memory.fresh += fault->pages;
    numa->faults->nodes[here].cpu.fresh += fault->pages;
}

bool should_numa_migrate_memory(struct context *context, struct folio *folio)
{
    const struct task *task = current(context);
    const struct numa_faults *group = group_of(task);
    int here = context->cpu->socket, last_node = folio->last_node;
    bool is_first = !folio->last_pid, is_own = folio->last_pid == numa_pid(context);

    folio->last_pid = numa_pid(context);
    folio->last_node = (uint16_t)here;
    if (folio->node == here)
        return false;
    if ((task->numa.preferred_node < 0 || task->numa.scan_seq <= EARLY_SCANS) &&
        (is_first || is_own))
        return true;
    /* Otherwise it takes two faults in a row from this node. */
    if (!is_first && last_node != here)
        return false;
    if (is_own || !group)
        return true;

    int64_t cpu_here = group->nodes[here].cpu.settled;
    int64_t cpu_there = group->nodes[folio->node].cpu.settled;

    /* Memory is spread over the nodes as the group's faults are, with some hysteresis. */
    return cpu_here > cpu_there * ACTIVE_NODE_FRACTION ||
           cpu_here * group->nodes[folio->node].memory.settled * 3 >
               cpu_there * group->nodes[here].memory.settled * 4;
}
