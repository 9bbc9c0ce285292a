/* The page tables of hugetlb mappings: sharing them, leaving them, and emptying them. */
#include "kernel/mm/hugetlb.h"

#include "kernel/mm/filemap.h"
#include "kernel/mm/i_mmap.h"
#include "kernel/tlb/lockless.h"

void refuse_hugetlb(struct context *context, struct mm *mm, struct page_range range,
                    const char *call)
{
    for_each_vma_in(vma, mm, range.start, kernel_of(context)->has_hugetlb ? range.end : 0)
        if (vma->flags & VM_HUGETLB)
            machine_fail(context->machine, ERROR_INPUT,
                         "%s of hugetlb pages is not modelled; map the region `huge` instead",
                         call);
}

/* All that the PMD table over a page covers. */
static struct page_range pud_range(const struct kernel *kernel, vpn_t page)
{
    vpn_t span = (vpn_t)1 << level_shift(&kernel->geometry, LEVEL_PUD);

    return (struct page_range){page & -span, (page & -span) + span};
}

/* The larger granules of arm64 have too few levels of tables. */
static bool want_pmd_share(const struct kernel *kernel, const struct vma *vma, vpn_t page)
{
    struct page_range table = pud_range(kernel, page);

    return kernel->arch->shares_pmd_tables && kernel->geometry.page_shift < 16 && vma->mapping &&
           vma->start <= table.start && table.end <= vma->end;
}

/* A VMA that lacks the table that starts at this page of its file. */
struct wanted_table {
    const struct kernel *kernel;
    const struct vma *vma;
    uint64_t index;
};

/* The other VMA's table, if that maps the same pages with the same rights; or NULL. */
static struct page_table *shareable_table(const struct vma *other,
                                          const struct wanted_table *wanted)
{
    const struct kernel *kernel = wanted->kernel;
    vpn_t start = other->start + (wanted->index - other->pgoff);

    if (other == wanted->vma || other->flags != wanted->vma->flags ||
        start != pud_range(kernel, start).start || !want_pmd_share(kernel, other, start))
        return NULL;
    return find_pmd_table(&kernel->geometry, &other->mm->root, start);
}

static bool has_shareable_table(const struct vma *other, const void *wanted)
{
    return shareable_table(other, wanted);
}

static struct page_table *find_shareable_table(const struct kernel *kernel, const struct vma *vma,
                                               vpn_t page)
{
    struct wanted_table wanted = {kernel, vma, page_index(vma, pud_range(kernel, page).start)};
    const struct vma *other =
        i_mmap_oldest(kernel, vma->mapping, wanted.index, has_shareable_table, &wanted);

    return other ? shareable_table(other, &wanted) : NULL;
}

pte_t *huge_pte_alloc(struct context *context, const struct vma *vma, vpn_t page)
{
    const struct kernel *kernel = kernel_of(context);

    if (want_pmd_share(kernel, vma, page)) {
        union table_entry *pud = pud_alloc(context, vma->mm, page);

        if (!pud->table && (pud->table = find_shareable_table(kernel, vma, page))) {
            table_ptdesc(pud->table)->sharers++;
            count(context, N_PMD_SHARES);
        }
    }
    return &pmd_alloc(context, vma->mm, page)->pte;
}

/* A change of one mapping's entries, from the taking of i_mmap_rwsem to its release. */
struct hugetlb_change {
    struct mmu_gather *tlb;
    const struct address_space *mapping; /* whose lock it takes, or NULL */
    struct list left_to_one;             /* the tables that have lost their last sharer */
};

static void begin_change(struct hugetlb_change *change, struct mmu_gather *tlb,
                         const struct address_space *mapping)
{
    *change = (struct hugetlb_change){tlb, mapping};
    list_init(&change->left_to_one);
    if (mapping)
        down_write(tlb->context, &mapping->i_mmap_lock->semaphore);
    tlb_change_page_size(tlb, true);
}

/* huge_pmd_unshare_flush(). A table's last owner may then put anything in it, or free it. */
static void end_change(struct hugetlb_change *change)
{
    struct context *context = change->tlb->context;

    if (change->tlb->unshared_tables)
        tlb_flush_mmu_tlbonly(change->tlb);
    if (!list_empty(&change->left_to_one) && guarded(context, UNSHARE_SYNC))
        tlb_remove_table_sync_one(context);
    while (!list_empty(&change->left_to_one))
        note_table_reused(context, ptdesc_table(container_of(list_pop(&change->left_to_one),
                                                             struct ptdesc, link)));
    if (change->mapping)
        up_write(context, &change->mapping->i_mmap_lock->semaphore);
}

