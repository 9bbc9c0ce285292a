/* The actions on named regions. */
#include <inttypes.h>

#include "hw/mmu.h"
#include "kernel/mm/frames.h"
#include "kernel/mm/huge_memory.h"
#include "sim/layout.h"

/* No access needs so many faults unless its page is taken away between them. */
enum { THRASHING_FAULTS = 3 };

struct file {
    struct name name;
    enum backing backing;
    struct address_space *mapping;
};

static struct region *region_named(struct thread *thread, struct name name)
{
    if (!thread->last_region || !name_equal(&thread->last_region->name, &name))
        thread->last_region =
            name_table_get(thread->run, thread->process->regions, name, sizeof(struct region));
    return thread->last_region;
}

/* Acts on a call's result: a refusal is counted under `try`, and is an error otherwise. */
static bool succeeded(struct context *context, const struct action *action, const char *refusal)
{
    if (refusal && !action->may_fail)
        trace_fail(context, "a real kernel would refuse this call on %s: %s; mend the trace%s",
                   name_text(thread_of(context)->run, action->name), refusal, try_advice(action));
    count_many(context, N_REFUSED, refusal != NULL);
    return !refusal;
}

static unsigned access_flags(const struct action *action)
{
    return (action->access >= ACCESS_READ ? VM_READ : 0) |
           (action->access == ACCESS_WRITE ? VM_WRITE : 0) | (action->executes ? VM_EXEC : 0);
}

static const struct file *open_file(struct context *context, const struct action *action)
{
    struct run *run = thread_of(context)->run;
    struct file *file = name_table_get(run, run->files, action->file, sizeof(*file));
    enum mapping_kind kind = action->backing == BACKING_FILE    ? MAPPING_FILE
                             : action->backing == BACKING_TMPFS ? MAPPING_SHMEM
                                                                : MAPPING_DEVICE;

    if (!file->mapping)
        file->mapping = mapping_new(context, kind);
    file->backing = action->backing;
    if (file->mapping->kind != kind)
        trace_fail(context,
                   "%s is more than one of file, tmpfs and device; give them different names",
                   name_text(run, action->file));
    return file;
}

static void map_region(struct context *context, const struct action *action, struct region *region)
{
    struct run *run = thread_of(context)->run;
    const struct file *file =
        action->backing == BACKING_ANONYMOUS ? NULL : open_file(context, action);
    vpn_t unit = action->hugetlb ? run->machine->geometry.pmd_pages : 1;
    struct mmap_request request = {
        .pages = ((vpn_t)action->pages + unit - 1) / unit * unit,
        .flags = access_flags(action) | (action->shared ? VM_SHARED : 0) |
                 (action->huge ? VM_HUGEPAGE : 0) | (action->hugetlb ? VM_HUGETLB : 0),
        .mapping = file ? file->mapping : NULL,
        .pgoff = (uint64_t)action->file_page,
    };

    if (action->placement == PLACE_WITHIN) {
        request.start = region->start + (vpn_t)action->first;
        succeeded(context, action, sys_mmap(context, &request));
        return;
    }
    if (action->placement == PLACE_NEAR) {
        request.start = to_pages(run, (int64_t)action->address);
        request.is_hint = true;
    } else if (action->placement == PLACE_AT) {
        request.start = action->address >> run->machine->geometry.page_shift;
        if (!request.start || request.start + request.pages > to_pages(run, USER_ADDRESS_LIMIT))
            trace_fail(context, "a mapping must lie above address 0 and below 128 TiB; move it");
    } else if (action->placement == PLACE_OWN_TABLES) {
        if (request.pages > region->half)
            assign_slot(context, region, request.pages);
        request.start = region->slot;

        const struct vma *there = find_vma(current(context)->mm, request.start);

        if (there && there->start < request.start + request.pages)
            trace_fail(context, "region %s is still mapped; munmap it first, or use another name",
                       name_text(run, action->name));
    }
    if (succeeded(context, action, request.pages ? sys_mmap(context, &request) : "its size is 0")) {
        region->start = request.start;
        region->pages = request.pages;
        region->in_slot = action->placement == PLACE_OWN_TABLES;
        region->is_heap = false;
        region->file = file;
        region->file_page = request.pgoff;
    }
}

static void remap_region(struct context *context, const struct action *action,
                         struct region *region)
{
    struct page_range from = {region->start, region->start + region->pages};
    vpn_t pages = action->pages ? (vpn_t)action->pages : region->pages;
    bool to_slot = action->placement == PLACE_OWN_TABLES && (region->in_slot || !action->pages);
    vpn_t to = to_pages(thread_of(context)->run, (int64_t)action->address);

