/* What the checker and a user's policy are told of a fault. The handlers know of neither. */
#pragma once

#include "hw/mmu.h"
#include "kernel/mm/fault.h"
#include "kernel/tlb/deferral.h"
#include "kernel/tlb/policy.h"

/* A deferred unmap holds the old frame, but whoever reads it misses the stores to the new one. */
static inline void note_copy_outdated(const struct vm_fault *vmf)
{
    note_revoked(vmf->context, vmf->ref.mm, (struct page_range){vmf->ref.page, vmf->ref.page + 1},
                 VM_NONE, vmf->told_policy_at);
}

static inline void tell_policy(struct vm_fault *vmf, const struct vma *vma)
{
    bool writable = vma && vma->flags & VM_WRITE;
    bool outdates_copy = writable && vmf->write && unmap_is_deferred(vmf->ref.mm, vmf->ref.page);

    vmf->told_policy = true;
    vmf->told_policy_at = mmu_divide_translations(vmf->context);
    policy_fault(vmf->context, vmf->ref.mm, vmf->ref.page, vmf->write, writable);
    if (outdates_copy)
        note_copy_outdated(vmf);
}

static inline void hook_pte_locked(struct vm_fault *vmf)
{
    if (unlikely(vmf->kernel->policy))
        tell_policy(vmf, vmf->vma);
    vmf->met_gather = vmf->vma->mapping && vmf->ref.mm->open_gathers;
}

/* A private folio takes the place, for all threads at once, of a page that they may have cached. */
static inline void hook_folio_adopted(const struct vm_fault *vmf, const struct folio *folio)
{
    vpn_t first = vmf->ref.page >> folio->order << folio->order;

    if (vmf->orig_pte & PTE_PRESENT || vmf->met_gather)
        note_revoked_now(vmf->context, vmf->ref.mm,
                         (struct page_range){first, first + folio_nr_pages(folio)}, VM_NONE);
}

static inline void hook_fault_done(struct vm_fault *vmf)
{
    if (likely(!vmf->kernel->policy))
        return;
    if (!vmf->told_policy)
        tell_policy(vmf, vma_lookup(vmf->ref.mm, vmf->ref.page));

    const pte_t *pte = find_leaf(&vmf->kernel->geometry, &vmf->ref.mm->root, vmf->ref.page).pte;

    /* A read can leave the new copy writable, and a store to it then takes no further fault. */
    if (pte && *pte & PTE_VALID && *pte & PTE_WRITE &&
        setting(vmf->kernel->machine, P_HW_ACCESS_DIRTY) &&
        unmap_is_deferred(vmf->ref.mm, vmf->ref.page))
        note_copy_outdated(vmf);
}
