#include "kernel/mm/rmap.h"

/* One of a folio's several places. A table finds it, so that a thousand sharers need no search. */
struct listed_rmap {
    struct list link; /* the places that the present walk has not visited come first */
    struct listed_rmap *chain;
    const struct folio *folio;
    struct rmap place;
};

static struct listed_rmap *listed_at(struct list *node)
{
    return container_of(node, struct listed_rmap, link);
}

/*
 * Neighbouring pages have neighbouring chains, which keeps a fork or an exit in the host's caches.
 * With a GHashTable, those took a third longer.
 */
static struct listed_rmap **chain_of(const struct rmap_table *table, vpn_t address)
{
    return &table->chains[(address + (address >> 8) * 0x9e3779b1U) & (table->size - 1)];
}

static void chain_in(struct rmap_table *table, struct listed_rmap *listed)
{
    struct listed_rmap **chain = chain_of(table, listed->place.address);

    listed->chain = *chain;
    *chain = listed;
}

G_GNUC_NO_INLINE static void grow_table(struct rmap_table *table)
{
    g_autofree struct listed_rmap **old = table->chains;
    size_t old_size = table->size;

    table->size = MAX(4 * old_size, 256);
    table->chains = g_new0(struct listed_rmap *, table->size);
    for (size_t i = 0; i < old_size; i++) {
        for (struct listed_rmap *listed = old[i], *next; listed; listed = next) {
            next = listed->chain;
            chain_in(table, listed);
        }
    }
}

/* What points at the place in its chain, or at the chain's end if there is no such place. */
static struct listed_rmap **find_listed(const struct folio *folio, struct mm *mm, vpn_t address)
{
    struct listed_rmap **at = chain_of(&mm->listed_rmaps, address);

    while (*at && ((*at)->folio != folio || (*at)->place.address != address))
        at = &(*at)->chain;
    return at;
}

static PER_PAGE void list_place(struct kernel *kernel, struct folio *folio, struct rmap place)
{
    struct rmap_table *table = &place.mm->listed_rmaps;
    struct listed_rmap *listed = kernel_new(kernel, rmap_slab, struct listed_rmap);

    if (unlikely(table->used++ == table->size))
        grow_table(table);
    listed->folio = folio;
    listed->place = place;
    list_add_before(folio->rmaps.list.next, &listed->link);
    chain_in(table, listed);
}

static PER_PAGE struct rmap unlist_place(struct kernel *kernel, struct listed_rmap **at)
{
    struct listed_rmap *listed = *at;

    *at = listed->chain;
    listed->place.mm->listed_rmaps.used--;
    list_unlink(&listed->link);
    slab_put(&kernel->rmap_slab, listed);
    return listed->place;
}

static void add_further_place(struct kernel *kernel, struct folio *folio, struct rmap place)
{
    if (folio->rmap_count == 1) {
        struct rmap first = folio->rmaps.only;

        list_init(&folio->rmaps.list);
        list_place(kernel, folio, first);
    } else if (place.mm->listed_rmaps.used) {
        struct listed_rmap **known = find_listed(folio, place.mm, place.address);

        if (*known) {
            place.entries += unlist_place(kernel, known).entries;
            folio->rmap_count--;
        }
    }
    list_place(kernel, folio, place);
    folio->rmap_count++;
}

PER_PAGE void folio_add_rmap(struct kernel *kernel, struct folio *folio, struct mm *mm,
                             vpn_t address, int entries)
{
    const struct rmap *only = &folio->rmaps.only;

    assert_costly_rule(folio->references > 0);
    folio->mapcount += entries;
    if (!folio->rmap_count ||
        (folio->rmap_count == 1 && only->mm == mm && only->address == address)) {
        folio->rmaps.only = (struct rmap){mm, address, .entries = folio->mapcount};
        folio->rmap_count = 1;
    } else {
        add_further_place(kernel, folio, (struct rmap){mm, address, .entries = entries});
    }
}

static void remove_listed_entries(struct kernel *kernel, struct folio *folio,
                                  struct listed_rmap **at, int entries)
{
    (*at)->place.entries -= entries;
    if ((*at)->place.entries)
        return;
    unlist_place(kernel, at);
    if (--folio->rmap_count == 1) {
        const struct rmap *last = &listed_at(folio->rmaps.list.next)->place;

        folio->rmaps.only = unlist_place(kernel, find_listed(folio, last->mm, last->address));
    }
}