/* Lets go of the locked table over a page, if other processes have it too. */
static bool huge_pmd_unshare(struct hugetlb_change *change, struct page_table *table, vpn_t page)
{
    struct mmu_gather *tlb = change->tlb;
    const struct kernel *kernel = kernel_of(tlb->context);
    struct page_table *pud = entry_at(&kernel->geometry, tlb->mm->root.pgd, LEVEL_PGD, page)->table;
    struct page_range range = pud_range(kernel, page);
    struct ptdesc *ptdesc = table_ptdesc(table);

    if (!ptdesc->sharers)
        return false;
    unlink_table(&tlb->mm->root, entry_at(&kernel->geometry, pud, LEVEL_PUD, page));
    count(tlb->context, N_PMD_UNSHARES);
    if (--ptdesc->sharers == 0)
        list_add_before(&change->left_to_one, &ptdesc->link);
    if (guarded(tlb->context, UNSHARE_FLUSH)) {
        tlb_flush_range(tlb, LEVEL_PMD, range.start, range.end - range.start,
                        (struct pte_change){0});
        tlb->unshared_tables = tlb->urgent = true;
    }
    return true;
}

typedef void change_entry_t(struct mmu_gather *tlb, struct pte_ref ref);

static int64_t change_entries(struct mmu_gather *tlb, struct page_table *table,
                              struct page_range range, change_entry_t *change_entry)
{
    const struct geometry *geometry = &tlb->context->machine->geometry;
    int64_t pages = 0;

    for (vpn_t page = range.start; page < range.end; page += geometry->pmd_pages) {
        pte_t *pte = &entry_at(geometry, table, LEVEL_PMD, page)->pte;

        if (*pte & PTE_USED) {
            change_entry(tlb, (struct pte_ref){tlb->mm, page, pte});
            pages += (int64_t)geometry->pmd_pages;
        }
    }
    return pages;
}

/* Leaves the range's shared tables. With the others, it gives each entry to `change_entry`. */
static int64_t change_range(struct hugetlb_change *change, struct page_range range,
                            change_entry_t *change_entry)
{
    struct mmu_gather *tlb = change->tlb;
    struct context *context = tlb->context;
    const struct kernel *kernel = kernel_of(context);
    int64_t pages = 0;

    for (vpn_t page = range.start; page < range.end; page = pud_range(kernel, page).end) {
        struct page_table *table = find_pmd_table(&kernel->geometry, &tlb->mm->root, page);
        vpn_t end = MIN(range.end, pud_range(kernel, page).end);

        if (!table)
            continue;
        lock_table(context, table);
        if (!huge_pmd_unshare(change, table, page) && change_entry)
            pages += change_entries(tlb, table, (struct page_range){page, end}, change_entry);
        work(context, COST_VMA_VISIT);
        unlock_table(context, table);
    }
    return pages;
}

static void zap_entry(struct mmu_gather *tlb, struct pte_ref ref)
{
    const struct kernel *kernel = kernel_of(tlb->context);
    struct folio *folio = pte_folio(kernel, *ref.pte);

    tlb_flush_range(tlb, LEVEL_PMD, ref.page, kernel->geometry.pmd_pages,
                    (struct pte_change){*ref.pte});
    *ref.pte = 0;
    folio->mapcount--;
    if (tlb_remove_pages(tlb, (struct gathered){.folio = folio, .references = 1}))
        tlb_flush_mmu(tlb);
    work(tlb->context, COST_PTE_ZAP);
}

void unmap_hugepage_range(struct mmu_gather *tlb, const struct address_space *mapping,
                          struct page_range range)
{
    struct hugetlb_change change;
    IN_FUNCTION(tlb->context, UNMAP_PAGE_RANGE);

    begin_change(&change, tlb, mapping);
    change_range(&change, range, zap_entry);
    tlb_end_vma(tlb, VM_HUGETLB);
    if (tlb->cause == CAUSE_DONTNEED)
        tlb_flush_mmu(tlb);
    end_change(&change);
}

/* Even a change that only adds rights is flushed. */
static void protect_entry(struct mmu_gather *tlb, struct pte_ref ref)
{
    const struct kernel *kernel = kernel_of(tlb->context);
    pte_t old = *ref.pte;

    *ref.pte = present_pte_modify(kernel, old, vma_lookup(ref.mm, ref.page)->page_prot);
    tlb_flush_range(tlb, LEVEL_PMD, ref.page, kernel->geometry.pmd_pages,
                    (struct pte_change){old, *ref.pte});
    work(tlb->context, COST_PTE_PROTECT);
}

int64_t hugetlb_change_protection(struct context *context, const struct vma *vma,
                                  struct page_range range)
{
    struct mmu_gather tlb = tlb_gather_mmu(context, vma->mm, CAUSE_MPROTECT);
    struct hugetlb_change change;

    begin_change(&change, &tlb, vma->mapping);

    int64_t pages = change_range(&change, range, protect_entry);

    tlb_flush_mmu_tlbonly(&tlb);
    end_change(&change);
    tlb_finish_mmu(&tlb);
    return pages;
}

void hugetlb_split(struct context *context, const struct vma *lower, const struct vma *upper)
{
    struct page_range table = pud_range(kernel_of(context), upper->start);

    if (!lower->mapping || table.start == upper->start || table.start < lower->start ||
        table.end > upper->end)
        return;

    struct mmu_gather tlb = tlb_gather_mmu(context, lower->mm, CAUSE_SPLIT);
    struct hugetlb_change change;

    begin_change(&change, &tlb, lower->mapping);
    change_range(&change, table, NULL);
    end_change(&change);
    tlb_finish_mmu(&tlb);
}
