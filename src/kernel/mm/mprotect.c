/* mprotect, after mm/mprotect.c. */
#include "kernel/mm/mprotect.h"

#include "kernel/mm/huge_memory.h"
#include "kernel/mm/hugetlb.h"
#include "kernel/mm/rmap.h"
#include "kernel/syscall_entry.h"
#include "kernel/tlb/tlbbatch.h"

bool can_change_pte_writable(const struct kernel *kernel, const struct vma *vma, pte_t pte)
{
    if (!(vma->flags & VM_WRITE))
        return false;
    if (vma->flags & VM_SHARED)
        return pte & PTE_DIRTY;
    return (pte & PTE_DIRTY || behaves(kernel, MPROTECT_GRANTS_EXCLUSIVE)) &&
           !(pte & PTE_SPECIAL) && page_anon_exclusive(kernel, pte_pfn(pte));
}

bool pte_can_map_prot_numa(const struct context *context, const struct vma *vma, pte_t pte)
{
    const struct kernel *kernel = kernel_of(context);

    if (pte_protnone(pte) || pte & PTE_SPECIAL)
        return false;
    if (pte & PTE_HUGE && !behaves(kernel, NUMA_SPARES_HUGE))
        return true;

    const struct folio *folio = pte_folio(kernel, pte);

    if (folio_lru_type(folio) == LRU_FILE && folio->flags & PG_DIRTY)
        return false;
    return vma->flags & VM_SHARED || (!folio_maybe_mapped_shared(kernel, folio) &&
                                      (vma->mm->users > 1 || folio->node != context->cpu->socket));
}

static vpn_t mprotect_folio_pte_batch(const struct kernel *kernel, const pte_t *first, vpn_t most)
{
    return behaves(kernel, BATCHES_ALL_PTES) && !(*first & PTE_SPECIAL)
               ? folio_pte_batch(kernel, first, most, PTE_WRITE)
               : 1;
}

/* The run is set again in parts, for some of its pages may become writable and others not. */
static void change_present_ptes(struct mmu_gather *tlb, const struct vma *vma, struct pte_ref first,
                                vpn_t count)
{
    const struct kernel *kernel = kernel_of(tlb->context);
    pte_t old = modify_prot_start_ptes(tlb->context, first, count);
    bool prot_numa = tlb->cause == CAUSE_NUMA_HINT;

    for (vpn_t done = 0, part; done < count; done += part) {
        pte_t updated =
            present_pte_modify(kernel, pte_advance_pfn(old, done), prot_numa ? 0 : vma->page_prot);
        bool writable = !prot_numa && can_change_pte_writable(kernel, vma, updated);

        for (part = 1; done + part < count; part++)
            if (!prot_numa &&
                can_change_pte_writable(kernel, vma, pte_advance_pfn(updated, part)) != writable)
                break;
        if (writable)
            updated |= PTE_WRITE;
        set_ptes(tlb->context, pte_ref_at(first, done), updated, part);
        if (pte_needs_flush(kernel, old, updated))
            tlb_flush_range(tlb, LEVEL_PTE, first.page + done, part,
                            (struct pte_change){old, updated});
    }
}

static bool is_plain_page(const struct kernel *kernel, pte_t pte)
{
    return !(pte & (PTE_SPECIAL | PTE_EXEC)) && !folio_test_large(pte_folio(kernel, pte));
}

/*
 * The entry at `ref` has just been changed from `old`. Single pages after it whose entries are
 * alike come to the same, and are changed with it. Returns how many.
 */
