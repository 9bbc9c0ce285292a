/*
 * The kernel's view of page tables. An entry changes only under the lock of its table. A table may
 * be replaced while its lock is awaited, so the locking functions look again once they have it.
 */
#pragma once

#include "hw/burst.h"
#include "kernel/arch/arch.h"

enum {
    PTE_PRESENT = PTE_FIRST_SOFTWARE_BIT, /* it maps a frame, even if not valid for the hardware */
    PTE_READ = PTE_PRESENT << 1,          /* clear under PROT_NONE */
    PTE_SPECIAL = PTE_PRESENT << 2,       /* the zero page or device memory: no folio behind it */
    PTE_SWAP = PTE_PRESENT << 3,          /* its number is a swap slot */
    PTE_SWAP_EXCLUSIVE = PTE_PRESENT << 4,
    PTE_MIGRATING = PTE_PRESENT << 5, /* keeps its frame and rights until the folio is unlocked */
    /* No access of the model depends on these, but a change of them may need a flush. */
    PTE_EXEC = PTE_PRESENT << 6,
    PTE_PKEY = VM_PKEY,
};

/* The first block of frames is the huge zero page, and its first frame the zero page. */
enum { ZERO_FRAME = 0 };

struct ptdesc {
    struct spinlock lock;
    struct slab *slab;
    int sharers; /* the other address spaces that a hugetlb table is linked in */

    /* While it waits for lockless walkers. */
    struct list link;
    uint32_t space;
    uint64_t last_walk; /* the number of the last that may have entered it */

    _Alignas(struct page_table) char table[];
};

/* Whether a folio's reverse map has this entry. */
static inline bool pte_maps_folio(pte_t pte)
{
    return pte & (PTE_PRESENT | PTE_MIGRATING) && !(pte & PTE_SPECIAL);
}

static inline pte_t pte_mkpresent(pte_t pte)
{
    return (pte & ~(pte_t)PTE_MIGRATING) | PTE_PRESENT | (pte & PTE_READ ? PTE_VALID : 0);
}

static inline pte_t pte_mkmigrating(pte_t pte)
{
    return (pte & ~(pte_t)(PTE_PRESENT | PTE_VALID | PTE_CONTIGUOUS)) | PTE_MIGRATING;
}

static inline pte_t pte_with_pfn(pte_t pte, pfn_t pfn)
{
    return make_pte(pfn, pte & PTE_FLAGS);
}

static inline pte_t pte_advance_pfn(pte_t pte, vpn_t pages)
{
    return pte + (pages << PTE_NUMBER_SHIFT);
}

static inline pte_t mk_pte(pfn_t pfn, const struct vma *vma)
{
    return make_pte(pfn, vma->page_prot | PTE_PRESENT | PTE_YOUNG);
}

static inline pte_t pte_modify(pte_t pte, pte_t protection)
{
    pte =
        (pte & ~(pte_t)(PTE_VALID | PTE_READ | PTE_WRITE | PTE_EXEC | PTE_PKEY | PTE_CONTIGUOUS)) |
        protection;
    return pte & PTE_PRESENT ? pte : pte & ~(pte_t)PTE_VALID;
}

/* The same for a present entry. Some architectures have the accessed bit in each protection. */
static inline pte_t present_pte_modify(const struct kernel *kernel, pte_t pte, pte_t protection)
{
    pte = pte_modify(pte, protection);
    return pte & kernel->arch->modify_makes_young ? pte | PTE_YOUNG : pte;
}

/* Under PROT_NONE; or, in a VMA that allows access, marked by NUMA balancing. */
static inline bool pte_protnone(pte_t pte)
{
    return (pte & (PTE_PRESENT | PTE_READ)) == PTE_PRESENT;
}

/* Whether a TLB might hold this entry. */
static inline bool pte_accessible(const struct kernel *kernel, const struct mm *mm, pte_t pte)
{
    return pte & PTE_VALID || (pte & PTE_PRESENT && (mm->open_gathers || mm->deferral ||
                                                     kernel->arch->flushes_inaccessible));
}

static inline vpn_t pmd_start(const struct geometry *geometry, vpn_t page)
{
    return page & -geometry->pmd_pages;
}

static inline vpn_t pmd_round_up(const struct geometry *geometry, vpn_t page)
{
    return pmd_start(geometry, page + geometry->pmd_pages - 1);
}

static inline vpn_t pmd_addr_end(const struct geometry *geometry, vpn_t page, vpn_t end)
{
    return MIN(pmd_start(geometry, page) + geometry->pmd_pages, end);
}

/* NULL if a level above it is missing. */
static inline union table_entry *find_pmd(const struct kernel *kernel, const struct mm *mm,
                                          vpn_t page)
{
    struct page_table *table = find_pmd_table(&kernel->geometry, &mm->root, page);

    return table ? entry_at(&kernel->geometry, table, LEVEL_PMD, page) : NULL;
}

static inline struct page_table *find_pte_table(const struct kernel *kernel, struct mm *mm,
                                                vpn_t page)
{
    return find_leaf(&kernel->geometry, &mm->root, page).table;
}

static inline bool is_huge_mapped(const struct kernel *kernel, const struct mm *mm, vpn_t page)
{
    const union table_entry *pmd = find_pmd(kernel, mm, page);

    return pmd && pmd->pte & PTE_USED;
}

static inline pte_t *pte_in(const struct kernel *kernel, struct page_table *table, vpn_t page)
{
    return &entry_at(&kernel->geometry, table, LEVEL_PTE, page)->pte;
}

/* The first page from `page` on that has a table or a huge page, or `end`. */
vpn_t next_populated(const struct kernel *kernel, const struct mm *mm, vpn_t page, vpn_t end);

