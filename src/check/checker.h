/*
 * The stale-translation checker. It knows nothing of flushes. It is told when a frame or table is
 * freed, when a page is cleaned and when a call that takes access away returns; and it is asked
 * about every use of a cached translation that the page tables no longer back. Such a use is legal
 * unless one of those things happened after the translation was cached.
 */
#pragma once

#include <glib.h>

#include "check/violation.h"

/* Orders events even when they share a time. A cached translation keeps the stamp of its walk. */
typedef uint64_t stamp_t;

struct mark {
    stamp_t stamp;
    int64_t line;
};

struct revocation {
    struct mark mark;     /* its return */
    stamp_t cached_until; /* it covers translations cached up to then */
    uint32_t space;
    bool writes_only;
    uint64_t first_page, end_page;
};

/* A stale entry that outlives this many calls is still caught when its frame is freed. */
enum { REVOCATIONS_KEPT = 4096 };

/* A call that repeats one of so many before it takes its place, so that a loop evicts nothing. */
enum { REVOCATIONS_COMPARED = 4 };

struct frame_history {
    struct mark freed, cleaned;
};

enum { CHUNK_FRAMES = 512 };

/* What happens to all its frames at once is noted once, so that a huge page costs little. */
struct frame_chunk {
    struct frame_history all;
    struct frame_history *each; /* NULL until one frame has a history of its own */
};

struct checker {
    stamp_t stamp;
    struct frame_chunk *chunks;
    uint32_t chunk_count;
    struct revocation *revocations;
    uint64_t revocation_count;
    bool accepts_late_revocation;
    int64_t violation_count;
    struct violation violations[MAX_REPORTED_VIOLATIONS];
};

struct stale_use {
    struct violation access; /* all but kind, cause_line and the spaces */
    stamp_t cached_at;
    uint32_t space, cached_space;
    uint64_t page;
    uint32_t frame;
};

void checker_init(struct checker *checker);
void checker_release(struct checker *checker);

/* Makes room for frames below `count`. */
void checker_cover_frames(struct checker *checker, uint32_t count);

static inline struct mark checker_mark(struct checker *checker, int64_t line)
{
    return (struct mark){++checker->stamp, line};
}

/* Translations cached so far have at most this stamp, and later ones a higher. */
static inline stamp_t checker_divide(struct checker *checker)
{
    return checker->stamp++;
}

void checker_frames_freed(struct checker *checker, uint32_t first, uint32_t count, int64_t line);

/* The frames' contents were copied or written out, on the understanding that they stay so. */
void checker_frames_cleaned(struct checker *checker, uint32_t first, uint32_t count, int64_t line);

struct frame_history checker_frame_history(const struct checker *checker, uint32_t frame);

/* A call has returned. Its `mark.stamp` is filled in here. */
void checker_revoked(struct checker *checker, struct revocation revocation);

/* The latest call that has returned and forbids this use, or NULL. */
const struct revocation *checker_find_revocation(const struct checker *checker,
                                                 const struct stale_use *use);

enum judgement { USE_VIOLATES, USE_LEGAL, USE_LATE_BUT_ACCEPTED };

/* These record a use that is a violation. The second returns whether the walk was legal. */
enum judgement checker_judge_access(struct checker *checker, const struct stale_use *use);
bool checker_judge_walk(struct checker *checker, const struct stale_use *use, struct mark freed);
