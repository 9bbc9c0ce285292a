#include "hw/pass.h"

#include "hw/mmu.h"

/* A pass that is cut short must not have looked far ahead in vain. */
enum { MOST_WATCHES = 32, MOST_NEW_PAGES = 512 };

struct pass {
    struct core *core;
    struct context *thread; /* NULL between passes */
    vpn_t next, end;
    ps_t limit;
    struct list machine_link;
    struct tlb_loop loop;
    /* Pages that are known to be private, so that a loop's next round need not look again. */
    struct checked_pages {
        vpn_t first, end;
        bool write;
        int watch_count;
        struct watch {
            struct list link;
            struct pass *pass;
        } watches[MOST_WATCHES]; /* on the table of each PMD entry that they lie under */
    } checked;
};

static struct pass *pass_of(struct machine *machine, struct cpu *cpu)
{
    if (!cpu->pass) {
        cpu->pass = arena_new(&machine->arena, struct pass, 1);
        cpu->pass->core = cpu->core;
    }
    return cpu->pass;
}

static bool is_behind(const struct pass *pass, struct queue_place place)
{
    return pass->next < pass->end && now(pass->thread) < pass->limit &&
           comes_before(place_of(&pass->thread->actor), place);
}

/* The pass whose next access comes first, but for `except`; NULL if none is before `place`. */
static struct pass *earliest_behind(const struct core *core, struct queue_place place,
                                    const struct pass *except)
{
    struct pass *earliest = NULL;

    for (int i = 0; i < core->passes; i++) {
        if (core->passing[i] != except && is_behind(core->passing[i], place)) {
            earliest = core->passing[i];
            place = place_of(&earliest->thread->actor);
        }
    }
    return earliest;
}

/* Siblings share the TLB, so their accesses are merged in the queue's order. */
static void access_in_turn(struct core *core, struct queue_place present)
{
    for (struct pass *pass; (pass = earliest_behind(core, present, NULL));) {
        const struct pass *second = earliest_behind(core, present, pass);
        struct queue_place until = second ? place_of(&second->thread->actor) : present;

        while (is_behind(pass, until))
            mmu_access_privately(pass->thread, pass->next++);
    }
}

static void access_at_once(struct pass *pass, struct queue_place present)
{
    if (!is_behind(pass, present))
        return;

    /* At the present instant itself, a lower rank has had its turn. */
    ps_t until = MIN(present.time + (pass->thread->actor.rank < present.rank), pass->limit);
    ps_t begun = (until - now(pass->thread) - 1) / mmu_loop_step(pass->thread) + 1;
    vpn_t pages = MIN((vpn_t)begun, pass->end - pass->next);

    mmu_access_loop(pass->thread, &pass->loop, pages);
    pass->next += pages;
}

static void catch_up_to(struct core *core, struct queue_place present)
{
    for (int i = 0; i < core->passes; i++) {
        if (!core->passing[i]->loop.going) {
            access_in_turn(core, present);
            return;
        }
    }
    for (int i = 0; i < core->passes; i++)
        access_at_once(core->passing[i], present);
}

void catch_up_passes(struct machine *machine, struct core *core)
{
    catch_up_to(core, engine_present(&machine->engine));
}

void catch_up_all_passes(struct machine *machine)
{
    for_each_node(node, &machine->passes)
        catch_up_passes(machine, container_of(node, struct pass, machine_link)->core);
}

static void leave(struct pass *pass)
{
    struct core *core = pass->core;
    int place = 0;

    while (core->passing[place] != pass)
        place++;
    core->passing[place] = core->passing[--core->passes];
    list_unlink(&pass->machine_link);
    pass->thread = NULL;
}

void end_passes(struct machine *machine, struct core *core)
{
    if (!core->passes)
        return;
    catch_up_passes(machine, core);
    while (core->passes) {
        struct actor *actor = &core->passing[0]->thread->actor;

        leave(core->passing[0]);
        engine_schedule(&machine->engine, actor, actor->now);
    }
}

void end_all_passes(struct machine *machine)
{
    while (!list_empty(&machine->passes))
        end_passes(machine, container_of(machine->passes.next, struct pass, machine_link)->core);
}

static void forget_pages(struct checked_pages *checked)
{
    while (checked->watch_count)
        list_unlink(&checked->watches[--checked->watch_count].link);
}

void forget_passes(struct machine *machine, struct core *core)
{
    end_passes(machine, core);
    for (const struct cpu *cpu = core->cpus; cpu < core->cpus + core->cpu_count; cpu++)
        if (cpu->pass)
            forget_pages(&cpu->pass->checked);
}

