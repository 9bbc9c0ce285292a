#include "check/checker.h"

#include <string.h>

static const struct {
    const char *name, *meaning;
} kinds[VIOLATION_KIND_COUNT] = {
    {"freed-frame", "an access through a stale entry to a freed frame"},
    {"lost-store", "a store through a stale entry, lost because its page had been cleaned"},
    {"freed-table", "a walk through a freed page table"},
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
    g_free(checker->frames);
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
    uint32_t known = checker->frame_capacity;

    if (count <= known)
        return;
    checker->frame_capacity = MAX(count, known + known / 4);
    checker->frames = g_renew(struct frame_history, checker->frames, checker->frame_capacity);
    memset(checker->frames + known, 0,
           (checker->frame_capacity - known) * sizeof(*checker->frames));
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
    const struct frame_history *frame = &checker->frames[use->frame];

    if (frame->freed.stamp > use->cached_at)
        return convict(checker, use, VIOLATION_FREED_FRAME, frame->freed.line);
    if (use->access.write && frame->cleaned.stamp > use->cached_at)
        return convict(checker, use, VIOLATION_LOST_STORE, frame->cleaned.line);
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
