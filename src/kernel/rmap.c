#include "kernel/rmap.h"

#include "kernel/huge_memory.h"
#include "kernel/mmu_context.h"
#include "kernel/swap.h"

struct listed_rmap {
    struct list link; /* the records that the present walk has not visited come first */
    struct rmap record;
};

static struct rmap *record_at(struct list *node)
{
    return &container_of(node, struct listed_rmap, link)->record;
}

int page_mapcount(const struct page *page)
{
    int count = 0;

    if (page->rmaps.has_only)
        return 1;
    for_each_node(node, &page->rmaps.list)
        count++;
    return count;
}

static void list_record(struct kernel *kernel, struct page *page, struct rmap record)
{
    struct listed_rmap *listed = kernel_new(kernel, rmap_slab, struct listed_rmap);

    listed->record = record;
    list_add_before(page->rmaps.list.next, &listed->link);
}

static void forget_only_record(struct page *page)
{
    page->rmaps.has_only = NULL;
    list_init(&page->rmaps.list);
}

G_GNUC_NO_INLINE static void add_further_record(struct kernel *kernel, struct page *page,
                                                struct mm *mm, vpn_t address)
{
    if (page->rmaps.has_only) {
        struct rmap first = page->rmaps.only;

        forget_only_record(page);
        list_record(kernel, page, first);
    }
    list_record(kernel, page, (struct rmap){mm, address});
}

PER_PAGE void rmap_add(struct kernel *kernel, struct page *page, struct mm *mm, vpn_t address)
{
    if (G_UNLIKELY(page_mapped(page)))
        add_further_record(kernel, page, mm, address);
    else
        page->rmaps.only = (struct rmap){mm, address};
    page->folio->mapcount++;
}

G_GNUC_NO_INLINE static void remove_listed_record(struct kernel *kernel, struct list *head,
                                                  const struct mm *mm, vpn_t address)
{
    /* From both ends: a walk puts its record last, and processes mostly go in order of age. */
    for (struct list *ends[] = {head->prev, head->next}; ends[0] != head;
         ends[0] = ends[0]->prev, ends[1] = ends[1]->next) {
        for (int end = 0; end < 2; end++) {
            if (record_at(ends[end])->mm == mm && record_at(ends[end])->address == address) {
                list_remove(ends[end]);
                slab_put(&kernel->rmap_slab, container_of(ends[end], struct listed_rmap, link));
                return;
            }
        }
    }
    g_assert_not_reached();
}

PER_PAGE void rmap_remove(struct kernel *kernel, struct page *page, const struct mm *mm,
                          vpn_t address)
{
    if (G_LIKELY(page->rmaps.has_only)) {
        g_assert(page->rmaps.only.mm == mm && page->rmaps.only.address == address);
        forget_only_record(page);
    } else {
        remove_listed_record(kernel, &page->rmaps.list, mm, address);
    }
    page->folio->mapcount--;
}

void rmap_move(struct kernel *kernel, pte_t pte, struct mm *mm, vpn_t from, vpn_t to)
{
    if (pte_maps_folio(pte)) {
        rmap_remove(kernel, pte_page(kernel, pte), mm, from);
        rmap_add(kernel, pte_page(kernel, pte), mm, to);
    }
}

/* A mapping that this walk has not visited, which it then has; or NULL. */
static PER_PAGE const struct rmap *next_unvisited(struct page *page, uint64_t walk)
{
    struct rmap *record = &page->rmaps.only;
    struct list *list = &page->rmaps.list;

    if (!page->rmaps.has_only) {
        if (G_LIKELY(list_empty(list)) || record_at(list->next)->walk == walk)
            return NULL;
        record = record_at(list->next);
        list_add_before(list, list_pop(list));
    } else if (record->walk == walk) {
        return NULL;
    }
    record->walk = walk;
    return record;
}

/* One pass over the mappings of some pages, each under the lock of its table. */
struct rmap_walk {
    struct context *context;
    struct page *page, *end;
    uint64_t number;
    struct pte_ref ref;
    struct page_table *table;
};

static PER_PAGE struct rmap_walk walk_pages(struct context *context, struct page *first, int pages)
{
    return (struct rmap_walk){context, first, first + pages,
                              .number = ++kernel_of(context)->rmap_walks};
}

static PER_PAGE struct rmap_walk walk_folio(struct context *context, struct page *folio)
{
    return walk_pages(context, folio, folio_pages(kernel_of(context), folio));
}

static PER_PAGE void leave_mapping(struct rmap_walk *walk)
{
    if (walk->table)
        unlock_table(walk->context, walk->table);
    if (walk->ref.mm)
        mmdrop(walk->context, walk->ref.mm);
    walk->table = NULL;
    walk->ref.mm = NULL;
}

/* The entry may have gone or moved while its lock was awaited; a moved one has a new record. */
static PER_PAGE bool lock_mapping(struct rmap_walk *walk, struct mm *mm, vpn_t address)
{
    struct context *context = walk->context;
    struct kernel *kernel = kernel_of(context);

    mmgrab(mm);
    walk->ref = (struct pte_ref){mm, address, NULL};
    work(context, COST_RMAP_VISIT);
    if (folio_is_large(walk->page) && (walk->table = lock_huge_pmd(context, mm, address))) {
        walk->ref.pte = &find_pmd(kernel, mm, address)->pte;
    } else {
        struct leaf leaf = pte_offset_map_lock(context, mm, address);

        walk->table = leaf.table;
        walk->ref.pte = leaf.pte;
    }
    return walk->table && pte_maps_folio(*walk->ref.pte) &&
           pte_pfn(*walk->ref.pte) == walk->page->pfn;
}

