/* Durations in fixed memory: 32 buckets an octave, so a percentile is within 2%. */
#pragma once

#include "util/hints.h"
#include "util/time.h"

enum {
    HISTOGRAM_SUB_BITS = 5,
    HISTOGRAM_BUCKETS = (64 - HISTOGRAM_SUB_BITS) << HISTOGRAM_SUB_BITS,
};

struct histogram {
    int64_t count;
    ps_t minimum, maximum;
    /* Most durations repeat the one before, whose bucket is then known. */
    ps_t last;
    int64_t *last_bucket;
    int64_t buckets[HISTOGRAM_BUCKETS];
};

static inline int histogram_bucket(ps_t duration)
{
    int shift = 63 - HISTOGRAM_SUB_BITS - __builtin_clzll(duration | 1 << HISTOGRAM_SUB_BITS);

    return (shift << HISTOGRAM_SUB_BITS) + (int)(duration >> shift);
}

void histogram_seek(struct histogram *histogram, ps_t duration);

static inline void histogram_add_many(struct histogram *histogram, ps_t duration, int64_t count)
{
    if (unlikely(duration != histogram->last || !histogram->last_bucket))
        histogram_seek(histogram, duration);
    histogram->count += count;
    *histogram->last_bucket += count;
}

static inline void histogram_add(struct histogram *histogram, ps_t duration)
{
    histogram_add_many(histogram, duration, 1);
}

void histogram_merge(struct histogram *total, const struct histogram *part);

/* The least duration that `percent` of the samples do not exceed; 0 if there are none. */
ps_t histogram_percentile(const struct histogram *histogram, int percent);
