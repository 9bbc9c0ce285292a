/* What a recorded thread does to its memory, as lines of the trace. */
#pragma once

#include "import/program/layout.h"

/* A trace's addresses have 47 bits. */
#define HINT_MASK ((UINT64_C(1) << 47) - 1)

static inline uint64_t round_down(uint64_t value, uint64_t unit)
{
    return value / unit * unit;
}

static inline uint64_t round_up(uint64_t value, uint64_t unit)
{
    return round_down(value + unit - 1, unit);
}

static inline uint64_t kibibytes(struct range range)
{
    return (range.end - range.start) / 1024;
}

static inline struct layout *layout_of(const struct recorded_thread *thread)
{
    return thread->process->layout;
}

enum { SMALLEST_HUGE_PAGE = 2 << 20 };

#define IMPOSSIBLE_CALLS "calls with an impossible address or size"
#define ADDRESS_LIMIT (UINT64_C(1) << 56)
#define LENGTH_LIMIT (UINT64_C(1) << 45)

/* Calls (memory.c) */

/* False if no address space has such a range. */
bool to_range(const struct program *program, uint64_t start, uint64_t length, struct range *range);

/* The thread's present call. Returns why it was skipped, or NULL. */
const char *memory_apply(struct recorded_thread *thread, enum outcome outcome, uint64_t result);

/* Faults (faults.c) */

void apply_fault(struct recorded_thread *thread, struct fault fault);

/* Before a release of the claimed range: touches it for faults that samples stood for. */
void place_sampled_faults(struct recorded_thread *thread, struct range range);

/* Calls that move pages or only take locks (other_calls.c). */

/* Lines that take mmap_lock, to write or to read, and change nothing. */
void lock_mappings(struct recorded_thread *thread, struct range range, bool writes);
void apply_membarrier(struct recorded_thread *thread);
void apply_mincore(struct recorded_thread *thread, struct range range);

/* Each returns an obstacle, or NULL. */
const char *apply_mbind(struct recorded_thread *thread, struct range range);
const char *apply_migration(struct recorded_thread *thread);

/* For a call that is about no mapping. If it can flush and has no line, returns its name. */
const char *apply_other_call(struct recorded_thread *thread);

/* Mapping, moving and unmapping (mapping.c) */

struct new_mapping {
    struct range range;
    uint64_t protection, flags; /* as mmap takes them */
    int64_t file;               /* 0 to find it by `descriptor`, or if it is anonymous for none */
    uint64_t descriptor, offset;
    bool has_small_pages; /* whatever the host's setting */
};

#define NO_DESCRIPTOR UINT64_MAX

/* Without the touches that follow a call. Returns the range, which hugetlb pages may lengthen. */
struct range add_mapping(struct recorded_thread *thread, struct new_mapping request);
void apply_mmap(struct recorded_thread *thread, struct new_mapping request);
void apply_munmap(struct recorded_thread *thread, struct range range);
const char *apply_mremap(struct recorded_thread *thread, struct range from, uint64_t result);
const char *apply_brk(struct recorded_thread *thread, uint64_t result);

/* Calls that change what is mapped already (advice.c). The range is claimed and tidied there. */

void apply_mprotect(struct recorded_thread *thread, struct range range, uint64_t protection,
                    int key); /* the key is -1 for none */
const char *apply_madvise(struct recorded_thread *thread, struct range range, uint64_t number);
const char *apply_process_madvise(struct recorded_thread *thread, uint64_t bytes);

/* Tracepoints show only a pointer to a call's ranges. Takes as many, from what faulted last. */
GArray *guess_ranges(struct recorded_thread *thread, uint64_t bytes, uint64_t count);

enum locking { UNLOCK, LOCK_NOW, LOCK_ON_FAULT };

void apply_mlock(struct recorded_thread *thread, struct range range, enum locking locking);

static inline enum locking locking_of_mlockall(uint64_t flags)
{
    return flags & LINUX_MCL_ONFAULT ? LOCK_ON_FAULT : LOCK_NOW;
}

/* Which file is which (file_names.c). A file is a number, and 0 is none. */

