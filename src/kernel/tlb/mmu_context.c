#include "kernel/tlb/mmu_context.h"

#include "hw/mmu.h"
#include "kernel/arch/arch.h"
#include "kernel/mm/memcontrol.h"
#include "kernel/mm/rmap.h"
#include "kernel/sched/smp.h"
#include "kernel/tlb/policy.h"

struct mm *mm_alloc(struct kernel *kernel, struct mem_cgroup *memcg)
{
    struct machine *machine = kernel->machine;
    struct mm *mm = kernel_new(kernel, mm_slab, struct mm);
    struct cpumask cpumask = mm->cpumask;

    if (!cpumask.words)
        cpumask_init(&cpumask, &machine->arena, machine->cpu_count);
    cpumask_clear_all(&cpumask);
    *mm = (struct mm){
        .space = ++kernel->spaces,
        .root = {table_alloc(kernel, LEVEL_PGD)},
        .lock_seq = 1,
        .users = 1,
        .count = 1,
        .cpumask = cpumask,
        .tlb_gen = 1,
    };
    list_init(&mm->vmas);
    rwsem_init(&mm->mmap_lock, LOCK_MMAP);
    mem_cgroup_attach(mm, memcg);
    list_add_before(&kernel->mms, &mm->link);
    if (kernel->arch->init_context)
        kernel->arch->init_context(kernel, mm);
    return mm;
}

static bool counts_borrowers(const struct context *context)
{
    return setting(context->machine, P_LAZY_TLB) == LAZY_REFCOUNT;
}

void unload_mm(struct context *context)
{
    struct rq *rq = this_rq(context);

    rq->loaded = NULL;
    if (!counts_borrowers(context))
        rq->borrowed = NULL;
    mmu_load(context, NULL, 0, 0);
}

static void count_lazy_reference(struct context *context, struct mm *mm)
{
    IN_FUNCTION(context, LAZY_MM_COUNT);

    cacheline_atomic(context, &mm->count_line);
}

static void mmgrab_lazy_tlb(struct context *context, struct mm *mm)
{
    if (counts_borrowers(context)) {
        mmgrab(mm);
        count_lazy_reference(context, mm);
    }
}

static void mmdrop_lazy_tlb(struct context *context, struct mm *mm)
{
    if (counts_borrowers(context)) {
        count_lazy_reference(context, mm);
        mmdrop(context, mm);
    } else {
        work(context, COST_ATOMIC); /* a full barrier takes the atomic's place */
    }
}

void stop_borrowing(struct context *context)
{
    struct rq *rq = this_rq(context);
    struct mm *borrowed = rq->borrowed;

    unload_mm(context);
    rq->borrowed = NULL;
    work(context, COST_MM_SWITCH);
    mmdrop_lazy_tlb(context, borrowed);
}

static void do_shoot_lazy_tlb(struct context *context, const void *mm)
{
    if (this_rq(context)->borrowed == mm)
        stop_borrowing(context);
}

void mm_destroy(struct context *context, struct mm *mm)
{
    struct kernel *kernel = kernel_of(context);

    if (!counts_borrowers(context))
        smp_call_function_many(context, &mm->cpumask,
                               &(struct smp_call){do_shoot_lazy_tlb, NULL, mm, N_IPI_LAZY, true});
    if (kernel->arch->destroy_context)
        kernel->arch->destroy_context(kernel, mm);
    table_free(context, mm->space, mm->root.pgd);
    /* It may have taken a lazy CPU out of the mask, and so out of the shootdown's reach. */
    if (unlikely(kernel->policy))
        mmu_root_freed(context, mm->root.pgd, mm->space);
    g_free(mm->policy_data);
    g_free(mm->listed_rmaps.chains);
    mem_cgroup_attach(mm, NULL);
    if (kernel->khugepaged.passed == &mm->link)
        kernel->khugepaged.passed = mm->link.prev;
    list_remove(&mm->link);
    slab_put(&kernel->mm_slab, mm);
}

/* Other CPUs see the whole switch at one instant; its time is paid afterwards. */
static ps_t switch_mm(struct context *context, struct rq *rq, struct mm *next)
{
    struct mm *previous = rq->loaded;
    ps_t time = cost_of(context, COST_MM_SWITCH, 1);

    count(context, N_MM_SWITCHES);
    rq->loaded = next;
    if (!cpumask_test(&next->cpumask, context->cpu->id)) {
        cpumask_set(&next->cpumask, context->cpu->id);
        time += cacheline_claim(context, &next->mask_line);
    }
    return time + kernel_of(context)->arch->switch_mm(context, previous, next);
}

void switch_to_mm(struct context *context, struct mm *next)
{
    const struct arch_ops *arch = kernel_of(context)->arch;
    struct rq *rq = this_rq(context);
    struct mm *previous = rq->mm;
    ps_t time = 0;

    if (next)
        next->lru_gen_used = UINT64_MAX;
    if (next == previous)
        return;
    if (unlikely(kernel_of(context)->policy))
        policy_prepare_switch(context, next);

    struct mm *borrowed = rq->borrowed;

    rq->mm = next;
    if (!next) {
        rq->borrowed = previous;
        mmgrab_lazy_tlb(context, previous);
        return;
    }
    rq->borrowed = NULL;
    /* Not by pointer: with a guard off, a CPU can keep an address space that has been freed. */
    rq->switching = context->cpu->space != next->space;
    if (rq->switching)
        time = switch_mm(context, rq, next);
    else if (arch->leave_lazy)
        time = arch->leave_lazy(context, next);
    local_irq_disable(context);
    work_time(context, time);
    rq->switching = false;
    local_irq_enable(context);
    if (unlikely(kernel_of(context)->policy))
        policy_switch_in(context, next);
    if (unlikely(context->observed))
        notify_observer(context, (struct event){.kind = EVENT_SWITCH_IN, .space = next->space});
    if (borrowed)
        mmdrop_lazy_tlb(context, borrowed);
}
