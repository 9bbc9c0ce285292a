#include "kernel/tlb/deferral.h"

#include "kernel/sched/sched.h"
#include "kernel/tlb/mmu_context.h"
#include "kernel/tlb/policy.h"
#include "util/compare.h"

#define USUAL_DEFERRAL MS
#define LONGEST_DEFERRAL SECOND

static int compare_deadlines(const void *left, const void *right)
{
    const struct deferral *a = left, *b = right;

    return a->deadline != b->deadline ? COMPARE(a->deadline, b->deadline)
                                      : COMPARE(a->serial, b->serial);
}

static int compare_sizes(const void *left, const void *right)
{
    const struct deferral *a = left, *b = right;

    return a->held_pages != b->held_pages ? COMPARE(b->held_pages, a->held_pages)
                                          : COMPARE(a->serial, b->serial);
}

static struct deferral *first_of(GTree *tree)
{
    GTreeNode *node = g_tree_node_first(tree);

    return node ? g_tree_node_key(node) : NULL;
}

static void set_deadline(struct deferral *deferral, ps_t deadline)
{
    g_tree_remove(deferral->all->by_deadline, deferral);
    deferral->deadline = deadline;
    if (deadline != NEVER)
        g_tree_insert(deferral->all->by_deadline, deferral, deferral);
}

static struct deferral *deferral_new(struct deferrals *all)
{
    struct deferral *deferral = g_new(struct deferral, 1);

    *deferral = (struct deferral){.all = all,
                                  .serial = all->made++,
                                  .deadline = NEVER,
                                  .held = g_array_new(false, false, sizeof(struct gathered))};
    g_tree_insert(all->by_size, deferral, deferral);
    return deferral;
}

static void deferral_free(struct deferral *deferral)
{
    deferral->flush.mm->deferral = NULL;
    deferral->all->held_pages -= deferral->held_pages;
    g_tree_remove(deferral->all->by_deadline, deferral);
    g_tree_remove(deferral->all->by_size, deferral);
    g_array_unref(deferral->held);
    g_clear_pointer(&deferral->unmapped, g_hash_table_unref);
    g_free(deferral);
}

void deferrals_init(struct deferrals *all)
{
    *all = (struct deferrals){g_tree_new(compare_deadlines), g_tree_new(compare_sizes)};
}

void deferrals_clear(struct deferrals *all)
{
    for (struct deferral *deferral; (deferral = first_of(all->by_size));)
        deferral_free(deferral);
    g_tree_unref(all->by_deadline);
    g_tree_unref(all->by_size);
}

static bool is_plain_range(const struct tlb_flush *flush)
{
    return flush->kind == FLUSH_GATHERED || flush->kind == FLUSH_PAGE;
}

void merge_deferred(struct tlb_flush *flush)
{
    if (!flush->mm->deferral || !flush->mm->deferral->put_off)
        return;

    const struct tlb_flush *earlier = &flush->mm->deferral->flush;

    flush->change = both_changes(flush->change, earlier->change);
    flush->tables |= earlier->tables;
    flush->entries += earlier->entries;
    if (is_plain_range(flush) && is_plain_range(earlier) &&
        flush->huge_entries == earlier->huge_entries) {
        flush->kind = FLUSH_GATHERED;
        flush->start = MIN(flush->start, earlier->start);
        flush->end = MAX(flush->end, earlier->end);
        flush->stride_shift = MIN(flush->stride_shift, earlier->stride_shift);
    } else if (flush->kind != FLUSH_FULLMM) {
        flush->kind = FLUSH_MM;
    }
}

struct deferral *next_deferral(const struct kernel *kernel)
{
    return first_of(kernel->policy->deferrals.by_deadline);
}

static void run_worker(struct context *context)
{
    struct policy *policy = kernel_of(context)->policy;

    for (;;) {
        struct deferral *due = next_deferral(kernel_of(context));

        if (due && due->deadline <= now(context)) {
            policy_flush_deferred(context, due->flush.mm);
            cond_resched(context);
        } else {
            policy->worker_wakes_at = due ? due->deadline : NEVER;
            sleep_on(context, policy->worker_wakes_at, NULL);
        }
    }
}

static void set_alarm(struct context *context, ps_t deadline)
{
    struct policy *policy = kernel_of(context)->policy;

    if (!policy->worker) {
        kthread_run(context, &policy->worker, run_worker, NULL);
    } else if (deadline < policy->worker_wakes_at) {
        policy->worker_wakes_at = deadline;
        wake_up(context, policy->worker);
    }
}