enum file_kind { FILE_ON_DISK, FILE_IN_MEMORY, FILE_OF_HUGETLB };

struct files *files_new(void);
void files_free(struct files *files);
void files_set_device(struct files *files, uint64_t device, enum file_kind kind);
int64_t file_new(struct files *files);

/* `path` may be "". It tells the kind of files that lie in no mounted file system. */
int64_t file_of_inode(struct files *files, uint64_t device, uint64_t inode, const char *path);

int64_t file_of_path(struct files *files, uint64_t hash, bool is_in_memory);
int64_t file_of_memfd(struct files *files, bool is_hugetlb);

/* System V shared memory. The size is 0 until one has been given; a size of 0 keeps it. */
int64_t file_of_segment(struct files *files, uint64_t id, uint64_t size, bool is_hugetlb);
uint64_t file_size(const struct files *files, int64_t file);
enum file_kind file_kind(const struct files *files, int64_t file);

/* Which file a descriptor names (descriptors.c) */

GTree *descriptors_new(void);
void descriptors_inherit(struct recorded_process *child, const struct recorded_process *parent);
void descriptor_set_file(struct recorded_process *process, uint64_t descriptor, int64_t file,
                         bool is_shared);
int64_t descriptor_file(const struct recorded_thread *thread, uint64_t descriptor);
bool descriptor_is_other_process(const struct recorded_process *process, uint64_t descriptor);

void descriptor_set_path(struct recorded_process *process, uint64_t descriptor, uint64_t hash,
                         bool is_in_memory);

/* The thread's present call, which did not fail, if it opens, copies or closes descriptors. */
void descriptors_apply(struct recorded_thread *thread, uint64_t result);

/* Mapped files (files.c) */

/* The number of the file that is being mapped. */
int64_t file_identify(struct recorded_thread *thread, const struct new_mapping *request);

/* The thread's present call, which did not fail. Returns whether it reached the trace. */
bool file_apply(struct recorded_thread *thread, uint64_t result);

/* Cleans the dirty pages of the shared files in the range. False if there are no such files. */
bool write_back(struct recorded_thread *thread, struct range range);

/* Regions (regions.c) */

/* Writes "VERB m[INDEX] FIRST COUNT REST": for one run, or for each mapping in the range. */
void write_range(struct recorded_thread *thread, const char *verb, const struct span *run,
                 const char *rest);
void write_each_run(struct recorded_thread *thread, struct range range, const char *verb,
                    const char *rest);

void set_protection(struct span *span, uint64_t protection);
const char *protection_word(const struct span *span);

/* Keeps transparent huge pages out of the range, if it is large enough for one. */
void forbid_huge_pages(struct recorded_thread *thread, struct range range);

/* Each makes a new region, at addresses that must be unmapped. The first returns its index. */
int map_region(struct recorded_thread *thread, struct span span, const char *options);
void map_data(struct recorded_thread *thread, struct range range);

void unmap_range(struct recorded_thread *thread, struct range range);

/*
 * Maps the parts of the range that the log has not: the program, its stack, or all before the log.
 * guess_around() reaches further, by how much the log has shown. guess_program() maps a private
 * file, and guess_file() a shared one.
 */
void guess_missing(struct recorded_thread *thread, struct range range);
void guess_around(struct recorded_thread *thread, struct range range);
void guess_program(struct recorded_thread *thread, struct range range);
void guess_file(struct recorded_thread *thread, struct range range);

/* The accesses that the log does not show (touches.c) */

void assume_touches(struct recorded_thread *thread, struct range range, enum occasion occasion);

/* Writes the touches that were held back. They stay so over a call that prepares huge pages. */
void settle_touches(struct recorded_process *process);
bool prepares_huge_pages(const struct recorded_process *process, const struct call *call);

void write_touch(struct recorded_thread *thread, const struct span *run, enum access access);
void touch_resident(struct recorded_thread *thread, struct range range, enum access access);

/* For a call that faults the range in. */
void populate(struct recorded_thread *thread, struct range range, enum access most);
