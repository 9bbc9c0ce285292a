/* The actions on memory, as real accesses and system calls. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <setjmp.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "native/runner/calls.h"
#include "native/runner/platform.h"

/* The C library names it only from version 2.37. */
enum { LINUX_MADV_COLLAPSE = 25 };

static int protection_of(const struct action *action)
{
    return (action->access >= ACCESS_READ ? PROT_READ : 0) |
           (action->access == ACCESS_WRITE ? PROT_WRITE : 0) | (action->executes ? PROT_EXEC : 0);
}

/* A signal handler has no other way to its thread. It is set only in the child processes. */
static _Thread_local sigjmp_buf *volatile fault_return;

static void on_fault(int number)
{
    if (fault_return)
        siglongjmp(*fault_return, 1);
    (void)signal(number, SIG_DFL);
}

void memory_catch_faults(void)
{
    struct sigaction action = {.sa_handler = on_fault, .sa_flags = SA_NODEFER};

    sigaction(SIGSEGV, &action, NULL);
    sigaction(SIGBUS, &action, NULL);
}

static _Noreturn void cannot(struct worker *worker, const struct action *action, const char *what)
{
    board_cannot(worker->board, action->line, what);
}

static void refuse(struct worker *worker, const struct action *action, const char *why)
{
    if (!action->may_fail)
        board_fail(worker->board, action->line, "region '%s': %s; mend the trace%s",
                   worker->board->words[action->name.word], why, try_advice(action));
    seat_add(&worker->seat->refused, 1);
}

/* strerror() would write to the C library's data. */
static void check_call(struct worker *worker, const struct action *action, bool succeeded)
{
    if (!succeeded)
        refuse(worker, action,
               errno == ENOMEM || errno == EFAULT ? "part of the range is not mapped"
                                                  : strerrordesc_np(errno));
}

static struct native_region *region_of(struct worker *worker, const struct action *action)
{
    struct native_region **kept = &worker->regions[name_hash(&action->name) % REMEMBERED_REGIONS];

    if (!*kept || !name_equal(&(*kept)->named.name, &action->name)) {
        sem_take(&worker->process->lock);
        *kept = space_region(&worker->process->space, action->name);
        sem_post(&worker->process->lock);
    }
    return *kept;
}

static int64_t bytes(const struct worker *worker, int64_t pages)
{
    return pages * worker->board->system.page_size;
}

/* Where the action's range starts; or NULL, once it has been refused. */
static char *range_start(struct worker *worker, const struct action *action,
                         const struct native_region *region)
{
    char *base = region->base;

    if (base && action->first + action->pages <= region->pages)
        return base + bytes(worker, action->first);
    refuse(worker, action, base ? "the range passes its end" : "it is not mapped");
    return NULL;
}

static struct file_part file_of(struct worker *worker, const struct action *action)
{
    if (action->backing == BACKING_ANONYMOUS)
        return (struct file_part){-1};
    if (action->backing == BACKING_DEVICE)
        cannot(worker, action, "device mappings, which need a driver");
    if (bytes(worker, action->file_page + action->pages) > FILE_STRIDE)
        cannot(worker, action, "files over 8 GiB");

    struct file_part file = board_file(worker->board, action->file, action->backing, action->line);

    file.offset += bytes(worker, action->file_page);
    return file;
}

static void ask_for_huge_pages(struct worker *worker, const struct action *action, char *start,
                               int64_t size)
{
    if (madvise(start, size, MADV_HUGEPAGE) || !worker->board->system.has_huge_pages)
        worker->board->caveat_lines[CAVEAT_NO_HUGE_PAGES] = action->line;
}

/* With a `start` of NULL the kernel chooses, and takes the action's address as a hint. */
static char *map_at(struct worker *worker, const struct action *action, char *start,
                    struct file_part file)
{
    int64_t size = bytes(worker, action->pages);
    int flags = worker->process->space.map_flags | (start ? MAP_FIXED : 0) |
                (action->shared ? MAP_SHARED : MAP_PRIVATE) |
                (action->backing == BACKING_ANONYMOUS ? MAP_ANONYMOUS : 0);