/* A table must be empty when it is freed. */
struct page_table *table_alloc(struct kernel *kernel, enum table_level level);
void table_free(struct context *context, uint32_t space, struct page_table *table);

/* Adds the missing tables over a page, and counts them. It lets no other CPU run. */
void pte_populate(struct kernel *kernel, struct mm *mm, vpn_t page, int *added);

/* These add tables down to the PUD or PMD entry, or below that, and pay for them. */
union table_entry *pud_alloc(struct context *context, struct mm *mm, vpn_t page);
union table_entry *pmd_alloc(struct context *context, struct mm *mm, vpn_t page);
void pte_alloc_missing(struct context *context, struct mm *mm, vpn_t page);

/* Gives the child each PUD and PMD table that the parent has under the VMA, even an empty one. */
void copy_upper_tables(struct context *context, struct mm *child, const struct vma *vma);

static inline void pte_alloc(struct context *context, struct mm *mm, vpn_t page)
{
    if (!find_pte_table(kernel_of(context), mm, page))
        pte_alloc_missing(context, mm, page);
}

static inline struct ptdesc *table_ptdesc(struct page_table *table)
{
    return container_of(table, struct ptdesc, table);
}

static inline struct page_table *ptdesc_table(struct ptdesc *ptdesc)
{
    return (struct page_table *)ptdesc->table;
}

static inline struct spinlock *table_lock(struct page_table *table)
{
    return &table_ptdesc(table)->lock;
}

static PER_PAGE void lock_table(struct context *context, struct page_table *table)
{
    spin_lock(context, table_lock(table), LOCK_PAGE_TABLE);
    begin_table_change(context, table);
}

static inline void unlock_table(struct context *context, struct page_table *table)
{
    end_table_change(table);
    spin_unlock(context, table_lock(table), LOCK_PAGE_TABLE);
}

/* Locks the PTE table over a page. Both members are NULL if there is none. */
struct leaf pte_offset_map_lock(struct context *context, struct mm *mm, vpn_t page);

/* The locked PMD table if a huge page is mapped there, or NULL. */
struct page_table *lock_huge_pmd(struct context *context, const struct mm *mm, vpn_t page);

/* An entry, and what is needed to flush it. */
struct pte_ref {
    struct mm *mm;
    vpn_t page;
    pte_t *pte;
};

static inline struct pte_ref pte_ref_at(struct pte_ref ref, vpn_t offset)
{
    return (struct pte_ref){ref.mm, ref.page + offset, ref.pte + offset};
}

static inline void assert_pte_locked(struct context *context, struct pte_ref ref)
{
    assert_costly_rule(table_lock(find_pte_table(kernel_of(context), ref.mm, ref.page))->holder ==
                       current(context));
}

/* Points `count` entries at consecutive pages of one folio. */
void set_ptes(struct context *context, struct pte_ref first, pte_t pte, vpn_t count);

static inline void set_pte_at(struct context *context, struct pte_ref ref, pte_t pte)
{
    set_ptes(context, ref, pte, 1);
}

/*
 * Begins a change of rights, and returns the first entry with the accessed and dirty bits of them
 * all. Unlike Linux it leaves them in place, so that a walk of the reverse map always finds them.
 */
pte_t modify_prot_start_ptes(struct context *context, struct pte_ref first, vpn_t count);

/* Empties a run of entries. It returns the same. */
pte_t get_and_clear_ptes(struct context *context, struct pte_ref first, vpn_t count);
pte_t ptep_clear_flush(struct context *context, enum flush_cause cause, struct pte_ref ref);
void wrprotect_ptes(struct context *context, struct pte_ref first, vpn_t count);

/* Clears accessed or dirty bits, of whole contiguous blocks. Returns those that any entry had. */
pte_t clear_young_dirty_ptes(const struct kernel *kernel, struct pte_ref first, vpn_t count,
                             pte_t bits);

/* What has happened to a run, now that the bits `cleared` are gone from it. */
struct pte_change run_change(struct pte_ref first, vpn_t count, pte_t cleared);

/* Clears the accessed bits of a run or of a huge PMD, and returns whether any was set. */
bool clear_flush_young_ptes(struct context *context, struct pte_ref first, vpn_t count);

/* Adds accessed, dirty or write bits to a PTE or a huge PMD. */
void ptep_set_access_flags(struct context *context, struct pte_ref ref, pte_t bits);

/*
 * How many entries from `first`, and at most `most`, map consecutive pages of its folio alike. Of
 * the write and dirty bits, only those in `respected` must agree.
 */
vpn_t folio_pte_batch(const struct kernel *kernel, const pte_t *first, vpn_t most, pte_t respected);

static inline bool pte_range_none(const pte_t *first, vpn_t count)
{
    for (vpn_t i = 0; i < count; i++)
        if (first[i])
            return false;
    return true;
}

/* Whether mprotect's change of an entry needs a flush. */
static inline bool pte_needs_flush(const struct kernel *kernel, pte_t old, pte_t updated)
{
    return !kernel->arch->pte_needs_flush || kernel->arch->pte_needs_flush(kernel, old, updated);
}

/* An executable entry has been set. It may let other CPUs run. */
void flush_icache_pte(struct context *context, const struct mm *mm, pte_t pte);

static inline void sync_icache(struct context *context, const struct mm *mm, pte_t pte)
{
    if (unlikely(pte & PTE_EXEC))
        flush_icache_pte(context, mm, pte);
}

static inline void update_mmu_cache_range(struct context *context, struct pte_ref first,
                                          vpn_t count)
{
    const struct arch_ops *arch = kernel_of(context)->arch;

    if (arch->update_mmu_cache_range)
        arch->update_mmu_cache_range(context, first.mm, first.page, count);
}
