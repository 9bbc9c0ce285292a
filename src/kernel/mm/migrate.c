#include "kernel/mm/migrate.h"

#include "kernel/mm/huge_memory.h"
#include "kernel/mm/hugetlb.h"
#include "kernel/mm/pagewalk.h"
#include "kernel/mm/rmap.h"
#include "kernel/mm/swap.h"
#include "kernel/mm/vmscan.h"
#include "kernel/syscall_entry.h"
#include "kernel/tlb/tlbbatch.h"

/* The copy takes the original's place in its cache. */
static void folio_migrate_mapping(struct kernel *kernel, struct folio *copy, struct folio *original)
{
    copy->flags = (original->flags & ~PG_WAITERS) | PG_LOCKED;
    copy->migration = original->migration;
    copy->refs = original->refs;
    copy->last_pid = original->last_pid;
    copy->last_node = original->last_node;
    copy->swap = original->swap;
    copy->mapping = original->mapping;
    copy->index = original->index;
    copy->rmap_lock = original->rmap_lock;
    if (copy->mapping) {
        for (int i = 0; i < folio_nr_pages(copy); i++)
            mapping_slot(kernel, copy->mapping, copy->index + i)->folio = copy;
    } else if (copy->flags & PG_SWAPCACHE) {
        for (int i = 0; i < folio_nr_pages(copy); i++)
            swap_slot(kernel, copy->swap + i)->folio = copy;
    } else {
        return;
    }
    folio_get(copy);
    original->references--;
    original->mapping = NULL;
    original->flags &= ~PG_SWAPCACHE;
}

static void put_back(struct context *context, struct folio *folio)
{
    folio_unlock(context, folio);
    folio_add_lru(context, folio);
    folio_put(context, folio);
}

/* Returns the pages that have moved. */
static int migrate_folio_move(struct context *context, struct folio *original, struct folio *copy)
{
    if (!folio_held_only_once(original)) {
        folio_put(context, copy);
        remove_migration_ptes(context, original, original);
        put_back(context, original);
        return 0;
    }

    int pages = folio_nr_pages(original);

    count_many(context, N_PGMIGRATE, pages);
    checker_frames_cleaned(&context->machine->checker, original->pfn, pages, context->line);
    folio_migrate_mapping(kernel_of(context), copy, original);
    for (int i = 0; i < pages; i++)
        copy_user_page(context, copy->pfn + i, original->pfn + i);
    work_on_distance(context, copy, pages);
    remove_migration_ptes(context, original, copy);
    put_back(context, copy);
    folio_unlock_put(context, original);
    return pages;
}

/* The folio is locked. If it is split, all its pages join the queue. */
static bool try_split_folio(struct context *context, struct folio *folio, struct folio_queue *split)
{
    const struct kernel *kernel = kernel_of(context);

    if (folio->mapping || folio_nr_pages(folio) <= 2 ||
        !folio_test_partially_mapped(kernel, folio) || !behaves(kernel, MIGRATION_SPLITS_PARTIAL) ||
        !split_folio(context, folio, split))
        return false;
    folio_unlock(context, folio);
    push_folio(split, folio);
    return true;
}

static int64_t migrate_pages_batch(struct context *context, int node, struct folio_queue *folios,
                                   struct folio_queue *split)
{
    const struct kernel *kernel = kernel_of(context);
    bool batched = consult(context->machine, P_BATCHED_MIGRATION);
    struct folio_queue unmapped;
    struct folio_queue copies;
    int64_t moved = 0;