static vpn_t change_like_ptes(struct mmu_gather *tlb, const struct vma *vma, struct pte_ref ref,
                              pte_t old, vpn_t most)
{
    const struct kernel *kernel = kernel_of(tlb->context);
    pte_t updated = *ref.pte;
    bool writable = can_change_pte_writable(kernel, vma, updated);
    vpn_t count = 0;

    for (pte_t *pte = ref.pte + 1; count < most && !((*pte ^ old) & PTE_FLAGS); pte++, count++) {
        pte_t changed = *pte ^ ((old ^ updated) & PTE_FLAGS);

        if (!is_plain_page(kernel, changed) ||
            can_change_pte_writable(kernel, vma, changed) != writable)
            break;
        *pte = changed;
    }
    if (count && pte_needs_flush(kernel, old, updated))
        tlb_flush_range(tlb, LEVEL_PTE, ref.page + 1, count, (struct pte_change){old, updated});
    return count;
}

/* Returns how many entries it changed, or -1 if there is no table after all. */
static int64_t change_pte_range(struct mmu_gather *tlb, const struct vma *vma, vpn_t start,
                                vpn_t end)
{
    struct context *context = tlb->context;
    int64_t changed = 0;
    uint64_t runs = 0;
    bool prot_numa = tlb->cause == CAUSE_NUMA_HINT;

    tlb_change_page_size(tlb, false);

    struct leaf leaf = pte_offset_map_lock(context, tlb->mm, start);
    struct pte_ref ref = {tlb->mm, start, leaf.pte};

    if (!leaf.table)
        return -1;
    flush_tlb_batched_pending(context, tlb->mm);
    for (vpn_t count; ref.page < end; ref = pte_ref_at(ref, count)) {
        pte_t old = *ref.pte;

        count = 1;
        if (old & PTE_PRESENT) {
            count = mprotect_folio_pte_batch(kernel_of(context), ref.pte, end - ref.page);
            if (prot_numa && !pte_can_map_prot_numa(context, vma, *ref.pte))
                continue;
            change_present_ptes(tlb, vma, ref, count);
            sync_icache(context, tlb->mm, *ref.pte);
            runs++;
            if (!prot_numa && is_plain_page(kernel_of(context), *ref.pte)) {
                count += change_like_ptes(tlb, vma, ref, old, end - ref.page - 1);
                runs += count - 1;
            }
            changed += (int64_t)count;
        } else if (*ref.pte & PTE_MIGRATING && !prot_numa) {
            *ref.pte = pte_modify(*ref.pte, vma->page_prot);
        }
    }
    work_many(context, COST_PTE_SCAN, end - start);
    work_on_ptes(context, leaf.table, COST_PTE_PROTECT, runs, (uint64_t)changed);
    unlock_table(context, leaf.table);
    return changed;
}

/* Before gathers were used here, POWER flushed the whole range if any entry in it had changed. */
static void flush_without_gather(struct mmu_gather *tlb, const struct vma *vma,
                                 struct page_range range, int64_t policy)
{
    tlb_discard_range(tlb);
    if (policy == MPROTECT_PID)
        flush_tlb_mm(tlb->context, tlb->cause, vma->mm, 0);
    else
        flush_tlb(tlb->context, &(struct tlb_flush){FLUSH_RANGE, tlb->cause, vma->mm, range.start,
                                                    .end = range.end});
}

/* Returns how many pages it changed. */
static int64_t change_protection(struct mmu_gather *tlb, const struct vma *vma,
                                 struct page_range range)
{
    struct context *context = tlb->context;
    const struct kernel *kernel = kernel_of(context);
    int64_t policy = consult(context->machine, P_MPROTECT_FLUSH);
    int64_t pages = 0;
    IN_FUNCTION(context, CHANGE_PROTECTION);

