/* What the files of x86-64 share. */
#pragma once

#include "hw/mmu.h"
#include "kernel/arch/arch.h"

/* Each CPU hands out so many PCIDs for itself. The ASIDs above them are global. */
enum { DYNAMIC_ASIDS = 6, MAX_ASID_AVAILABLE = 4094 };

struct x86_state {
    struct global_asids *global_asids; /* NULL until one is wanted */
    struct tlb_state {
        struct tlb_context {
            uint32_t space;
            uint64_t tlb_gen;
        } slots[DYNAMIC_ASIDS];
        int loaded_asid, next_asid;
    } cpus[];
};

struct flush_tlb_info {
    struct mm *mm; /* NULL for a batch, which flushes whatever is loaded */
    bool whole, trim_cpumask;
    bool lazy_too;        /* tables were freed, or the ASID is changing */
    bool skips_switching; /* the old logic saw a CPU's new address space only after the switch */
    vpn_t start;
    uint64_t strides;
    int stride_shift;
    uint64_t tlb_gen;
};

static inline struct tlb_state *cpu_tlbstate(const struct kernel *kernel, int cpu)
{
    return &((struct x86_state *)kernel->arch_state)->cpus[cpu];
}

/* 0 if it has none. */
static inline int mm_global_asid(const struct mm *mm)
{
    return mm->global_asid;
}

/* The tag in the TLB. SMT siblings share that, but not their dynamic PCIDs. */
static inline int hardware_pcid(const struct machine *machine, int sibling_index, int asid)
{
    return asid + (asid < DYNAMIC_ASIDS ? sibling_index : machine->smt) * DYNAMIC_ASIDS;
}

/* x86_invlpgb.c */

static inline bool has_invlpgb(const struct kernel *kernel)
{
    return behaves(kernel, USES_INVLPGB) && !setting(kernel->machine, P_KPTI) &&
           consult(kernel->machine, P_INVLPGB);
}

/* After a flush by IPIs: gives the address space a global ASID if it runs on enough CPUs. */
void consider_global_asid(struct context *context, struct mm *mm);
void mm_free_global_asid(struct kernel *kernel, struct mm *mm);

/* Whether a CPU still has it loaded under a dynamic ASID, which no broadcast names. */
bool mm_has_dynamic_asid_loaded(const struct kernel *kernel, const struct mm *mm);

/* Issues the broadcasts for an address space with a global ASID; tlbsync() waits for them. */
void invlpgb_flush_user_nosync(struct context *context, const struct flush_tlb_info *info);
void tlbsync(struct context *context);

/* Empties every TLB of the machine, and waits. */
void invlpgb_flush_all_nonglobals(struct context *context);
