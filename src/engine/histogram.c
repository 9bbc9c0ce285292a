#include "engine/histogram.h"

#include <glib.h>

void histogram_seek(struct histogram *histogram, ps_t duration)
{
    histogram->minimum = histogram->count ? MIN(histogram->minimum, duration) : duration;
    histogram->maximum = MAX(histogram->maximum, duration);
    histogram->last = duration;
    histogram->last_bucket = &histogram->buckets[histogram_bucket(duration)];
}

void histogram_merge(struct histogram *total, const struct histogram *part)
{
    if (part->count == 0)
        return;
    total->minimum = total->count ? MIN(total->minimum, part->minimum) : part->minimum;
    total->maximum = MAX(total->maximum, part->maximum);
    total->count += part->count;
    for (int i = histogram_bucket(part->minimum); i <= histogram_bucket(part->maximum); i++)
        total->buckets[i] += part->buckets[i];
}

static ps_t bucket_middle(int bucket)
{
    int shift = MAX(0, (bucket >> HISTOGRAM_SUB_BITS) - 1);
    ps_t lowest = (ps_t)(bucket - (shift << HISTOGRAM_SUB_BITS)) << shift;

    return lowest + ((ps_t)1 << shift) / 2;
}

ps_t histogram_percentile(const struct histogram *histogram, int percent)
{
    int64_t wanted = (histogram->count * percent + 99) / 100;
    int bucket = histogram_bucket(histogram->minimum);

    for (int64_t seen = histogram->buckets[bucket]; seen < wanted;)
        seen += histogram->buckets[++bucket];
    return CLAMP(bucket_middle(bucket), histogram->minimum, histogram->maximum);
}
