#include "check/checker.h"

#include <string.h>

#include "util/hints.h"

static const struct {
    const char *name, *meaning;
} kinds[VIOLATION_KIND_COUNT] = {
    {"freed-frame", "an access through a stale entry to a freed frame"},
    {"lost-store", "a store through a stale entry, lost because its page had been cleaned"},
    {"freed-table", "a walk through a freed or reused page table"},
    {"late-revocation", "an access begun after the call that revoked it had returned"},
};

const char *violation_name(enum violation_kind kind)
{
    return kinds[kind].name;
}

const char *violation_meaning(enum violation_kind kind)
{
    return kinds[kind].meaning;
}

void checker_init(struct checker *checker)
{
    *checker = (struct checker){.revocations = g_new(struct revocation, REVOCATIONS_KEPT)};
}

void checker_release(struct checker *checker)
{
    for (uint32_t i = 0; i < checker->chunk_count; i++)
        g_free(checker->chunks[i].each);
    g_free(checker->chunks);
    g_free(checker->revocations);
}

static struct revocation *nth_call(struct checker *checker, uint64_t number)
{
    return &checker->revocations[number % REVOCATIONS_KEPT];
}

static bool supersedes(const struct revocation *later, const struct revocation *earlier)
{
    return later->first_page == earlier->first_page && later->end_page == earlier->end_page &&
           later->space == earlier->space && later->writes_only == earlier->writes_only &&
           later->cached_until >= earlier->cached_until;
}

void checker_revoked(struct checker *checker, struct revocation revocation)
{
    uint64_t place = checker->revocation_count++;

    for (uint64_t age = 1; age <= MIN(place, REVOCATIONS_COMPARED); age++) {
        if (supersedes(&revocation, nth_call(checker, place - age))) {
            for (uint64_t gap = place - age; gap + 1 < place; gap++)
                *nth_call(checker, gap) = *nth_call(checker, gap + 1);
            checker->revocation_count = place--;
            break;
        }
    }
    revocation.mark.stamp = ++checker->stamp;
    *nth_call(checker, place) = revocation;
}

void checker_cover_frames(struct checker *checker, uint32_t count)
{
    uint32_t known = checker->chunk_count, needed = count / CHUNK_FRAMES + 1;

    if (needed <= known)
        return;
    checker->chunk_count = MAX(needed, known + known / 4);
    checker->chunks = g_renew(struct frame_chunk, checker->chunks, checker->chunk_count);
    memset(checker->chunks + known, 0, (checker->chunk_count - known) * sizeof(*checker->chunks));
}

/* Where to note what happens to the frames from `*frame` to `end`. It steps over those covered. */
static struct frame_history *next_history(struct checker *checker, uint32_t *frame, uint32_t end)
{
    struct frame_chunk *chunk = &checker->chunks[*frame / CHUNK_FRAMES];

    if (unlikely(end - *frame >= CHUNK_FRAMES) && *frame % CHUNK_FRAMES == 0) {
        *frame += CHUNK_FRAMES;
        return &chunk->all;
    }
    if (unlikely(!chunk->each))
        chunk->each = g_new0(struct frame_history, CHUNK_FRAMES);
    return &chunk->each[(*frame)++ % CHUNK_FRAMES];
}

void checker_frames_freed(struct checker *checker, uint32_t first, uint32_t count, int64_t line)
{
    for (uint32_t frame = first; frame != first + count;)
        next_history(checker, &frame, first + count)->freed = checker_mark(checker, line);
}

void checker_frames_cleaned(struct checker *checker, uint32_t first, uint32_t count, int64_t line)
{
    for (uint32_t frame = first; frame != first + count;)
        next_history(checker, &frame, first + count)->cleaned = checker_mark(checker, line);
}

static struct mark later(struct mark a, struct mark b)
{
    return a.stamp > b.stamp ? a : b;
}

struct frame_history checker_frame_history(const struct checker *checker, uint32_t frame)
{
    const struct frame_chunk *chunk = &checker->chunks[frame / CHUNK_FRAMES];
    const struct frame_history *own =
        chunk->each ? &chunk->each[frame % CHUNK_FRAMES] : &chunk->all;

    return (struct frame_history){later(own->freed, chunk->all.freed),
                                  later(own->cleaned, chunk->all.cleaned)};
}

static enum judgement convict(struct checker *checker, const struct stale_use *use,
                              enum violation_kind kind, int64_t cause_line)
{
    if (checker->violation_count < MAX_REPORTED_VIOLATIONS) {
        struct violation *violation = &checker->violations[checker->violation_count];

        *violation = use->access;
        violation->kind = kind;
        violation->by_walk |= kind == VIOLATION_FREED_TABLE;
        violation->space = use->space;
        violation->cached_space = use->cached_space;
        violation->cause_line = cause_line;
    }
    checker->violation_count++;
    return USE_VIOLATES;
}

const struct revocation *checker_find_revocation(const struct checker *checker,
                                                 const struct stale_use *use)
{
    uint64_t kept = MIN(checker->revocation_count, REVOCATIONS_KEPT);

    for (uint64_t age = 1; age <= kept; age++) {
        const struct revocation *call =
            &checker->revocations[(checker->revocation_count - age) % REVOCATIONS_KEPT];

        if (call->mark.stamp <= use->cached_at)
            break;
        if (call->space == use->space && use->cached_at <= call->cached_until &&
            use->page >= call->first_page && use->page < call->end_page &&
            (use->access.write || !call->writes_only))
            return call;
    }
    return NULL;
}

enum judgement checker_judge_access(struct checker *checker, const struct stale_use *use)
{
    struct frame_history frame = checker_frame_history(checker, use->frame);

    if (frame.freed.stamp > use->cached_at)
        return convict(checker, use, VIOLATION_FREED_FRAME, frame.freed.line);
    if (use->access.write && frame.cleaned.stamp > use->cached_at)
        return convict(checker, use, VIOLATION_LOST_STORE, frame.cleaned.line);
    /* The switch to this address space should have revoked every other one's entries. */
    if (use->cached_space != use->space)
        return convict(checker, use, VIOLATION_LATE_REVOCATION, 0);

    const struct revocation *call = checker_find_revocation(checker, use);

    if (!call)
        return USE_LEGAL;
    return checker->accepts_late_revocation
               ? USE_LATE_BUT_ACCEPTED
               : convict(checker, use, VIOLATION_LATE_REVOCATION, call->mark.line);
}

bool checker_judge_walk(struct checker *checker, const struct stale_use *use, struct mark freed)
{
    return freed.stamp <= use->cached_at ||
           convict(checker, use, VIOLATION_FREED_TABLE, freed.line) != USE_VIOLATES;
}