    /* Without a reservation, a pool that runs out would end the run at some later touch. */
    if (action->hugetlb)
        flags = (flags & ~MAP_NORESERVE) | MAP_HUGETLB |
                (worker->board->system.grows_hugetlb_pool ? MAP_NORESERVE : 0);
    start = mmap(start ? start : (char *)action->address, size, protection_of(action), flags,
                 file.descriptor, file.offset);
    if (start == MAP_FAILED && action->hugetlb && errno == ENOMEM)
        cannot(worker, action, "hugetlb pages beyond its pool, which vm.nr_hugepages sets");
    if (start == MAP_FAILED && action->placement == PLACE_WITHIN && errno == EINVAL)
        check_call(worker, action, false);
    else if (start == MAP_FAILED)
        board_fail_call(worker->board, action->line, "mmap");
    else if (action->huge)
        ask_for_huge_pages(worker, action, start, size);
    return start;
}

static char *slot_for(struct worker *worker, const struct action *action,
                      struct native_region *region, int64_t size)
{
    if (size > region->half) {
        sem_take(&worker->process->lock);
        space_assign_slot(&worker->process->space, worker->board, region, size, action->line);
        sem_post(&worker->process->lock);
    }
    return region->slot;
}

static void map(struct worker *worker, const struct action *action, struct native_region *region)
{
    int64_t size = bytes(worker, action->pages);
    struct file_part file = file_of(worker, action);
    char *start;

    if (action->placement == PLACE_WITHIN) {
        start = range_start(worker, action, region);
        if (start)
            map_at(worker, action, start, file);
        return;
    }
    region->in_slot = action->placement == PLACE_OWN_TABLES;
    region->backing = action->backing;
    region->shared = action->shared;
    region->file = file;
    start = (region->in_slot ? slot_for : platform_place)(worker, action, region, size);
    start = map_at(worker, action, start, file);
    region->pages = action->pages;
    region->base = start;
}

static void move(struct worker *worker, const struct action *action, struct native_region *region)
{
    char *from = region->base, *to;
    int64_t pages = action->pages ? action->pages : region->pages, size = bytes(worker, pages);
    bool to_slot = action->placement == PLACE_OWN_TABLES && (region->in_slot || !action->pages);

    if (!from) {
        refuse(worker, action, "it is not mapped");
        return;
    }
    to = (to_slot ? slot_for : platform_place)(worker, action, region, size);
    if (to_slot && to == from)
        to += region->half;

    int flags = to == from ? 0 : MREMAP_MAYMOVE | (to ? MREMAP_FIXED : 0);

    to = mremap(from, bytes(worker, region->pages), size, flags, to);
    check_call(worker, action, to != MAP_FAILED);
    if (to == MAP_FAILED)
        return;
    region->in_slot = to_slot;
    region->base = to;
    region->pages = pages;
}

/* The real break is the C library's. The kernel does the same for these two calls as for brk. */
static void resize_heap(struct worker *worker, const struct action *action,
                        struct native_region *region)
{
    struct action growth = *action;
    int64_t before = atomic_exchange(&region->pages, action->pages);

    if (!region->base) {
        region->base = slot_for(worker, action, region, HEAP_LIMIT);
        region->in_slot = true;
    }
    if (region->base != region->slot || region->half < HEAP_LIMIT ||
        bytes(worker, action->pages) > HEAP_LIMIT)
        board_fail(worker->board, action->line, "brk needs a name of its own, and at most 16 GiB");
    growth.access = ACCESS_WRITE;
    growth.pages -= before;
    if (growth.pages > 0)
        map_at(worker, &growth, region->base + bytes(worker, before), (struct file_part){-1});
    else if (growth.pages < 0)
        munmap(region->base + bytes(worker, action->pages), bytes(worker, -growth.pages));
}

static void check_room(struct worker *worker, const struct action *action,
                       const struct native_region *region)
{
    /* Other reads map the page of zeros, or clean pages that the kernel can drop. */
    bool takes_frames =
        action->access == ACCESS_WRITE || (region->shared && region->backing != BACKING_FILE);

    if (takes_frames && bytes(worker, action->pages) > worker->board->system.available_bytes)
        cannot(worker, action, "a touch of more memory than it has");
}

static void touch(struct worker *worker, const struct action *action, char *start)
{
    int64_t step = worker->board->system.page_size;
    char *end = start + bytes(worker, action->pages);
    char *volatile resume = start;
    sigjmp_buf jump;

    for (int key = 1; worker->process->uses_keys && key <= MAX_PROTECTION_KEY; key++)
        pkey_set(key, 0);
    if (sigsetjmp(jump, false)) {
        refuse(worker, action,
               "a page is unmapped, protected or past the end of its file, so a real process would "
               "die");
        resume += step;
    }
    fault_return = &jump;
    for (char *page = resume; page < end; page += step) {
        resume = page;
        /* Not zero: a page of zeros would skip the swap device. */
        if (action->access == ACCESS_WRITE)
            *(volatile char *)page = 1;
        else
            (void)*(volatile char *)page;
    }
    fault_return = NULL;
}