PER_PAGE void folio_remove_rmap(struct kernel *kernel, struct folio *folio, struct mm *mm,
                                vpn_t address, int entries)
{
    assert_rule(folio->mapcount >= entries);
    folio->mapcount -= entries;
    if (unlikely(folio->flags & PG_UNEVICTABLE))
        lru_rescue(kernel, folio);
    if (folio->rmap_count > 1) {
        remove_listed_entries(kernel, folio, find_listed(folio, mm, address), entries);
    } else {
        assert_costly_rule(folio->rmaps.only.mm == mm && folio->rmaps.only.address == address);
        folio->rmaps.only.entries = folio->mapcount;
        folio->rmap_count = folio->mapcount > 0;
    }
}

void rmap_move(struct kernel *kernel, pte_t pte, int entries, struct mm *mm, vpn_t from, vpn_t to)
{
    if (pte_maps_folio(pte)) {
        struct folio *folio = pte_folio(kernel, pte);

        folio_remove_rmap(kernel, folio, mm, folio_address(folio, from, pte), entries);
        folio_add_rmap(kernel, folio, mm, folio_address(folio, to, pte), entries);
    }
}

const struct rmap *rmap_next_unvisited(struct folio *folio, uint64_t walk)
{
    struct list *list = &folio->rmaps.list;
    struct rmap *place = folio->rmap_count > 1 ? &listed_at(list->next)->place : &folio->rmaps.only;

    if (!folio->rmap_count || place->walk == walk)
        return NULL;
    if (folio->rmap_count > 1)
        list_add_before(list, list_pop(list));
    place->walk = walk;
    return place;
}

bool rmap_maps_page(const struct kernel *kernel, const struct folio *folio,
                    const struct rmap *place, vpn_t index)
{
    vpn_t page = place->address + index;
    struct leaf leaf = find_leaf(&kernel->geometry, &place->mm->root, page);

    if (!leaf.pte || !pte_maps_folio(*leaf.pte))
        return false;
    return pte_pfn(*leaf.pte) + (leaf.table ? 0 : page & (kernel->geometry.pmd_pages - 1)) ==
           folio->pfn + index;
}

/* The entries that map one page of the folio, counted up to `enough`. */
static int page_mapcount(const struct kernel *kernel, const struct folio *folio, vpn_t index,
                         int enough)
{
    int count = 0;

    if (folio->rmap_count <= 1)
        return folio->rmap_count && rmap_maps_page(kernel, folio, &folio->rmaps.only, index);
    for_each_node(node, &folio->rmaps.list)
        if (rmap_maps_page(kernel, folio, &listed_at(node)->place, index) && ++count == enough)
            break;
    return count;
}

/* Whether one of a folio's several places is a huge PMD. */
static bool is_mapped_entirely(const struct kernel *kernel, const struct folio *folio)
{
    for_each_node(node, &folio->rmaps.list) {
        const struct rmap *place = &listed_at(node)->place;

        if (is_huge_mapped(kernel, place->mm, place->address) &&
            rmap_maps_page(kernel, folio, place, 0))
            return true;
    }
    return false;
}

bool folio_maybe_mapped_shared(const struct kernel *kernel, const struct folio *folio)
{
    if (folio->rmap_count <= 1 || !folio_test_large(folio))
        return folio->rmap_count > 1;
    if (!behaves(kernel, TRACKS_FOLIO_OWNERS))
        return folio->mapcount > folio_nr_pages(folio) || is_mapped_entirely(kernel, folio) ||
               page_mapcount(kernel, folio, 0, 2) > 1;
    for_each_node(node, &folio->rmaps.list)
        if (listed_at(node)->place.mm != listed_at(folio->rmaps.list.next)->place.mm)
            return true;
    return false;
}

bool folio_test_partially_mapped(const struct kernel *kernel, const struct folio *folio)
{
    for (int index = 0; folio->mapcount && index < folio_nr_pages(folio); index++)
        if (!page_mapcount(kernel, folio, index, 1))
            return true;
    return false;
}