    folio_queue_init(&unmapped);
    folio_queue_init(&copies);
    for (vpn_t taken = 0, most = batched ? kernel->geometry.pmd_pages : 1;
         !folio_queue_empty(folios) && taken < most;) {
        struct folio *folio = folios->first;

        /* With locked folios in hand it waits for nothing: no lock, and no free memory. */
        if (taken && (folio->flags & PG_LOCKED || !has_room(kernel, NULL, 1)))
            break;
        folio_lock(context, folio);
        pop_folio(folios);
        taken += folio_nr_pages(folio);
        folio_wait_io(context, folio);
        if (try_split_folio(context, folio, split))
            continue;

        struct folio *copy = folio_alloc_like(context, node, folio);

        /* Without memory for its copy the folio stays where it is, and can then be reclaimed. */
        if (!copy) {
            put_back(context, folio);
            continue;
        }
        push_folio(&unmapped, folio);
        push_folio(&copies, copy);
        try_to_migrate(context, folio, CAUSE_MIGRATION, batched);
    }
    try_to_unmap_flush(context, N_BATCH_FLUSH_END);
    while (!folio_queue_empty(&unmapped))
        moved += migrate_folio_move(context, pop_folio(&unmapped), pop_folio(&copies));
    pay_for_frees(context);
    return moved;
}

int64_t migrate_pages(struct context *context, int node, struct folio_queue *folios)
{
    struct folio_queue split;
    int64_t moved = 0;

    folio_queue_init(&split);
    while (!folio_queue_empty(folios) || !folio_queue_empty(&split))
        moved +=
            migrate_pages_batch(context, node, folio_queue_empty(&split) ? folios : &split, &split);
    return moved;
}

struct migration_walk {
    struct mm_walk walk;
    struct folio_queue isolated;
    int node;        /* or ANY_NODE */
    uint16_t number; /* of the call: a folio that has it has moved already */
    bool took;
};

static void isolate_for_migration(struct mm_walk *walk)
{
    struct migration_walk *list = container_of(walk, struct migration_walk, walk);

    list->took = walk->folio && walk->folio->migration != list->number &&
                 walk->folio->node != list->node && folio_isolate_lru(walk->folio, &list->isolated);
    if (list->took) {
        walk->folio->flags |= kernel_of(walk->context)->lru->is_active(walk->folio) ? PG_ACTIVE : 0;
        walk->folio->migration = list->number;
        work_on_lru(walk->context, local_lruvec(walk->context), 1);
    }
}

/* mmap_lock is held only to find each page. Returns whether its folio has joined the list. */
static bool add_folio_for_migration(struct migration_walk *list, vpn_t page)
{
    struct mm_walk *walk = &list->walk;

    list->took = false;
    down_read(walk->context, &walk->mm->mmap_lock);
    if (vma_lookup(walk->mm, page))
        walk_page_range(walk, page, page + 1);
    up_read(walk->context, &walk->mm->mmap_lock);
    return list->took;
}

static void move_listed_pages(struct migration_walk *list)
{
    struct context *context = list->walk.context;

    migrate_pages(context, list->node == ANY_NODE ? context->cpu->socket : list->node,
                  &list->isolated);
}

/* The list is migrated at each page that does not join it, such as a large folio's second. */
static void do_pages_move(struct migration_walk *list, struct page_range range)
{
    struct context *context = list->walk.context;
    struct kernel *kernel = kernel_of(context);

    list->number = kernel->migrations = kernel->migrations % UINT16_MAX + 1;
    for (vpn_t page = range.start;
         (page = next_populated(kernel, list->walk.mm, page, range.end)) < range.end; page++)
        if (!add_folio_for_migration(list, page))
            move_listed_pages(list);
    move_listed_pages(list);
}

const char *sys_move_pages(struct context *context, struct page_range range, int node)
{
    static const struct mm_walk_ops ops = {isolate_for_migration};
    struct kernel *kernel = kernel_of(context);
    struct mm *mm = current(context)->mm;
    struct migration_walk list = {{context, mm, &ops}, .node = node};
    IN_SYSCALL(context, MIGRATE_PAGES, MIGRATE);

    down_read(context, &mm->mmap_lock);

    bool mapped = range_is_mapped(mm, range.start, range.end);

    refuse_hugetlb(context, mm, range, "migrate");
    up_read(context, &mm->mmap_lock);
    if (!mapped)
        return NOT_MAPPED;
    kernel->lru_disable_count++;
    lru_add_drain_all(context);
    folio_queue_init(&list.isolated);
    do_pages_move(&list, range);
    kernel->lru_disable_count--;
    return NULL;
}
