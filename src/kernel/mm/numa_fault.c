/* Hinting faults, on the entries that NUMA balancing has made inaccessible. After mm/memory.c. */
#include "kernel/interference.h"
#include "kernel/mm/fault.h"
#include "kernel/mm/migrate.h"
#include "kernel/mm/mprotect.h"
#include "kernel/mm/rmap.h"
#include "kernel/sched/numa_balancing.h"

static pte_t accessible_pte(const struct vm_fault *vmf, pte_t pte)
{
    pte = pte_modify(pte, vmf->vma->page_prot) | PTE_YOUNG;
    return can_change_pte_writable(vmf->kernel, vmf->vma, pte) ? pte | PTE_WRITE : pte;
}

/* No TLB can have an inaccessible entry, so this needs no flush. */
static void numa_rebuild_mapping(const struct vm_fault *vmf, const struct folio *folio)
{
    struct context *context = vmf->context;
    const struct geometry *geometry = &vmf->kernel->geometry;
    struct pte_ref ref = vmf->ref;

    if (*ref.pte & PTE_HUGE) {
        *ref.pte = accessible_pte(vmf, *ref.pte);
        work(context, COST_PTE_PROTECT);
        update_mmu_cache_range(context, ref, 1);
        return;
    }

    vpn_t address = folio_address(folio, ref.page, *ref.pte);
    vpn_t start = MAX(MAX(address, vmf->vma->start), pmd_start(geometry, ref.page));
    vpn_t end =
        pmd_addr_end(geometry, ref.page, MIN(address + folio_nr_pages(folio), vmf->vma->end));

    for (ref.page = start; ref.page < end; ref.page++) {
        ref.pte = pte_in(vmf->kernel, vmf->table, ref.page);
        if (pte_protnone(*ref.pte) && pte_pfn(*ref.pte) == folio->pfn + (ref.page - address)) {
            set_pte_at(context, ref, accessible_pte(vmf, *ref.pte));
            work(context, COST_PTE_PROTECT);
            update_mmu_cache_range(context, ref, 1);
        }
    }
}

static bool migrate_misplaced_folio_prepare(const struct vm_fault *vmf, struct folio *folio,
                                            struct folio_queue *isolated)
{
    bool is_shared_code =
        vmf->vma->flags & VM_EXEC && folio_maybe_mapped_shared(vmf->kernel, folio);

    if (folio_lru_type(folio) == LRU_FILE && (is_shared_code || folio->flags & PG_DIRTY))
        return false;
    /* The migration is asynchronous: it waits for neither a lock nor the disk. */
    return !(folio->flags & PG_LOCKED) && !folio_under_io(vmf->context, folio) &&
           folio_isolate_lru(folio, isolated);
}

/* Locks the fault's table again, if its entry is as it was. */
static bool relock(struct vm_fault *vmf)
{
    if (!(vmf->orig_pte & PTE_HUGE))
        return vmf_lock_pte(vmf);
    vmf->table = lock_huge_pmd(vmf->context, vmf->ref.mm, vmf->ref.page);
    if (vmf->table && *vmf->ref.pte != vmf->orig_pte)
        unlock_table(vmf->context, g_steal_pointer(&vmf->table));
    return vmf->table;
}

enum fault_result do_numa_page(struct vm_fault *vmf)
{
    struct context *context = vmf->context;
    struct folio *folio = pte_folio(vmf->kernel, vmf->orig_pte = *vmf->ref.pte);
    struct hinting_fault fault = {folio->node, folio_nr_pages(folio), folio->last_pid,
                                  .was_local = folio->node == context->cpu->socket,
                                  .is_writable = accessible_pte(vmf, vmf->orig_pte) & PTE_WRITE};
    struct folio_queue isolated;
    bool is_locked = true;
    IN_FUNCTION(context, NUMA_FAULT);
    FOR_NUMA_BALANCING(context);

    count(context, N_NUMA_HINT_FAULTS);
    count_many(context, N_NUMA_HINT_FAULTS_LOCAL, fault.was_local);
    vmf->vma->numa.pids_active[1] |= numa_pid_bit(context);
    folio_queue_init(&isolated);
    fault.failed_to_migrate = should_numa_migrate_memory(context, folio);
    if (fault.failed_to_migrate && migrate_misplaced_folio_prepare(vmf, folio, &isolated)) {
        unlock_table(context, vmf->table);
        work_on_lru(context, folio->lruvec, 1);

        int64_t moved = migrate_pages(context, context->cpu->socket, &isolated);

        count_many(context, N_NUMA_PAGES_MIGRATED, moved);
        fault.failed_to_migrate = !moved;
        fault.node = moved ? context->cpu->socket : fault.node;
        is_locked = !moved && relock(vmf);
    }
    if (is_locked) {
        numa_rebuild_mapping(vmf, pte_folio(vmf->kernel, vmf->orig_pte));
        unlock_table(context, vmf->table);
    }
    task_numa_fault(context, &fault);
    return FAULT_DONE;
}
