#include "kernel/mm/rmap.h"

struct listed_rmap {
    struct list link; /* the records that the present walk has not visited come first */
    struct rmap record;
};

static struct rmap *record_at(struct list *node)
{
    return &container_of(node, struct listed_rmap, link)->record;
}

static void list_record(struct kernel *kernel, struct page *page, struct rmap record)
{
    struct listed_rmap *listed = kernel_new(kernel, rmap_slab, struct listed_rmap);

    listed->record = record;
    list_add_before(page->rmaps.list.next, &listed->link);
}

static struct rmap unlist_record(struct kernel *kernel, struct list *node)
{
    list_unlink(node);
    slab_put(&kernel->rmap_slab, container_of(node, struct listed_rmap, link));
    return *record_at(node);
}

static void add_further_record(struct kernel *kernel, struct page *page, struct mm *mm,
                               vpn_t address)
{
    if (page->rmap_count == 1) {
        struct rmap first = page->rmaps.only;

        list_init(&page->rmaps.list);
        list_record(kernel, page, first);
    }
    list_record(kernel, page, (struct rmap){mm, address});
}

void rmap_add(struct kernel *kernel, struct page *page, struct mm *mm, vpn_t address)
{
    if (page->rmap_count)
        add_further_record(kernel, page, mm, address);
    else
        page->rmaps.only = (struct rmap){mm, address};
    page->rmap_count++;
    page->folio->mapcount++;
}

static void remove_listed_record(struct kernel *kernel, struct page *page, const struct mm *mm,
                                 vpn_t address)
{
    struct list *head = &page->rmaps.list;

    /* From both ends: a walk puts its record last, and processes mostly go in order of age. */
    for (struct list *ends[] = {head->prev, head->next}; ends[0] != head;
         ends[0] = ends[0]->prev, ends[1] = ends[1]->next) {
        for (int end = 0; end < 2; end++) {
            if (record_at(ends[end])->mm == mm && record_at(ends[end])->address == address) {
                unlist_record(kernel, ends[end]);
                if (page->rmap_count == 1)
                    page->rmaps.only = unlist_record(kernel, head->next);
                return;
            }
        }
    }
    g_assert_not_reached();
}

void rmap_remove(struct kernel *kernel, struct page *page, const struct mm *mm, vpn_t address)
{
    if (--page->rmap_count)
        remove_listed_record(kernel, page, mm, address);
    else if (page->rmaps.only.mm != mm || page->rmaps.only.address != address)
        g_assert_not_reached();
    page->folio->mapcount--;
}

void rmap_move(struct kernel *kernel, pte_t pte, struct mm *mm, vpn_t from, vpn_t to)
{
    if (pte_maps_folio(pte)) {
        rmap_remove(kernel, pte_page(kernel, pte), mm, from);
        rmap_add(kernel, pte_page(kernel, pte), mm, to);
    }
}

const struct rmap *rmap_next_unvisited(struct page *page, uint64_t walk)
{
    struct rmap *record = &page->rmaps.only;
    struct list *list = &page->rmaps.list;

    if (page->rmap_count > 1)
        record = record_at(list->next);
    if (!page->rmap_count || record->walk == walk)
        return NULL;
    if (page->rmap_count > 1)
        list_add_before(list, list_pop(list));
    record->walk = walk;
    return record;
}
