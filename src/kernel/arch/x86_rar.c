/*
 * Flushes by Remote Action Request, which no Linux has. A request is for the CPUs that have the
 * tables loaded; the others catch up by the generation, as they do after IPIs.
 */
#include "hw/rar.h"
#include "kernel/arch/x86.h"

/* Microcode knows no generations. A CPU that has left and come back meanwhile is past this one. */
static void note_caught_up(const struct kernel *kernel, const struct rq *rq,
                           const struct flush_tlb_info *info, bool whole)
{
    uint64_t *tlb_gen = info->mm && rq->loaded == info->mm ? tlb_gen_on(rq, kernel) : NULL;

    if (tlb_gen && (whole || *tlb_gen + 1 == info->tlb_gen))
        *tlb_gen = MAX(*tlb_gen, info->tlb_gen);
}

bool rar_flush_tlb_multi(struct context *context, const struct cpumask *cpus,
                         const struct flush_tlb_info *info)
{
    const struct kernel *kernel = kernel_of(context);
    bool whole = info->whole || info->strides > RAR_MAX_PAGES;
    struct rar_payload payload = {
        info->mm ? info->mm->space : 0,
        whole ? invalidate_asid(0)
              : invalidate_pages(0, info->start, info->strides, info->stride_shift),
        pcids_of_mm(context)};
    uint64_t words[MAX_CPUS / 64] = {0};
    struct cpumask targets = {words};

    consult(context->machine, P_RAR);
    payload.what.walks = WALKS_ALL;
    for_each_cpu(id, cpus)
        if (should_flush_tlb(context, &kernel->rqs[id], info))
            cpumask_set(&targets, id);
    if (!cpumask_any_but(&targets, context->cpu->id))
        return false;
    add_interference_time(context, rar_send(context, &targets, &payload));
    for_each_cpu(id, &targets)
        note_caught_up(kernel, &kernel->rqs[id], info, whole);
    return true;
}