    if (to_slot) {
        if (pages > region->half)
            assign_slot(context, region, pages);
        to = region->start == region->slot ? region->slot + region->half : region->slot;
    }
    if (succeeded(context, action,
                  sys_mremap(context, from, pages, &to,
                             action->placement == PLACE_NEAR ? MREMAP_TO_HINT : 0))) {
        region->start = to;
        region->pages = pages;
        region->in_slot = to_slot;
        region->is_heap = false;
    }
}

static void resize_heap(struct context *context, const struct action *action, struct region *region)
{
    vpn_t pages = (vpn_t)action->pages, most = to_pages(thread_of(context)->run, HEAP_LIMIT);

    if (pages > most || (region->pages && !region->is_heap))
        trace_fail(context,
                   pages > most ? "heap %s would pass 16 GiB; use mmap for so much"
                                : "region %s is not a heap; give brk a name of its own",
                   name_text(thread_of(context)->run, action->name));
    if (!region->is_heap) {
        assign_slot(context, region, most);
        region->start = region->slot;
        region->is_heap = region->in_slot = true;
    }

    /* As under the C library's lock, the next thread's call starts from this one's break. */
    vpn_t before = region->pages;

    region->pages = pages;
    if (!succeeded(context, action,
                   sys_brk(context, region->start + before, region->start + pages)))
        region->pages = before;
}

static void report_segfault(struct context *context, const struct action *action, vpn_t page,
                            vpn_t offset)
{
    const struct vma *vma = vma_lookup(current(context)->mm, page);
    bool is_allowed = vma && vma->flags & (action->access == ACCESS_WRITE ? VM_WRITE : VM_READ);
    const char *state = !vma                   ? "not mapped"
                        : is_allowed           ? "past the end of its file"
                        : vma->flags & VM_READ ? "read-only"
                                               : "protected with none";

    /* A violation is the greater news, and may well be why the process got here. */
    if (context->machine->checker.violation_count) {
        end_run(context, SIM_FINISHED);
        return;
    }
    trace_fail(context,
               "a real process would die of %s: it %s page %" PRIu64 " of %s, which is %s; "
               "%s first, or end the line with `try`",
               is_allowed ? "SIGBUS" : "SIGSEGV",
               action->access == ACCESS_WRITE ? "writes" : "reads", offset,
               name_text(thread_of(context)->run, action->name), state,
               is_allowed ? "lengthen the file" : "map it or change its rights");
}

/* Faults until the access succeeds. Returns false where a real process would get a signal. */
static bool access_page(struct context *context, vpn_t page, bool write)
{
    for (int faults = 0; !mmu_access(context, page, write); faults++) {
        /* Reclaim can take the page again and again, and no step is taken meanwhile. */
        if (faults >= THRASHING_FAULTS && now(context) >= thread_of(context)->run->deadline)
            end_run(context, SIM_BOUNDED);
        if (!do_page_fault(context, page, write))
            return false;
    }
    return true;
}

/*
 * About what the host needs once the range has been touched, if its folios are as large as can be.
 */
static uint64_t least_host_bytes(struct context *context, struct page_range range, bool write)
{
    struct machine *machine = context->machine;
    vpn_t pages = range.end - range.start;

    if (!write || kernel_of(context)->has_had_limit)
        return pages * sizeof(pte_t);

    const struct vma *vma = vma_lookup(current(context)->mm, range.start);
    int64_t sizes = setting(machine, P_MTHP) | setting(machine, P_PAGE_SIZE);
    int order = (int)g_bit_storage(sizes >> machine->geometry.page_shift) - 1;

    if (vma && vma->flags & VM_HUGETLB)
        order = machine->geometry.pmd_shift;
    else if (!vma || vma->mapping)
        order = 0;
    else if (thp_enabled(machine, vma->flags))
        order = machine->geometry.pmd_shift;
    return pages * FRAME_BYTES + (pages >> order) * sizeof(struct folio);
}

/* Accesses pages from `page` on without events, if it can. Returns how many. */
static vpn_t try_burst(struct context *context, vpn_t page, vpn_t end, bool write)
{
    struct run *run = thread_of(context)->run;

    /* run.max_events counts the steps of all threads in their order. */
    if (!burst_would_pay(context, end - page) || setting(run->machine, P_MAX_EVENTS))
        return 0;

    vpn_t done =
        access_burst(context, page, end, write, MIN(run->deadline, this_rq(context)->slice_end));

    /* The caller has counted the first one's step. */
    if (done)
        run->steps_to_check -= (int64_t)done - 1;
    return done;
}