void forget_passes_over(struct machine *machine, struct page_table *table)
{
    while (!list_empty(&table->watches)) {
        struct pass *pass = container_of(table->watches.next, struct watch, link)->pass;

        end_passes(machine, pass->core);
        forget_pages(&pass->checked);
    }
}

/* Only a broken kernel lets that happen, and the checker must then see every access. */
static bool shares_asid_with_stranger(const struct cpu *cpu)
{
    const struct core *core = cpu->core;

    for (const struct cpu *other = core->cpus; other < core->cpus + core->cpu_count; other++)
        if (other->root && other->tlb == cpu->tlb && other->asid == cpu->asid &&
            other->space != cpu->space)
            return true;
    return false;
}

/* Adds the page after the checked ones, if it is private. */
static bool check_next_page(struct context *context, struct pass *pass)
{
    const struct geometry *geometry = &context->machine->geometry;
    struct checked_pages *checked = &pass->checked;

    if (!mmu_is_private(context, checked->end, checked->write))
        return false;
    if (!checked->watch_count || checked->end % geometry->pmd_pages == 0) {
        struct page_table *table = find_leaf(geometry, context->cpu->root, checked->end).table;

        if (!table)
            table = find_pmd_table(geometry, context->cpu->root, checked->end);
        if (table->changing || checked->watch_count == MOST_WATCHES)
            return false;
        checked->watches[checked->watch_count].pass = pass;
        list_add_before(&table->watches, &checked->watches[checked->watch_count++].link);
    }
    checked->end++;
    return true;
}

/* Where the pages from `first` on stop being private. */
static vpn_t private_until(struct context *context, struct pass *pass, vpn_t first, vpn_t end,
                           bool write)
{
    struct checked_pages *checked = &pass->checked;

    if (!checked->watch_count || first < checked->first || first > checked->end ||
        (write && !checked->write)) {
        forget_pages(checked);
        if (shares_asid_with_stranger(context->cpu))
            return first;
        checked->first = checked->end = first;
        checked->write = write;
    }
    for (int added = 0; checked->end < end && added < MOST_NEW_PAGES; added++)
        if (!check_next_page(context, pass))
            break;
    return MIN(checked->end, end);
}

static bool join_loop(struct pass *pass)
{
    const struct context *thread = pass->thread;
    const struct checked_pages *checked = &pass->checked;

    return pass->next < pass->end &&
           tlb_join_loop(thread->cpu->tlb, &pass->loop,
                         (struct tlb_loop){.asid = thread->cpu->asid,
                                           .rank = thread->actor.rank,
                                           .first = checked->first,
                                           .pages = checked->end - checked->first,
                                           .next = pass->next - checked->first});
}

/* A loop lasts only while no sibling uses the TLB in another way, so they all join together. */
static void join_loops(struct core *core, struct pass *newest)
{
    bool joined = join_loop(newest);

    for (int i = 0; joined && i < core->passes; i++)
        joined = core->passing[i]->loop.going || join_loop(core->passing[i]);
}

/* The least time that one of its accesses can take. A sibling could bring a page into the L1. */
static ps_t fastest_access(const struct pass *pass)
{
    return pass->loop.going && pass->core->cpu_count == 1 ? mmu_loop_step(pass->thread)
                                                          : pass->thread->costs[COST_ACCESS];
}

vpn_t pass_over(struct context *context, vpn_t first, vpn_t end, bool write, ps_t limit)
{
    struct machine *machine = context->machine;
    struct core *core = context->cpu->core;
    struct pass *pass = pass_of(machine, context->cpu);

    before_tlb_use(context);
    limit = MIN(limit, mmu_next_arrival(machine, context->cpu));
    end = private_until(context, pass, first, end, write);
    if ((end - first < SHORTEST_PASS && !pass->loop.going) || end == first ||
        now(context) >= limit || !context->costs[COST_ACCESS])
        return 0;
    pass->thread = context;
    pass->next = first;
    pass->end = end;
    pass->limit = limit;
    core->passing[core->passes++] = pass;
    list_add_before(&machine->passes, &pass->machine_link);
    join_loops(core, pass);

    /* The thread must be back by the end, which is not known, so it comes when that could be. */
    while (pass->thread && pass->next < end && now(context) < limit) {
        ps_t soonest_end =
            MIN(now(context) + (ps_t)(end - pass->next) * fastest_access(pass), limit);

        engine_park_behind(&machine->engine, soonest_end);
        if (pass->thread)
            catch_up_to(core, (struct queue_place){soonest_end, context->actor.rank});
    }
    if (pass->thread)
        leave(pass);
    meet_queue(context, 0);
    return pass->next - first;
}
