#include "hw/mmu.h"

#include "hw/memory.h"

#define VIOLATION_LABEL "VIOLATION"

/* An interrupt or the kernel's own accesses evict an entry that no flush comes for. */
enum { MOST_SPURIOUS_FAULTS = 16 };

static struct tlb_shape share_of(struct tlb_shape shape, int harts)
{
    for (int level = 0; level < TLB_LEVELS; level++) {
        int unit = MAX(shape.ways[level], 1);

        if (shape.entries[level])
            shape.entries[level] = MAX(shape.entries[level] / unit / harts, 1) * unit;
    }
    return shape;
}

/* SMT threads share their core's TLB. RISC-V harts divide it, for a fence affects one hart only. */
static void give_tlb(struct machine *machine, struct cpu *cpu)
{
    int sharers = setting(machine, P_ARCH) == ARCH_RISCV ? 1 : machine->smt;
    int first = cpu->id - cpu->id % sharers;
    struct tlb_shape shape = share_of(cpu->core->kind->tlb_shape, machine->smt / sharers);
    struct tlb *tlb =
        tlb_new(&machine->arena, &shape, &machine->geometry, machine->tlb_holders, first);

    for (int id = first; id < MIN(first + sharers, machine->cpu_count); id++)
        machine->cpus[id].tlb = tlb;
}

void mmu_load(struct context *context, struct root_table *root, uint32_t space, int asid)
{
    struct cpu *cpu = context->cpu;

    if (!cpu->tlb)
        give_tlb(context->machine, cpu);
    forget_bursts(context->machine, cpu->core);
    cpu->root = root;
    cpu->space = space;
    cpu->asid = asid;
}

static inline pfn_t leaf_frame(const struct geometry *geometry, pte_t pte, vpn_t page)
{
    return pte_pfn(pte) + (pte & PTE_HUGE ? (pfn_t)(page & (geometry->pmd_pages - 1)) : 0);
}

/* A store needs the dirty bit too: without it the walker must go back to the table. */
static inline bool permits(pte_t pte, bool write)
{
    pte_t needed = write ? PTE_VALID | PTE_WRITE | PTE_DIRTY : PTE_VALID;

    return (pte & needed) == needed;
}

static struct stale_use describe_use(const struct context *context, const struct cpu *cpu,
                                     vpn_t page, bool write, stamp_t cached_at)
{
    return (struct stale_use){
        .access = {.time = now(context),
                   .cpu = cpu->id,
                   .address = page << context->machine->geometry.page_shift,
                   .write = write,
                   .line = context->line,
                   .asid = cpu->asid},
        .cached_at = cached_at,
        .space = cpu->space,
        .cached_space = cpu->space,
        .page = page,
    };
}

static bool judge_walk(struct context *context, const struct stale_use *use,
                       const struct page_table *table)
{
    bool legal = checker_judge_walk(&context->machine->checker, use, table->freed);

    if (!legal)
        notify_mark(context, use->access.cpu, VIOLATION_LABEL);
    return legal;
}

G_GNUC_NO_INLINE static void judge_stale_hit(struct context *context, const struct tlb_entry *entry,
                                             vpn_t page, bool write, bool by_walk)
{
    struct stale_use use = describe_use(context, context->cpu, page, write, entry->cached_at);

    use.access.by_walk = by_walk;
    use.cached_space = entry->space;
    use.frame = tlb_entry_frame(context->cpu->tlb, entry, page);

    enum judgement judgement = checker_judge_access(&context->machine->checker, &use);

    if (judgement == USE_VIOLATES)
        notify_mark(context, context->cpu->id, VIOLATION_LABEL);
    else
        count(context, judgement == USE_LEGAL ? N_STALE_HITS : N_LATE_HITS);
}

static bool set_access_bits(struct context *context, pte_t *pte, vpn_t page, bool write)
{
    struct machine *machine = context->machine;
    pte_t wanted = write ? PTE_YOUNG | PTE_DIRTY : PTE_YOUNG;
    vpn_t block = (vpn_t)1 << machine->geometry.contiguous_shift;

    if (!setting(machine, P_HW_ACCESS_DIRTY) ||
        (wanted & ~*pte & PTE_DIRTY && !context->cpu->core->kind->sets_dirty))
        return false;
    /* The one change of a PTE that takes no lock. A late walk must not see a later dirty bit. */
    if (write)
        catch_up_all_bursts(machine);
    *pte |= wanted;
    for (vpn_t i = 0; *pte & PTE_CONTIGUOUS && i < block; i++)
        (pte - page % block)[i] |= wanted;
    return true;
}