static void touch(struct context *context, const struct action *action, struct page_range range)
{
    struct run *run = thread_of(context)->run;
    bool write = action->access == ACCESS_WRITE;
    uint64_t needed = least_host_bytes(context, range, write);

    if (needed > run->machine->arena.bytes)
        check_room_for_pages(run->machine, needed - run->machine->arena.bytes);
    for (vpn_t page = range.start; page < range.end && take_step(context, run); page++) {
        vpn_t accessed = try_burst(context, page, range.end, write);

        if (accessed) {
            page += accessed - 1;
        } else if (!access_page(context, page, write)) {
            if (!action->may_fail)
                report_segfault(context, action, page, (vpn_t)action->first + page - range.start);
            count(context, N_REFUSED);
        }
    }
}

static const char *advise(struct context *context, const struct action *action,
                          struct advised_range advised)
{
    struct thread *thread = thread_of(context);

    if (!thread->batching)
        return sys_madvise(context, advised);
    /* An array grows by doubling. */
    if (thread->batch_bytes == 2 * sizeof(advised) * thread->batch->len) {
        charge_memory(thread->run, 2 * sizeof(advised), "end the batch sooner");
        thread->batch_bytes += 2 * sizeof(advised);
    }
    g_array_append_val(thread->batch, advised);
    thread->batch_may_fail |= action->may_fail;
    return NULL;
}

static void begin_batch(struct thread *thread)
{
    if (!thread->batch)
        thread->batch = g_array_new(false, false, sizeof(struct advised_range));
    g_array_set_size(thread->batch, 0);
    thread->batching = true;
    thread->batch_may_fail = false;
}

static void end_batch(struct context *context, struct thread *thread)
{
    const GArray *batch = thread->batch;
    const char *refusal =
        batch->len ? sys_process_madvise(context, (struct advised_range *)batch->data, batch->len)
                   : NULL;

    thread->batching = false;
    if (refusal && !thread->batch_may_fail)
        trace_fail(context,
                   "a real kernel would refuse this batch: %s; mend the trace, or end its "
                   "lines with `try`",
                   refusal);
    count_many(context, N_REFUSED, refusal != NULL);
}

/* A file can be written or truncated even while the region is being unmapped. */
static const char *act_on_file(struct context *context, const struct action *action,
                               const struct region *region, struct page_range range)
{
    const struct vma *vma = vma_lookup(current(context)->mm, range.start);
    struct address_space *mapping = region->file ? region->file->mapping
                                    : vma        ? vma->mapping
                                                 : NULL;
    uint64_t first = region->file_page + (uint64_t)action->first;

    if (!mapping)
        return "it is not a file, a device or shared memory";
    if (action->kind == ACTION_WRITEBACK) {
        sys_writeback(context, mapping, first, first + (uint64_t)action->pages);
        return NULL;
    }

    vpn_t end = range.end;

    /* Shared memory has no file to open, so this is MADV_REMOVE, which stops at locked pages. */
    for_each_vma_in(part, current(context)->mm, range.start, range.end)
        if (!region->file && part->flags & VM_LOCKED)
            end = MIN(end, MAX(part->start, range.start));
    if (end > range.start)
        sys_truncate(context, mapping, first, first + (end - range.start));
    return end < range.end ? "the pages are locked" : NULL;
}

static const char *resize_file(struct context *context, const struct action *action,
                               const struct region *region)
{
    if (!region->file || region->file->backing == BACKING_DEVICE)
        return "it maps no file";
    sys_ftruncate(context, region->file->mapping, (uint64_t)action->pages);
    return NULL;
}

struct action with_file_of_region(struct thread *thread, const struct action *action)
{
    struct action told = *action;
    bool reaches_file = action->kind == ACTION_TOUCH || action->kind == ACTION_GUP ||
                        action->kind == ACTION_MLOCK || action->kind == ACTION_MREMAP;
    const struct region *region = reaches_file ? region_named(thread, action->name) : NULL;

    if (region && region->file) {
        told.backing = region->file->backing;
        told.file = region->file->name;
        told.file_page = (int64_t)region->file_page;
    }
    return told;
}

/* Whether the action lies within a region that has been mapped. */
static bool fits(struct context *context, const struct action *action, const struct region *region)
{
    bool gives_size = action->kind == ACTION_MREMAP || action->kind == ACTION_FTRUNCATE;
    vpn_t end = gives_size ? 0 : (vpn_t)(action->first + action->pages);

    if (likely(region->pages && end <= region->pages))
        return true;
    if (action->may_fail) {
        count(context, N_REFUSED);
        return false;
    }

    const char *name = name_text(thread_of(context)->run, action->name);

    if (!region->pages && !region->is_heap)
        trace_fail(context,
                   "region %s is not mapped yet in this process; put an mmap before this line",
                   name);
    trace_fail(context,
               "the range ends at page %" PRIu64 ", but region %s has %" PRIu64
               " pages; shorten the range, or map more",
               end, name, region->pages);
}