static int advice_of(enum action_kind kind)
{
    return kind == ACTION_DONTNEED ? MADV_DONTNEED : kind == ACTION_FREE ? MADV_FREE : MADV_PAGEOUT;
}

static int own_pidfd(struct native_process *process)
{
    if (!process->pidfd)
        process->pidfd = (int)syscall(SYS_pidfd_open, getpid(), 0);
    return process->pidfd;
}

static void send_batch(struct worker *worker)
{
    if (worker->batch_length == 0)
        return;

    int self = own_pidfd(worker->process), advice = advice_of(worker->batch_first.kind);
    long done =
        syscall(SYS_process_madvise, self, worker->batch, (size_t)worker->batch_length, advice, 0);
    int reason = done < 0 ? errno : ENOMEM;

    /* A kernel that lacks the call, or this use of it, refuses even an empty one. */
    if (done < 0 && syscall(SYS_process_madvise, self, worker->batch, 0L, advice, 0) < 0)
        cannot(worker, &worker->batch_first,
               "a batch, which process_madvise takes from Linux 6.13");
    while (worker->batch_length > 0)
        done -= (long)worker->batch[--worker->batch_length].iov_len;
    errno = reason;
    check_call(worker, &worker->batch_first, done == 0);
}

static void add_to_batch(struct worker *worker, const struct action *action, struct iovec range)
{
    if (!worker->batch)
        worker->batch = heap_alloc(IOV_MAX * sizeof *worker->batch);
    if (worker->batch_length == IOV_MAX || action->kind != worker->batch_first.kind)
        send_batch(worker);
    if (worker->batch_length == 0)
        worker->batch_first = *action;
    worker->batch[worker->batch_length++] = range;
}

static bool protect(struct worker *worker, const struct action *action, char *start, int64_t size)
{
    int key = (int)action->count;

    if (!action->sets_key)
        return mprotect(start, size, protection_of(action)) == 0;
    /* Keys are handed out from the lowest, and the trace's is allocated when it first fails. */
    while (pkey_mprotect(start, size, protection_of(action), key) != 0) {
        if (errno != EINVAL && errno != ENOSYS)
            return false;
        if (pkey_alloc(0, 0) < 0)
            cannot(worker, action, "this protection key");
    }
    /* A thread starts with no access to the pages of any key but 0. */
    worker->process->uses_keys = true;
    return true;
}

static bool advise(struct worker *worker, const struct action *action, char *start, int64_t size)
{
    static const int numbers[] = {
        [ADVICE_NOHUGEPAGE] = MADV_NOHUGEPAGE,
        [ADVICE_DONTFORK] = MADV_DONTFORK,
        [ADVICE_DOFORK] = MADV_DOFORK,
        [ADVICE_WIPEONFORK] = MADV_WIPEONFORK,
        [ADVICE_KEEPONFORK] = MADV_KEEPONFORK,
        [ADVICE_NORMAL] = MADV_NORMAL,
        [ADVICE_RANDOM] = MADV_RANDOM,
        [ADVICE_SEQUENTIAL] = MADV_SEQUENTIAL,
        [ADVICE_COLD] = MADV_COLD,
        [ADVICE_DONTNEED_LOCKED] = MADV_DONTNEED_LOCKED,
        [ADVICE_COLLAPSE] = LINUX_MADV_COLLAPSE,
    };

    if (action->advice != ADVICE_HUGEPAGE)
        return madvise(start, size, numbers[action->advice]) == 0;
    ask_for_huge_pages(worker, action, start, size);
    return true;
}

/* The sanitizers turn the C library's mlock() and munlock() into nothing. */
static bool lock_in_memory(struct worker *worker, const struct action *action, char *start,
                           int64_t size)
{
    if (syscall(SYS_mlock2, start, size, action->on_fault ? MLOCK_ONFAULT : 0) == 0)
        return true;
    /* The second call tells the limit from pages without rights, and root has no limit. */
    if (errno == EPERM || (errno == ENOMEM && geteuid() != 0 && msync(start, size, MS_ASYNC) == 0 &&
                           syscall(SYS_mlock2, start, size, MLOCK_ONFAULT) != 0))
        cannot(worker, action, "an mlock past the limit of 'ulimit -l'");
    return false;
}