/* Checks the rights and the accessed and dirty bits; it sets the bits if the hardware does that. */
static PER_PAGE bool accept_leaf(struct context *context, pte_t *pte, vpn_t page, bool write)
{
    if (!(*pte & PTE_VALID))
        return false;
    if (likely(*pte & PTE_YOUNG && (!write || permits(*pte, true))))
        return true;
    return (!write || *pte & PTE_WRITE) && set_access_bits(context, pte, page, write);
}

/* The walk cache points at a table that no longer covers this page. True if it gave an entry. */
G_GNUC_NO_INLINE static bool walk_stale_table(struct context *context, struct walk_entry *walk,
                                              vpn_t page, bool write)
{
    struct machine *machine = context->machine;
    struct cpu *cpu = context->cpu;
    struct stale_use use = describe_use(context, cpu, page, write, walk->cached_at);
    pte_t *pte = &entry_at(&machine->geometry, walk->table, LEVEL_PTE, page)->pte;

    if (!judge_walk(context, &use, walk->table) || !accept_leaf(context, pte, page, write)) {
        tlb_drop_walk(cpu->tlb, walk);
        return false;
    }
    /* The pointer was good until the table moved, so only what came later counts against it. */
    tlb_fill(cpu->tlb, cpu->asid, page, *pte, cpu->space, MAX(walk->cached_at, walk->table->moved));
    judge_stale_hit(context, tlb_find(cpu->tlb, cpu->asid, page), page, write, true);
    return true;
}

/* Returns whether the leaf gave a translation. */
static PER_PAGE bool cache_leaf(struct context *context, pte_t *pte, vpn_t page, bool write)
{
    struct machine *machine = context->machine;
    struct cpu *cpu = context->cpu;

    if (!accept_leaf(context, pte, page, write))
        return false;
    tlb_fill(cpu->tlb, cpu->asid, page, *pte, cpu->space, machine->checker.stamp);
    if (write)
        machine->frame_has_data[leaf_frame(&machine->geometry, *pte, page)] = true;
    return true;
}

/* The host translates each table's address, and the page's, mostly from its own walk cache. */
static inline int walk_steps(const struct machine *machine, int levels_read)
{
    return levels_read && setting(machine, P_GUEST) ? 2 * levels_read + 1 : levels_read;
}

ps_t mmu_longest_walk(const struct machine *machine)
{
    const ps_t *costs = machine->cpus->core->kind->costs[1];
    int steps = walk_steps(machine, (int)setting(machine, P_TABLE_LEVELS));

    return costs[COST_L2_TLB_HIT] + steps * costs[COST_WALK_STEP] + costs[COST_MEMORY_LATENCY];
}

/* Spends the time of a refill from the L2 TLB, or past it from so many levels of tables. */
static PER_PAGE void spend_refill(struct context *context, int levels_read, struct page_table *last,
                                  bool set_bits)
{
    const struct machine *machine = context->machine;
    int steps = walk_steps(machine, levels_read);
    ps_t time = cost_of(context, COST_L2_TLB_HIT, 1) +
                cost_of(context, COST_WALK_STEP, (uint64_t)steps) +
                cost_of(context, COST_ACCESS_DIRTY, set_bits);
    IN_FUNCTION(context, TLB_REFILL);

    if (last) {
        if (unlikely(last->node < 0))
            last->node = context->cpu->socket;
        time += booked(
            context, COST_MEMORY_LATENCY,
            miss_time(context, machine->resident_pages * (int64_t)sizeof(pte_t), last->node));
    }
    spend_time(context, time);
}