static const char *move_range(struct context *context, const struct action *action,
                              struct page_range range)
{
    struct action landing = *action;
    const struct region *target = region_named(thread_of(context), action->target);
    vpn_t to = target->start + (vpn_t)action->target_first;

    landing.name = action->target;
    landing.first = action->target_first;
    if (!fits(context, &landing, target))
        return NULL;
    return sys_mremap(context, range, range.end - range.start, &to,
                      action->keeps_source ? MREMAP_KEEPS_SOURCE : 0);
}

static const char *give_named_advice(struct context *context, const struct action *action,
                                     struct page_range range)
{
    static const struct {
        unsigned set, cleared;
    } flags[] = {
        [ADVICE_HUGEPAGE] = {VM_HUGEPAGE, VM_NOHUGEPAGE},
        [ADVICE_NOHUGEPAGE] = {VM_NOHUGEPAGE, VM_HUGEPAGE},
        [ADVICE_DONTFORK] = {VM_DONTCOPY, 0},
        [ADVICE_DOFORK] = {0, VM_DONTCOPY},
        [ADVICE_WIPEONFORK] = {VM_WIPEONFORK, 0},
        [ADVICE_KEEPONFORK] = {0, VM_WIPEONFORK},
        [ADVICE_NORMAL] = {0, VM_RAND_READ | VM_SEQ_READ},
        [ADVICE_RANDOM] = {VM_RAND_READ, VM_SEQ_READ},
        [ADVICE_SEQUENTIAL] = {VM_SEQ_READ, VM_RAND_READ},
    };

    if (action->advice == ADVICE_COLLAPSE)
        return sys_madvise_collapse(context, range);
    if (action->advice < G_N_ELEMENTS(flags))
        return sys_madvise_flags(context, range, flags[action->advice].set,
                                 flags[action->advice].cleared);
    return advise(context, action,
                  (struct advised_range){
                      range, action->advice == ADVICE_COLD ? ADVISE_COLD : ADVISE_DONTNEED_LOCKED});
}

static const char *call_on_range(struct context *context, const struct action *action,
                                 const struct region *region, struct page_range range)
{
    switch (action->kind) {
    case ACTION_MPROTECT:
        return sys_mprotect(context, range, access_flags(action),
                            action->sets_key ? (int)action->count : NO_PKEY);
    case ACTION_MLOCK:
        return sys_mlock(context, range, action->on_fault ? VM_LOCKED_MASK : VM_LOCKED);
    case ACTION_MUNLOCK:
        return sys_mlock(context, range, 0);
    case ACTION_MADVISE:
        return give_named_advice(context, action, range);
    case ACTION_MOVE:
        return move_range(context, action, range);
    case ACTION_MUNMAP:
        return sys_munmap(context, range);
    case ACTION_DONTNEED:
        return advise(context, action, (struct advised_range){range, ADVISE_DONTNEED});
    case ACTION_FREE:
        return advise(context, action, (struct advised_range){range, ADVISE_FREE});
    case ACTION_PAGEOUT:
        return advise(context, action, (struct advised_range){range, ADVISE_PAGEOUT});
    case ACTION_MIGRATE:
        return sys_move_pages(context, range, action->sets_node ? (int)action->count : ANY_NODE);
    case ACTION_MINCORE:
        return sys_mincore(context, range);
    case ACTION_ASSUME:
        assume_entries(context, range, action->access != ACCESS_NONE);
        return NULL;
    case ACTION_GUP:
        return sys_get_user_pages_fast(context, range, action->access == ACCESS_WRITE);
    default:
        return act_on_file(context, action, region, range);
    }
}

void run_memory_action(struct context *context, const struct action *action)
{
    struct thread *thread = thread_of(context);

    if (action->kind == ACTION_BATCH_BEGIN) {
        begin_batch(thread);
        return;
    }
    if (action->kind == ACTION_BATCH_END) {
        end_batch(context, thread);
        return;
    }

    struct region *region = region_named(thread, action->name);
    vpn_t start = region->start + (vpn_t)action->first;
    struct page_range range = {start, start + (vpn_t)action->pages};

    if (action->kind == ACTION_BRK) {
        resize_heap(context, action, region);
        return;
    }
    if ((action->kind != ACTION_MMAP || action->placement == PLACE_WITHIN) &&
        !fits(context, action, region))
        return;
    if (action->kind == ACTION_MMAP)
        map_region(context, action, region);
    else if (action->kind == ACTION_MREMAP)
        remap_region(context, action, region);
    else if (action->kind == ACTION_TOUCH)
        touch(context, action, range);
    else if (action->kind == ACTION_FTRUNCATE)
        succeeded(context, action, resize_file(context, action, region));
    else if (action->pages)
        succeeded(context, action, call_on_range(context, action, region, range));
}
