/* mprotect, after mm/mprotect.c. */
#include "kernel/mm/huge_memory.h"
#include "kernel/syscall_entry.h"
#include "kernel/tlb/tlbbatch.h"

/* Whether a store would only fault to be allowed, so that the entry may as well be writable now. */
static inline bool can_change_pte_writable(const struct kernel *kernel, const struct vma *vma,
                                           pte_t pte)
{
    if (!(pte & PTE_DIRTY) &&
        (vma->flags & VM_SHARED || !kernel->version.mprotect_grants_exclusive))
        return false;
    return vma->flags & VM_SHARED ||
           (!(pte & PTE_SPECIAL) && pte_page(kernel, pte)->flags & PG_EXCLUSIVE);
}

/* Neighbours are nearly always alike, so the architecture is asked only when the change differs. */
struct flush_verdict {
    pte_t old, updated;
    bool needed;
};

static inline bool needs_flush(const struct kernel *kernel, struct flush_verdict *last, pte_t old,
                               pte_t updated)
{
    if (((old ^ last->old) | (updated ^ last->updated)) & PTE_FLAGS)
        *last = (struct flush_verdict){old, updated,
                                       !kernel->arch->pte_needs_flush ||
                                           kernel->arch->pte_needs_flush(kernel, old, updated)};
    return last->needed;
}

/* Returns how many entries it changed. The table is locked. */
static int64_t change_ptes(struct mmu_gather *tlb, const struct vma *vma, struct pte_ref ref,
                           vpn_t end)
{
    struct context *context = tlb->context;
    const struct kernel *kernel = kernel_of(context);
    pte_t protection = vma->page_prot;
    bool may_upgrade = vma->flags & VM_WRITE && !(protection & PTE_WRITE);
    struct flush_verdict last = {0};
    vpn_t run = 0; /* of entries that need a flush, up to this one */
    int64_t changed = 0;

    for (; ref.page < end; ref = pte_ref_at(ref, 1)) {
        if (*ref.pte & PTE_PRESENT) {
            pte_t old = ptep_get_and_clear(context, ref);
            pte_t updated = pte_modify(old, protection);

            if (may_upgrade && can_change_pte_writable(kernel, vma, updated))
                updated |= PTE_WRITE;
            set_pte_at(context, ref, updated);
            changed++;
            if (needs_flush(kernel, &last, old, updated)) {
                run++;
                continue;
            }
        } else if (*ref.pte & PTE_MIGRATING) {
            *ref.pte = pte_modify(*ref.pte, protection);
        }
        if (run)
            tlb_flush_range(tlb, LEVEL_PTE, ref.page - run, run);
        run = 0;
    }
    if (run)
        tlb_flush_range(tlb, LEVEL_PTE, end - run, run);
    return changed;
}

/* The same, or -1 if there is no table after all. */
static int64_t change_pte_range(struct mmu_gather *tlb, const struct vma *vma, vpn_t start,
                                vpn_t end)
{
    struct context *context = tlb->context;

    tlb_change_page_size(tlb, false);

    struct leaf leaf = pte_offset_map_lock(context, tlb->mm, start);

    if (!leaf.table)
        return -1;
    flush_tlb_batched_pending(context, tlb->mm);

    int64_t changed = change_ptes(tlb, vma, (struct pte_ref){tlb->mm, start, leaf.pte}, end);

    spend_many(context, COST_PTE_SCAN, end - start);
    work_many(context, COST_PTE_PROTECT, (uint64_t)changed);
    unlock_table(context, leaf.table);
    return changed;
}

/* Before gathers were used here, POWER flushed the whole range if any entry in it had changed. */
static void flush_without_gather(struct mmu_gather *tlb, const struct vma *vma,
                                 struct page_range range, int64_t policy)
{
    tlb_discard_range(tlb);
    if (policy == MPROTECT_PID)
        flush_tlb_mm(tlb->context, CAUSE_MPROTECT, vma->mm, 0);
    else
        flush_tlb(tlb->context, &(struct tlb_flush){FLUSH_RANGE, CAUSE_MPROTECT, vma->mm,
                                                    range.start, .end = range.end});
}

static void change_protection(struct mmu_gather *tlb, const struct vma *vma,
                              struct page_range range)
{
    struct context *context = tlb->context;
    const struct kernel *kernel = kernel_of(context);
    int64_t policy = consult(context->machine, P_MPROTECT_FLUSH);
    bool any_changed = false;
    IN_FUNCTION(context, CHANGE_PROTECTION);

    work(context, COST_VMA_VISIT);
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
        else if (change_huge_pmd(tlb, vma, page))
            changed = 1;
        if (changed >= 0)
            page = next;
        any_changed |= changed > 0;
    }
    if (policy != MPROTECT_SINGLE && any_changed)
        flush_without_gather(tlb, vma, range, policy);
    tlb_end_vma(tlb, vma->flags);
}

static unsigned changed_flags(const struct kernel *kernel, const struct vma *vma, unsigned access)
{
    unsigned flags = (vma->flags & ~VM_ACCESS_FLAGS) | access;

    if (flags == vma->flags || flags & VM_SHARED)
        return flags;
    if (access & VM_WRITE)
        return flags | VM_ACCOUNT;
    return kernel->version.mprotect_drops_account && !vma->mapping && !vma->anon_vma
               ? flags & ~VM_ACCOUNT
               : flags;
}

/* Returns where it stopped: at the range's end, or at a hole. */
static vpn_t mprotect_fixup(struct mmu_gather *tlb, struct page_range range, unsigned access)
{
    struct context *context = tlb->context;
    vpn_t page = range.start;

    for (struct vma *vma; page < range.end && (vma = vma_lookup(tlb->mm, page));) {
        struct page_range part = {page, MIN(vma->end, range.end)};
        unsigned flags = changed_flags(kernel_of(context), vma, access);

        if (flags != vma->flags) {
            vma = vma_isolate(context, vma, part.start, part.end);
            vma_start_write(context, vma);
            vma_set_flags(vma, flags);
            change_protection(tlb, vma_merge(context, vma), part);
        }
        page = part.end;
    }
    return page;
}

const char *sys_mprotect(struct context *context, struct page_range range, unsigned access_flags)
{
    struct mm *mm = current(context)->mm;
    IN_SYSCALL(context, MPROTECT, MPROTECT);

    down_write(context, &mm->mmap_lock);
    omit_flushes_of(context, OMIT_MPROTECT);

    struct mmu_gather tlb = tlb_gather_mmu(context, mm, CAUSE_MPROTECT);
    vpn_t reached = mprotect_fixup(&tlb, range, access_flags);

    tlb_finish_mmu(&tlb);
    omit_flushes_of(context, OMIT_NONE);
    if (!(access_flags & VM_WRITE))
        note_revoked_now(context, mm, (struct page_range){range.start, reached},
                         access_flags & VM_READ);
    mmap_write_unlock(context, mm);
    return reached < range.end ? NOT_MAPPED : NULL;
}
