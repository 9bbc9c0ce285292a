#include "kernel/rmap.h"

#include "kernel/huge_memory.h"
#include "kernel/mmu_context.h"
#include "kernel/swap.h"

struct rmap {
    struct list link; /* the records that the present walk has not visited come first */
    struct mm *mm;
    vpn_t address;
    uint64_t walk;
};

void rmap_add(struct kernel *kernel, struct page *page, struct mm *mm, vpn_t address)
{
    struct rmap *record = kernel_new(kernel, rmap_slab, struct rmap);

    record->mm = mm;
    record->address = address;
    record->walk = 0;
    list_add_before(page->rmap.next, &record->link);
    page->folio->mapcount++;
}

static struct rmap *find_record(const struct page *page, const struct mm *mm, vpn_t address)
{
    /* From both ends: a walk puts its record last, and processes mostly go in order of age. */
    for (struct list *ends[] = {page->rmap.prev, page->rmap.next}; ends[0] != &page->rmap;
         ends[0] = ends[0]->prev, ends[1] = ends[1]->next) {
        for (int end = 0; end < 2; end++) {
            struct rmap *record = container_of(ends[end], struct rmap, link);

            if (record->mm == mm && record->address == address)
                return record;
        }
    }
    g_assert_not_reached();
}

void rmap_remove(struct kernel *kernel, struct page *page, const struct mm *mm, vpn_t address)
{
    struct rmap *record = find_record(page, mm, address);

    list_remove(&record->link);
    slab_put(&kernel->rmap_slab, record);
    page->folio->mapcount--;
}

void rmap_move(struct kernel *kernel, pte_t pte, const struct mm *mm, vpn_t from, vpn_t to)
{
    if (pte_maps_folio(pte)) {
        struct page *page = pte_page(kernel, pte);
        struct mm *owner = find_record(page, mm, from)->mm;

        rmap_remove(kernel, page, mm, from);
        rmap_add(kernel, page, owner, to);
    }
}

/* One pass over the mappings of some pages, each under the lock of its table. */
struct rmap_walk {
    struct context *context;
    struct page *page, *end;
    uint64_t number;
    struct pte_ref ref;
    struct page_table *table;
};

static struct rmap_walk walk_pages(struct context *context, struct page *first, int pages)
{
    return (struct rmap_walk){context, first, first + pages,
                              .number = ++kernel_of(context)->rmap_walks};
}

static struct rmap_walk walk_folio(struct context *context, struct page *folio)
{
    return walk_pages(context, folio, folio_pages(kernel_of(context), folio));
}

static void leave_mapping(struct rmap_walk *walk)
{
    if (walk->table)
        unlock_table(walk->context, walk->table);
    if (walk->ref.mm)
        mmdrop(walk->context, walk->ref.mm);
    walk->table = NULL;
    walk->ref.mm = NULL;
}

/* The entry may have gone or moved while its lock was awaited; a moved one has a new record. */
static bool lock_mapping(struct rmap_walk *walk, struct mm *mm, vpn_t address)
{
    struct context *context = walk->context;
    struct kernel *kernel = kernel_of(context);

    mmgrab(mm);
    walk->ref = (struct pte_ref){mm, address, NULL};
    work(context, COST_RMAP_VISIT);
    if (folio_is_large(walk->page) && (walk->table = lock_huge_pmd(context, mm, address)))
        walk->ref.pte = &find_pmd(kernel, mm, address)->pte;
    else if ((walk->table = lock_pte_table(context, mm, address)))
        walk->ref.pte = pte_in(kernel, walk->table, address);
    return walk->table && pte_maps_folio(*walk->ref.pte) &&
           pte_pfn(*walk->ref.pte) == walk->page->pfn;
}

static bool next_mapping(struct rmap_walk *walk)
{
    for (leave_mapping(walk); walk->page < walk->end; leave_mapping(walk)) {
        struct list *records = &walk->page->rmap;
        struct rmap *record = container_of(records->next, struct rmap, link);

        if (list_empty(records) || record->walk == walk->number) {
            walk->page++;
            continue;
        }
        record->walk = walk->number;
        list_add_before(records, list_pop(records));
        if (lock_mapping(walk, record->mm, record->address))
            return true;
    }
    return false;
}

/* Clears the walk's entry, with a flush now or in the task's batch. */
static pte_t clear_mapping(const struct rmap_walk *walk, bool may_defer)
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

static bool try_to_unmap_one(const struct rmap_walk *walk, bool may_defer)
{
    struct kernel *kernel = kernel_of(walk->context);
    struct page *page = walk->page;
    struct page *folio = page->folio;
    pte_t old = clear_mapping(walk, may_defer);

    if (folio->flags & PG_LAZYFREE) {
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

void try_to_unmap(struct context *context, struct page *folio, bool may_defer)
{
    IN_FUNCTION(context, TRY_TO_UNMAP);
    struct rmap_walk walk = walk_folio(context, folio);

    while (next_mapping(&walk)) {
        if (*walk.ref.pte & PTE_HUGE)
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