void defer_flush(struct context *context, const struct tlb_flush *flush, struct gathered unmapped,
                 uint64_t within_ns)
{
    struct mm *mm = flush->mm;
    ps_t within = within_ns ? (ps_t)MIN(within_ns, LONGEST_DEFERRAL / NS) * NS : USUAL_DEFERRAL;

    if (!mm->deferral) {
        mmgrab(mm);
        mm->deferral = deferral_new(&kernel_of(context)->policy->deferrals);
    }

    struct deferral *deferral = mm->deferral;

    if (deferral->put_off++ == 0)
        deferral->held_from = deferral->held->len;
    deferral->flush = *flush;
    if (now(context) + within < deferral->deadline)
        set_deadline(deferral, now(context) + within);
    if (unmapped.folio) {
        /* As with a batch, a call that finds the entry gone must not take it for flushed. */
        mm->unmaps_deferred++;
        unmapped.folio->flushes_owed++;
        deferral_hold(mm, &unmapped, 1);
    }
    count(context, N_POLICY_DEFERRED);
    report_flush(context, flush, FLUSH_DEFERRED);
    set_alarm(context, deferral->deadline);
}

static bool is_unmapped_folio(const struct gathered *item)
{
    return item->folio && !item->references;
}

/* A page can be unmapped again before the first flush is done. */
static void count_unmap(struct deferral *deferral, vpn_t page, int sign)
{
    if (!deferral->unmapped)
        deferral->unmapped = g_hash_table_new(NULL, NULL);

    int count =
        GPOINTER_TO_INT(g_hash_table_lookup(deferral->unmapped, GSIZE_TO_POINTER(page))) + sign;

    if (count)
        g_hash_table_insert(deferral->unmapped, GSIZE_TO_POINTER(page), GINT_TO_POINTER(count));
    else
        g_hash_table_remove(deferral->unmapped, GSIZE_TO_POINTER(page));
}

/* Counts items as held, or with a `sign` of -1 as released. */
static void account(struct deferral *deferral, const struct gathered *items, size_t count, int sign)
{
    int64_t pages = 0;

    for (size_t i = 0; i < count; i++) {
        pages += MAX(items[i].references, 1);
        if (is_unmapped_folio(&items[i]))
            count_unmap(deferral, items[i].address, sign);
    }
    g_tree_remove(deferral->all->by_size, deferral);
    deferral->held_pages += (uint64_t)(sign * pages);
    deferral->all->held_pages += (uint64_t)(sign * pages);
    g_tree_insert(deferral->all->by_size, deferral, deferral);
}

void deferral_hold(struct mm *mm, const struct gathered *items, size_t count)
{
    g_array_append_vals(mm->deferral->held, items, (guint)count);
    account(mm->deferral, items, count, 1);
}

static void free_held(struct context *context, const struct mm *mm, struct gathered *items,
                      size_t count)
{
    size_t gathered = 0;

    for (size_t i = 0; i < count; i++) {
        struct folio *folio = items[i].folio;

        if (!is_unmapped_folio(&items[i])) {
            items[gathered++] = items[i];
        } else if (--folio->flushes_owed == 0 && !folio->references) {
            kernel_of(context)->resident.unflushed--;
            folio_free(context, folio);
        }
    }
    free_gathered(context, mm, items, gathered);
}

/* Every flush that has begun is done, so what waited only for those can go. */
static void release(struct context *context, struct mm *mm)
{
    struct deferral *deferral = mm->deferral;
    guint count = deferral->put_off ? deferral->held_from : deferral->held->len;
    g_autofree struct gathered *items = g_memdup2(deferral->held->data, count * sizeof(*items));

    if (deferral->put_off) {
        g_array_remove_range(deferral->held, 0, count);
        deferral->held_from = 0;
        account(deferral, items, count, -1);
        mmgrab(mm);
    } else {
        deferral_free(deferral);
    }
    free_held(context, mm, items, count);
    mmdrop(context, mm);
}

void settle_flush(struct context *context, const struct tlb_flush *flush)
{
    struct deferral *deferral = flush->mm->deferral;
    bool settles = deferral && deferral->put_off;

    if (settles) {
        deferral->put_off = 0;
        set_deadline(deferral, NEVER);
        deferral->under_way++;
    }
    issue_flush(context, flush);
    if (settles && --deferral->under_way == 0)
        release(context, flush->mm);
}

bool unmap_is_deferred(const struct mm *mm, vpn_t page)
{
    return mm->deferral && mm->deferral->unmapped &&
           g_hash_table_contains(mm->deferral->unmapped, GSIZE_TO_POINTER(page));
}

uint64_t held_frames(const struct kernel *kernel)
{
    return kernel->policy ? kernel->policy->deferrals.held_pages : 0;
}

struct deferral *largest_deferral(const struct kernel *kernel)
{
    return first_of(kernel->policy->deferrals.by_size);
}
