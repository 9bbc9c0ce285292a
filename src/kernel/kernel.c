#include "kernel/kernel.h"

#include "kernel/arch/arch.h"
#include "kernel/mm/filemap.h"
#include "kernel/mm/frames.h"
#include "kernel/mm/i_mmap.h"
#include "kernel/mm/rmap.h"
#include "kernel/mm/swapfile.h"
#include "kernel/sched/sched.h"
#include "kernel/sched/smp.h"
#include "kernel/tlb/policy.h"

static const struct arch_ops *const architectures[ARCH_COUNT] = {
    [ARCH_RISCV] = &riscv_ops, [ARCH_ARM64] = &arm64_ops, [ARCH_RADIX] = &radix_ops,
    [ARCH_X86] = &x86_ops,     [ARCH_HASH] = &hash_ops,
};

struct kernel *kernel_boot(struct machine *machine)
{
    struct kernel *kernel = arena_new(&machine->arena, struct kernel, 1);

    machine->kernel = kernel;
    kernel->machine = machine;
    kernel->arch = architectures[setting(machine, P_ARCH)];
    kernel->geometry = machine->geometry;
    if (kernel->arch->boot)
        kernel->arch_state = kernel->arch->boot(machine);
    list_init(&kernel->mms);
    kernel->khugepaged.passed = &kernel->mms;
    list_init(&kernel->mappings);
    sched_init(kernel);
    smp_init(kernel);
    page_alloc_init(kernel);
    kernel->i_mmap = i_mmap_new();
    swapon(kernel);
    kernel->membarrier_mutex = arena_new(&machine->arena, struct rwsem, 1);
    rwsem_init(kernel->membarrier_mutex, LOCK_MEMBARRIER);
    cpumask_init(&kernel->lockless.cpus, &machine->arena, machine->cpu_count);
    list_init(&kernel->lockless.tables);
    return kernel;
}

void kernel_free(struct kernel *kernel)
{
    if (kernel->policy)
        policy_stop(kernel);
    for_each_node(node, &kernel->tasks)
        g_free(container_of(node, struct task, all_link)->gathered);
    for_each_node(node, &kernel->mms)
        g_free(container_of(node, struct mm, link)->listed_rmaps.chains);
    for_each_node(node, &kernel->mappings)
        g_tree_unref(container_of(node, struct address_space, link)->chunks);
    frames_release(kernel);
    swapoff(kernel);
    g_ptr_array_unref(kernel->memcgs);
    g_tree_unref(kernel->i_mmap);
}
