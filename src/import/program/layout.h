/*
 * A recorded address space. Each mmap of the log is a region of the trace, and every address is
 * written as an offset in one. So the trace holds on any page size, where addresses would collide.
 */
#pragma once

#include "import/program/phases.h"
#include "workload/action.h"

/* The region m[INDEX], where the index is its place in the layout's array. */
struct mapping {
    struct range range;
    uint64_t live_bytes;
    int64_t file;    /* 0 for none */
    uint64_t offset; /* in that */
    uint64_t reach;  /* the most that its faults can have mapped */
    int64_t synced;  /* the event of its last writeback */
    struct event_ref emptied;
};

enum content { CONTENT_DATA, CONTENT_RESERVE, CONTENT_STACK, CONTENT_FILE };

enum span_flag {
    SPAN_EXECUTES = 1,
    SPAN_SHARED = 2,
    SPAN_LOCKED = 4,
    SPAN_DONTFORK = 8,
    SPAN_HUGETLB = 16,
};

/* Mapped addresses that are alike. */
struct span {
    struct range range;
    int mapping;
    enum access access;
    enum content content;
    unsigned flags;
    bool is_resident;     /* by a fault in the log */
    bool may_be_resident; /* since before the log */
    bool is_read_in;      /* by the snapshot, since it could not be written without a fault */
    bool is_forked;       /* and that is because a relative had the page too */
    struct event_ref last_use;
};

/* Shared anonymous memory is a file too, of shmem. */
static inline bool span_has_file(const struct span *span)
{
    return span->content == CONTENT_FILE || span->flags & SPAN_SHARED;
}

enum { RECENT_FAULTS = 256 };

struct layout {
    GTree *spans;
    GArray *mappings;
    GQueue empty_mappings;
    uint64_t program_break; /* 0 until the log shows it */
    int heap;               /* the mapping that brk last grew, or -1 */
    bool is_known;          /* the log has shown it from its start */
    bool has_calls;
    uint64_t fault_count, recent_faults[RECENT_FAULTS]; /* their addresses, as a ring */
    struct file_maps *file_maps;
    struct phases *syncs;
    /* Whether a write copies its page depends on whether a child still has it. Each may be NULL. */
    struct phases *children_leave, *leaves_parent;
    GQueue children;
    struct layout *parent; /* or NULL if that is gone */
    GList sibling_link;
    int64_t born, last_fork; /* events */
    int64_t last_shared_file;
    uint64_t future_locks; /* the flags of mlockall, if new mappings are locked */
};

#define EVERYTHING ((struct range){0, UINT64_MAX})

struct layout *layout_new(void);
void layout_free(struct layout *layout);
bool layout_is_empty(const struct layout *layout);

/* Makes the thread wait for every other that has used the layout. */
void layout_follow_all(struct layout *layout, struct recorded_thread *thread);
struct layout *layout_fork(struct layout *layout, struct recorded_thread *parent);

static inline struct mapping *layout_mapping(const struct layout *layout, int index)
{
    return &g_array_index(layout->mappings, struct mapping, index);
}

/* The first span that overlaps the range, or NULL. */
struct span *layout_find(const struct layout *layout, struct range range);

#define for_each_span(span, layout, within)                     \
    for (struct span *span = layout_find(layout, within); span; \
         span = layout_find(layout, (struct range){span->range.end, (within).end}))

/* The unmapped addresses around `address`, within `bounds`. */
struct range layout_gap(const struct layout *layout, uint64_t address, struct range bounds);

enum likeness { SAME_MAPPING, SAME_STATE };

/* Takes from the front of `rest` the next mapped range that is alike in that way. */
bool layout_next_run(const struct layout *layout, struct range *rest, enum likeness likeness,
                     struct span *run);

/* Orders the thread's use of the range after earlier ones, and makes spans end at its edges. */
void layout_claim(struct layout *layout, struct recorded_thread *thread, struct range range);

/* Joins the spans in and next to the range that no longer differ. */
void layout_tidy(struct layout *layout, struct range range);

/* An index for a new mapping, which may have served before. */
int layout_add_mapping(struct layout *layout, struct recorded_thread *thread,
                       struct mapping mapping);

/* Gives a mapping other addresses, or another file. */
void layout_redefine(struct layout *layout, int index, struct range range, int64_t file,
                     uint64_t offset);

/* The range must be unmapped. */
void layout_insert(struct layout *layout, struct recorded_thread *thread, struct span span);

/* The range must be claimed. If a mapping is to get new spans, `keep_mappings` saves its index. */
void layout_remove(struct layout *layout, struct recorded_thread *thread, struct range range,
                   bool keep_mappings);