    spend_many(context, COST_VMA_PROTECT, tlb->cause == CAUSE_MPROTECT);
    work(context, COST_VMA_VISIT);
    if (vma->flags & VM_HUGETLB)
        return hugetlb_change_protection(context, vma, range);
    for (vpn_t page = range.start;
         (page = next_populated(kernel, tlb->mm, page, range.end)) < range.end;) {
        vpn_t next = pmd_addr_end(&kernel->geometry, page, range.end);
        int64_t changed = -1;

        if (policy != MPROTECT_SINGLE)
            tlb_discard_range(tlb);
        if (!is_huge_mapped(kernel, tlb->mm, page))
            changed = change_pte_range(tlb, vma, page, next);
        else if (next - page < kernel->geometry.pmd_pages)
            split_huge_pmd(context, tlb->mm, page);
        else
            changed = change_huge_pmd(tlb, vma, page);
        if (changed >= 0)
            page = next;
        pages += MAX(changed, 0);
    }
    if (policy != MPROTECT_SINGLE && pages)
        flush_without_gather(tlb, vma, range, policy);
    tlb_end_vma(tlb, vma->flags);
    return pages;
}

int64_t change_prot_numa(struct context *context, const struct vma *vma, struct page_range range)
{
    struct mmu_gather tlb = tlb_gather_mmu(context, vma->mm, CAUSE_NUMA_HINT);
    int64_t pages = change_protection(&tlb, vma, range);

    count_many(context, N_NUMA_PTE_UPDATES, pages);
    tlb_finish_mmu(&tlb);
    return pages;
}

static unsigned changed_flags(const struct kernel *kernel, const struct vma *vma, unsigned access,
                              int pkey)
{
    unsigned flags = (vma->flags & ~VM_ACCESS_FLAGS) | access;

    if (pkey != NO_PKEY)
        flags = (flags & ~VM_PKEY) | (unsigned)pkey << VM_PKEY_SHIFT;
    if (flags == vma->flags || flags & VM_SHARED)
        return flags;
    if (access & VM_WRITE)
        return flags | VM_ACCOUNT;
    return !vma->mapping && !vma->anon_vma && behaves(kernel, MPROTECT_DROPS_ACCOUNT)
               ? flags & ~VM_ACCOUNT
               : flags;
}

/*
 * Returns where it stopped: at the range's end, or at a hole. `unshared` grows over the locked
 * private memory that becomes writable, and so is to get its copies now.
 */
static vpn_t mprotect_fixup(struct mmu_gather *tlb, struct page_range range, unsigned access,
                            int pkey, struct page_range *unshared)
{
    struct context *context = tlb->context;
    vpn_t page = range.start;

    for (struct vma *vma; page < range.end && (vma = vma_lookup(tlb->mm, page));) {
        struct page_range part = {page, MIN(vma->end, range.end)};
        unsigned flags = changed_flags(kernel_of(context), vma, access, pkey);

        if (access & VM_WRITE && (vma->flags & (VM_WRITE | VM_SHARED | VM_LOCKED)) == VM_LOCKED)
            *unshared = (struct page_range){unshared->end ? unshared->start : part.start, part.end};
        if (flags != vma->flags)
            change_protection(tlb, vma_modify_flags(context, vma, part.start, part.end, flags),
                              part);
        page = part.end;
    }
    return page;
}

const char *sys_mprotect(struct context *context, struct page_range range, unsigned access_flags,
                         int pkey)
{
    struct mm *mm = current(context)->mm;
    IN_SYSCALL(context, MPROTECT, MPROTECT);

    down_write(context, &mm->mmap_lock);
    if (cuts_hugetlb_page(kernel_of(context), mm, range)) {
        mmap_write_unlock(context, mm);
        return CUTS_HUGETLB_PAGE;
    }
    omit_flushes_of(context, OMIT_MPROTECT);

    struct mmu_gather tlb = tlb_gather_mmu(context, mm, CAUSE_MPROTECT);
    struct page_range unshared = {0};
    vpn_t reached = mprotect_fixup(&tlb, range, access_flags, pkey, &unshared);

    tlb_finish_mmu(&tlb);
    omit_flushes_of(context, OMIT_NONE);
    note_revoked_now(context, mm, (struct page_range){range.start, reached}, access_flags);
    mmap_write_unlock(context, mm);
    if (unshared.end)
        mm_populate(context, unshared);
    return reached < range.end ? NOT_MAPPED : NULL;
}