/* Returns whether it found a translation that allows the access. */
static PER_PAGE bool walk(struct context *context, vpn_t page, bool write)
{
    struct machine *machine = context->machine;
    const struct cpu *cpu = context->cpu;
    struct walk_entry *cached = tlb_find_walk(cpu->tlb, cpu->asid, page);
    struct leaf leaf = find_leaf(&machine->geometry, cpu->root, page);
    int levels_read = 1;

    count(context, N_TLB_MISSES);
    if (likely(cached && cached->table == leaf.table)) {
        count(context, N_WALK_CACHE_HITS);
    } else if (cached && walk_stale_table(context, cached, page, write)) {
        spend_refill(context, levels_read, NULL, false);
        return true;
    } else {
        levels_read = (int)setting(machine, P_TABLE_LEVELS) - !leaf.table;
        if (leaf.table)
            tlb_fill_walk(cpu->tlb, cpu->asid, page, leaf.table, machine->checker.stamp);
    }

    pte_t found = leaf.pte ? *leaf.pte : 0;
    bool translated = leaf.pte && cache_leaf(context, leaf.pte, page, write);

    spend_refill(context, levels_read, leaf.table, translated && *leaf.pte != found);
    return translated;
}

static inline void check_hit(struct context *context, struct tlb_entry *entry, vpn_t page,
                             bool write)
{
    struct machine *machine = context->machine;
    struct leaf leaf = find_leaf(&machine->geometry, context->cpu->root, page);
    pfn_t frame = tlb_entry_frame(context->cpu->tlb, entry, page);

    if (unlikely(!leaf.pte || !permits(*leaf.pte, write) ||
                 leaf_frame(&machine->geometry, *leaf.pte, page) != frame))
        judge_stale_hit(context, entry, page, write, false);
    if (write)
        machine->frame_has_data[frame] = true;
}

static inline void use_entry(struct context *context, struct tlb_entry *entry)
{
    if (tlb_use(context->cpu->tlb, entry)) {
        count(context, N_L2_HITS);
        spend_refill(context, 0, NULL, false);
    } else {
        count(context, N_L1_HITS);
    }
}

static void drop_entries(const struct cpu *cpu, vpn_t page)
{
    for (struct tlb_entry *entry; (entry = tlb_find(cpu->tlb, cpu->asid, page));)
        tlb_drop(cpu->tlb, entry);
}

/* Whether the core faults on an entry that forbids a store, without walking again. */
static bool trusts_entry(const struct context *context, const struct tlb_entry *entry)
{
    return setting(context->machine, P_SPURIOUS_FAULTS) &&
           !(entry->pte & PTE_WRITE && context->cpu->core->kind->sets_dirty);
}

/* On x86 and POWER the fault removes the entry. Elsewhere it stays until it is flushed. */
static void fault_on_entry(struct context *context, struct tlb_entry *entry, vpn_t page)
{
    if (1U << setting(context->machine, P_ARCH) & (ON_X86 | ON_POWER) ||
        ++entry->faults == MOST_SPURIOUS_FAULTS)
        drop_entries(context->cpu, page);
}

bool mmu_access(struct context *context, vpn_t page, bool write)
{
    assert_earliest(context);
    before_tlb_use(context);

    const struct cpu *cpu = context->cpu;
    struct tlb_entry *entry = tlb_find(cpu->tlb, cpu->asid, page);
    bool translated = true;

    if (entry && !permits(entry->pte, write)) {
        if (trusts_entry(context, entry)) {
            fault_on_entry(context, entry, page);
            return false;
        }
        drop_entries(cpu, page);
        entry = NULL;
    }
    if (entry) {
        check_hit(context, entry, page, write);
        use_entry(context, entry);
    } else {
        translated = walk(context, page, write);
    }
    work_time(context, translated ? cost_of(context, COST_ACCESS, 1) : 0);
    return translated;
}

