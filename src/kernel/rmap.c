#include "kernel/rmap.h"

#include "kernel/filemap.h"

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

    if (page->rmaps.only_mm)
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
    page->rmaps.only_mm = NULL;
    list_init(&page->rmaps.list);
}

G_GNUC_NO_INLINE static void add_further_record(struct kernel *kernel, struct page *page,
                                                struct mm *mm, vpn_t address)
{
    if (page->rmaps.only_mm) {
        struct rmap first = page->rmaps.only;

        forget_only_record(page);
        list_record(kernel, page, first);
    }
    list_record(kernel, page, (struct rmap){mm, address});
}

PER_PAGE void rmap_add(struct kernel *kernel, struct page *page, struct mm *mm, vpn_t address)
{
    if (unlikely(page_mapped(page)))
        add_further_record(kernel, page, mm, address);
    else
        page->rmaps.only = (struct rmap){mm, address};
    if (page->folio->mapcount++ == 0 && page->folio->mapping)
        page->folio->mapping->unmapped_pages--;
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
    if (likely(page->rmaps.only_mm)) {
        g_assert(page->rmaps.only.mm == mm && page->rmaps.only.address == address);
        forget_only_record(page);
    } else {
        remove_listed_record(kernel, &page->rmaps.list, mm, address);
    }
    if (--page->folio->mapcount == 0 && page->folio->mapping)
        page->folio->mapping->unmapped_pages++;
}

void rmap_move(struct kernel *kernel, pte_t pte, struct mm *mm, vpn_t from, vpn_t to)
{
    if (pte_maps_folio(pte)) {
        rmap_remove(kernel, pte_page(kernel, pte), mm, from);
        rmap_add(kernel, pte_page(kernel, pte), mm, to);
    }
}

PER_PAGE const struct rmap *rmap_next_unvisited(struct page *page, uint64_t walk)
{
    struct rmap *record = &page->rmaps.only;
    struct list *list = &page->rmaps.list;

    if (!page->rmaps.only_mm) {
        if (likely(list_empty(list)) || record_at(list->next)->walk == walk)
            return NULL;
        record = record_at(list->next);
        list_add_before(list, list_pop(list));
    } else if (record->walk == walk) {
        return NULL;
    }
    record->walk = walk;
    return record;
}