static bool move_range(struct worker *worker, const struct action *action, char *start,
                       int64_t size)
{
    struct action landing = *action;

    landing.name = action->target;
    landing.first = action->target_first;

    char *to = range_start(worker, &landing, region_of(worker, &landing));
    int flags = MREMAP_MAYMOVE | MREMAP_FIXED | (action->keeps_source ? MREMAP_DONTUNMAP : 0);

    return !to || mremap(start, size, size, flags, to) == to;
}

/* A file can be written or truncated whatever has become of its mapping. */
static bool act_on_file(struct worker *worker, const struct action *action,
                        const struct native_region *region, char *start)
{
    int file = region->file.descriptor;
    int64_t offset = region->file.offset + bytes(worker, action->first);
    int64_t size = bytes(worker, action->pages);
    bool writes = action->kind == ACTION_WRITEBACK;

    if (region->backing == BACKING_ANONYMOUS)
        return (writes ? msync(start, size, MS_SYNC) : madvise(start, size, MADV_REMOVE)) == 0;
    if (writes)
        return sync_file_range(file, offset, size, SYNC_FILE_RANGE_WRITE_AND_WAIT) == 0;
    return fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset, size) == 0;
}

static void resize_file(struct worker *worker, const struct action *action,
                        const struct native_region *region)
{
    if (!region->base || region->backing == BACKING_ANONYMOUS)
        refuse(worker, action, "it maps no file");
    else if (region->file.descriptor == worker->board->files[region->backing])
        cannot(worker, action, "ftruncate without --boot");
    else
        check_call(worker, action,
                   ftruncate(region->file.descriptor, bytes(worker, action->pages)) == 0);
}

static bool call_on_range(struct worker *worker, const struct action *action,
                          struct native_region *region, char *start)
{
    int64_t size = bytes(worker, action->pages);

    switch (action->kind) {
    case ACTION_MPROTECT:
        return protect(worker, action, start, size);
    case ACTION_MADVISE:
        return advise(worker, action, start, size);
    case ACTION_MLOCK:
        return lock_in_memory(worker, action, start, size);
    case ACTION_MUNLOCK:
        return syscall(SYS_munlock, start, size) == 0;
    case ACTION_MOVE:
        return move_range(worker, action, start, size);
    case ACTION_MUNMAP:
        return munmap(start, size) == 0;
    case ACTION_WRITEBACK:
    case ACTION_TRUNCATE:
        return act_on_file(worker, action, region, start);
    case ACTION_GUP:
        return calls_get_user_pages(worker, action, start);
    case ACTION_MINCORE:
        return calls_mincore(worker, start, action->pages);
    case ACTION_MIGRATE:
        return platform_migrate(worker, action, start);
    default:
        if (action->kind == ACTION_PAGEOUT && region->backing != BACKING_FILE &&
            !worker->board->system.has_swap)
            worker->board->caveat_lines[CAVEAT_NO_SWAP] = action->line;
        return madvise(start, size, advice_of(action->kind)) == 0;
    }
}

static void perform_on_range(struct worker *worker, const struct action *action)
{
    struct native_region *region = region_of(worker, action);
    char *start = range_start(worker, action, region);

    if (!start)
        return;
    if (action->kind == ACTION_TOUCH) {
        check_room(worker, action, region);
        touch(worker, action, start);
    } else if (worker->in_batch) {
        add_to_batch(worker, action, (struct iovec){start, bytes(worker, action->pages)});
    } else {
        check_call(worker, action, call_on_range(worker, action, region, start));
    }
}

void memory_perform(struct worker *worker, const struct action *action)
{
    switch (action->kind) {
    case ACTION_MMAP:
        map(worker, action, region_of(worker, action));
        break;
    case ACTION_MREMAP:
        move(worker, action, region_of(worker, action));
        break;
    case ACTION_BATCH_BEGIN:
    case ACTION_BATCH_END:
        worker->in_batch = action->kind == ACTION_BATCH_BEGIN;
        send_batch(worker);
        break;
    case ACTION_BRK:
        resize_heap(worker, action, region_of(worker, action));
        break;
    case ACTION_MEMBARRIER:
        calls_membarrier(worker, action);
        break;
    case ACTION_ASSUME: /* a real kernel decides that for itself */
        break;
    case ACTION_READ_MAPS:
        calls_read_maps(worker, action);
        break;
    case ACTION_FTRUNCATE:
        resize_file(worker, action, region_of(worker, action));
        break;
    case ACTION_MEMORY_LIMIT:
    case ACTION_CGROUP_LIMIT:
    case ACTION_CGROUP_RECLAIM:
        platform_limit_memory(worker, action);
        break;
    default:
        perform_on_range(worker, action);
    }
}