bool mmu_is_private(struct context *context, vpn_t page, bool write)
{
    const struct machine *machine = context->machine;
    const struct cpu *cpu = context->cpu;
    struct leaf leaf = find_leaf(&machine->geometry, cpu->root, page);

    if (!leaf.pte || !permits(*leaf.pte, write) || !(*leaf.pte & PTE_YOUNG))
        return false;

    pfn_t frame = leaf_frame(&machine->geometry, *leaf.pte, page);
    const struct walk_entry *cached = tlb_find_walk(cpu->tlb, cpu->asid, page);
    const struct tlb_entry *entry = tlb_find(cpu->tlb, cpu->asid, page);

    /* A contiguous block's entry may come from a neighbour that is clean. */
    if (write && (*leaf.pte & PTE_CONTIGUOUS || !machine->frame_has_data[frame]))
        return false;
    return (!leaf.table || leaf.table->node >= 0) && (!cached || cached->table == leaf.table) &&
           (!entry ||
            (permits(entry->pte, write) && tlb_entry_frame(cpu->tlb, entry, page) == frame));
}

void mmu_access_privately(struct context *context, vpn_t page)
{
    struct tlb_entry *entry = tlb_find(context->cpu->tlb, context->cpu->asid, page);

    /* What a store would set is set already. */
    if (entry)
        use_entry(context, entry);
    else
        walk(context, page, false);
    advance_clock(context, cost_of(context, COST_ACCESS, 1));
}

void mmu_access_loop(struct context *context, struct tlb_loop *loop, vpn_t pages)
{
    tlb_use_loop(loop, pages, now(context), mmu_loop_step(context));
    count_many(context, N_L2_HITS, (int64_t)pages);
    spend_many(context, COST_ACCESS, pages);

    IN_FUNCTION(context, TLB_REFILL);

    spend_many(context, COST_L2_TLB_HIT, pages);
}

stamp_t mmu_divide_translations(struct context *context)
{
    catch_up_all_bursts(context->machine);
    return checker_divide(&context->machine->checker);
}

void mmu_set_resident_pages(struct context *context, int64_t pages)
{
    struct machine *machine = context->machine;

    if (unlikely(!list_empty(&machine->bursts)) &&
        MAX(pages, machine->resident_pages) * (int64_t)sizeof(pte_t) >
            setting(machine, P_CACHE_SIZE))
        catch_up_all_bursts(machine);
    machine->resident_pages = pages;
}

bool mmu_judge_lockless_walk(struct context *context, const struct page_table *table, vpn_t page,
                             stamp_t entered)
{
    struct stale_use use = describe_use(context, context->cpu, page, false, entered);

    use.access.by_software = true;
    return judge_walk(context, &use, table);
}

void mmu_table_freed(struct context *context, struct page_table *table, uint32_t space)
{
    struct machine *machine = context->machine;

    forget_bursts_over(machine, table);
    if (table->cached)
        catch_up_all_bursts(machine);
    table->freed = checker_mark(&machine->checker, context->line);
    for (int id = 0; table->cached && id < machine->cpu_count; id++) {
        const struct cpu *cpu = &machine->cpus[id];
        struct tlb *tlb = cpu->tlb;

        if (cpu->space != space || cpu->vcpu.flush_owed)
            continue;
        mmu_deliver_broadcasts(machine, cpu, now(context));
        for (const struct walk_entry *cached = tlb->walks; cached < tlb->walks_end; cached++) {
            if (cached->table == table && cached->asid == cpu->asid) {
                struct stale_use use =
                    describe_use(context, cpu, cached->region << machine->geometry.pmd_shift, false,
                                 cached->cached_at);

                use.access.line = 0;
                judge_walk(context, &use, table);
            }
        }
    }
}

void mmu_forget_page(struct context *context, vpn_t page)
{
    struct machine *machine = context->machine;

    for (struct cpu *cpu = machine->cpus; cpu < machine->cpus + machine->cpu_count; cpu++) {
        if (cpu->core->burst_count)
            catch_up_bursts(machine, cpu->core);
        if (cpu->tlb)
            tlb_invalidate(cpu->tlb, invalidate_pages(ALL_ASIDS, page, 1, 0));
    }
}

void mmu_root_freed(struct context *context, const struct page_table *root, uint32_t space)
{
    const struct machine *machine = context->machine;

    for (const struct cpu *cpu = machine->cpus; cpu < machine->cpus + machine->cpu_count; cpu++) {
        if (cpu->space == space) {
            struct stale_use use = describe_use(context, cpu, 0, false, 0);

            use.access.line = 0;
            judge_walk(context, &use, root);
        }
    }
}