static PER_PAGE bool next_mapping(struct rmap_walk *walk)
{
    for (;;) {
        leave_mapping(walk);

        const struct rmap *record;

        while (!(record = next_unvisited(walk->page, walk->number)))
            if (G_LIKELY(++walk->page == walk->end))
                return false;
        if (G_LIKELY(lock_mapping(walk, record->mm, record->address)))
            return true;
    }
}

/* Clears the walk's entry, with a flush now or in the task's batch. */
static PER_PAGE pte_t clear_mapping(const struct rmap_walk *walk, bool may_defer)
{
    struct context *context = walk->context;
    pte_t old;

    if (may_defer && should_defer_flush(context, walk->ref.mm)) {
        old = ptep_get_and_clear(context, walk->ref);
        set_tlb_ubc_flush_pending(context, walk->ref.mm, walk->ref.page, old);
    } else {
        old = ptep_clear_flush(context, walk->ref);
    }
    if (old & PTE_DIRTY)
        walk->page->folio->flags |= PG_DIRTY;
    return old;
}

static PER_PAGE bool try_to_unmap_one(const struct rmap_walk *walk, bool may_defer)
{
    struct kernel *kernel = kernel_of(walk->context);
    struct page *page = walk->page;
    struct page *folio = page->folio;
    pte_t old = clear_mapping(walk, may_defer);

    if (G_UNLIKELY(folio->flags & PG_LAZYFREE)) {
        if (folio->flags & PG_DIRTY || !folio_held_only_once(folio)) {
            folio->flags &= ~PG_LAZYFREE;
            set_pte_at(walk->context, walk->ref, old);
            return false;
        }
    } else if (folio->flags & PG_ANON) {
        swap_duplicate(kernel, page->swap);
        *walk->ref.pte =
            make_pte(page->swap, PTE_SWAP | (page->flags & PG_EXCLUSIVE ? PTE_SWAP_EXCLUSIVE : 0));
        page->flags &= ~PG_EXCLUSIVE;
    }
    rmap_remove(kernel, page, walk->ref.mm, walk->ref.page);
    folio->references--;
    return true;
}

PER_PAGE void try_to_unmap(struct context *context, struct page *folio, bool may_defer)
{
    IN_FUNCTION(context, TRY_TO_UNMAP);
    struct rmap_walk walk = walk_folio(context, folio);

    while (next_mapping(&walk)) {
        if (G_UNLIKELY(*walk.ref.pte & PTE_HUGE))
            split_huge_pmd_locked(context, walk.ref.mm, walk.ref.page, false);
        else if (!try_to_unmap_one(&walk, may_defer))
            break;
    }
    leave_mapping(&walk);
}

void try_to_migrate(struct context *context, struct page *folio, bool may_defer)
{
    IN_FUNCTION(context, TRY_TO_UNMAP);
    struct rmap_walk walk = walk_folio(context, folio);

    while (next_mapping(&walk)) {
        if (*walk.ref.pte & PTE_HUGE) {
            split_huge_pmd_locked(context, walk.ref.mm, walk.ref.page, true);
        } else if (*walk.ref.pte & PTE_PRESENT) {
            pte_t old = clear_mapping(&walk, may_defer);

            *walk.ref.pte = pte_mkmigrating(old);
        }
    }
}

void remove_migration_ptes(struct context *context, struct page *page, struct page *target)
{
    struct kernel *kernel = kernel_of(context);
    struct rmap_walk walk = walk_pages(context, page, 1);

    while (next_mapping(&walk)) {
        pte_t pte = pte_mkpresent(*walk.ref.pte);

        if (!(*walk.ref.pte & PTE_MIGRATING))
            continue;
        if (!consult(context->machine, P_MIGRATION_KEEPS_BITS))
            pte &= ~(pte_t)(PTE_YOUNG | PTE_DIRTY);
        if (target != page) {
            rmap_remove(kernel, page, walk.ref.mm, walk.ref.page);
            page->folio->references--;
        }
        if (!target) {
            pte &= ~(pte_t)(PTE_WRITE | PTE_DIRTY);
            *walk.ref.pte = pte_with_pfn(pte | PTE_SPECIAL | PTE_YOUNG, ZERO_FRAME);
            continue;
        }
        if (target != page) {
            rmap_add(kernel, target, walk.ref.mm, walk.ref.page);
            target->references++;
            target->flags &= page->flags | ~PG_EXCLUSIVE;
        }
        set_pte_at(context, walk.ref, pte_with_pfn(pte, target->pfn));
        update_mmu_cache(context, walk.ref.page);
    }
}

int folio_referenced(struct context *context, struct page *folio)
{
    const struct arch_ops *arch = kernel_of(context)->arch;
    struct rmap_walk walk = walk_folio(context, folio);
    int referenced = 0;

    while (next_mapping(&walk)) {
        if (*walk.ref.pte & PTE_YOUNG) {
            clear_young_dirty(walk.ref, PTE_YOUNG);
            referenced++;
            if (arch->young_cleared)
                arch->young_cleared(context, walk.ref.mm, walk.ref.page);
        }
    }
    return referenced;
}

void folio_mkclean(struct context *context, struct page *folio)
{
    struct rmap_walk walk = walk_folio(context, folio);

    while (next_mapping(&walk)) {
        if (*walk.ref.pte & (PTE_WRITE | PTE_DIRTY)) {
            pte_t old = clear_mapping(&walk, false);

            *walk.ref.pte = old & ~(pte_t)(PTE_WRITE | PTE_DIRTY);
        }
    }
}
