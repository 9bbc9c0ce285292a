#include "import/program/file_maps.h"

#include "util/compare.h"

/* An index rests this long before it serves again, so its last user has mostly been waited for. */
enum { RESTING_MAPPINGS = 256 };

/* Spans do not overlap, so their ends order them. */
static int compare_spans(gconstpointer first, gconstpointer second, gpointer data G_GNUC_UNUSED)
{
    uint64_t a = ((const struct span *)first)->range.end,
             b = ((const struct span *)second)->range.end;

    return COMPARE(a, b);
}

static void span_free(gpointer span)
{
    event_ref_set(&((struct span *)span)->last_use, NULL);
    g_free(span);
}

struct layout *layout_new(void)
{
    struct layout *layout = g_new0(struct layout, 1);

    layout->spans = g_tree_new_full(compare_spans, NULL, span_free, NULL);
    layout->mappings = g_array_new(false, true, sizeof(struct mapping));
    layout->file_maps = file_maps_new();
    layout->syncs = phases_new();
    layout->heap = -1;
    return layout;
}

void layout_free(struct layout *layout)
{
    for (guint i = 0; i < layout->mappings->len; i++)
        event_ref_set(&layout_mapping(layout, (int)i)->emptied, NULL);
    if (layout->parent)
        g_queue_unlink(&layout->parent->children, &layout->sibling_link);
    for (const GList *child = layout->children.head; child; child = child->next)
        ((struct layout *)child->data)->parent = NULL;
    file_maps_free(layout->file_maps);
    phases_unref(layout->syncs);
    g_clear_pointer(&layout->children_leave, phases_unref);
    g_clear_pointer(&layout->leaves_parent, phases_unref);
    g_tree_unref(layout->spans);
    g_array_unref(layout->mappings);
    g_queue_clear(&layout->empty_mappings);
    g_free(layout);
}

bool layout_is_empty(const struct layout *layout)
{
    return layout->mappings->len == 0;
}

static GTreeNode *first_ending_after(const struct layout *layout, uint64_t address)
{
    return g_tree_upper_bound(layout->spans, &(struct span){.range.end = address});
}

struct span *layout_find(const struct layout *layout, struct range range)
{
    GTreeNode *node = range.start < range.end ? first_ending_after(layout, range.start) : NULL;
    struct span *span = node ? g_tree_node_key(node) : NULL;

    return span && span->range.start < range.end ? span : NULL;
}

struct range layout_gap(const struct layout *layout, uint64_t address, struct range bounds)
{
    GTreeNode *after = first_ending_after(layout, address);
    GTreeNode *before = after ? g_tree_node_previous(after) : g_tree_node_last(layout->spans);

    if (before)
        bounds.start = MAX(bounds.start, ((struct span *)g_tree_node_key(before))->range.end);
    if (after)
        bounds.end = MIN(bounds.end, ((struct span *)g_tree_node_key(after))->range.start);
    return bounds;
}

static void add_span(struct layout *layout, struct span span)
{
    span.last_use = event_ref_copy(span.last_use);
    g_tree_insert(layout->spans, g_memdup2(&span, sizeof span), NULL);
}

void layout_follow_all(struct layout *layout, struct recorded_thread *thread)
{
    for_each_span(span, layout, EVERYTHING)
        thread_follow(thread, span->last_use);
    for (guint i = 0; i < layout->mappings->len; i++)
        thread_follow(thread, layout_mapping(layout, (int)i)->emptied);
}

struct layout *layout_fork(struct layout *layout, struct recorded_thread *parent)
{
    struct layout *copy = layout_new();

    layout_follow_all(layout, parent);
    g_array_append_vals(copy->mappings, layout->mappings->data, layout->mappings->len);
    for_each_span(span, layout, EVERYTHING) {
        struct span inherited = *span;

        inherited.last_use = (struct event_ref){0};
        if (span->flags & SPAN_DONTFORK) {
            layout_mapping(copy, span->mapping)->live_bytes -= span->range.end - span->range.start;
        } else {
            inherited.flags &= ~SPAN_LOCKED;
            add_span(copy, inherited);
        }
        /* What others do to the span from now on must not come before the fork. */
        event_ref_set(&span->last_use, parent);
    }
    for (guint i = 0; i < layout->mappings->len; i++) {
        layout_mapping(copy, (int)i)->emptied = (struct event_ref){0};
        if (layout_mapping(copy, (int)i)->live_bytes == 0)
            g_queue_push_tail(&copy->empty_mappings, GINT_TO_POINTER(i));
        else
            file_maps_add(copy, (int)i);
    }
    if (!layout->children_leave)
        layout->children_leave = phases_new();
    copy->leaves_parent = phases_ref(layout->children_leave);
    copy->parent = layout;
    copy->born = layout->last_fork = parent->program->event;
    copy->sibling_link.data = copy;
    g_queue_push_tail_link(&layout->children, &copy->sibling_link);
    copy->has_calls = layout->has_calls;
    copy->program_break = layout->program_break;
    copy->heap = layout->heap;
    copy->is_known = layout->is_known;
    return copy;
}

static bool continues(const struct span *span, const struct span *next, enum likeness likeness)
{
    return next->range.start == span->range.end && next->mapping == span->mapping &&
           (likeness == SAME_MAPPING ||
            (next->access == span->access && next->content == span->content &&
             next->flags == span->flags));
}

bool layout_next_run(const struct layout *layout, struct range *rest, enum likeness likeness,
                     struct span *run)
{
    const struct span *span = layout_find(layout, *rest);

    if (!span)
        return false;
    *run = *span;
    run->range.start = MAX(span->range.start, rest->start);

    const struct mapping *mapping = layout_mapping(layout, span->mapping);

    /* A store's file may have a span for every other page, and be synced as often. */
    if (likeness == SAME_MAPPING &&
        mapping->live_bytes == mapping->range.end - mapping->range.start) {
        run->range.end = rest->start = MIN(mapping->range.end, rest->end);
        return true;
    }
    do {
        run->range.end = rest->start = MIN(span->range.end, rest->end);
        span = layout_find(layout, *rest);
    } while (span && continues(run, span, likeness));
    return true;
}

static void split(struct layout *layout, uint64_t address)
{
    struct span *span = layout_find(layout, (struct range){address, address + 1});

    if (!span || span->range.start == address)
        return;

    struct span lower = *span;

    lower.range.end = span->range.start = address;
    add_span(layout, lower);
}

void layout_claim(struct layout *layout, struct recorded_thread *thread, struct range range)
{
    split(layout, range.start);
    split(layout, range.end);
    for_each_span(span, layout, range) {
        thread_follow(thread, span->last_use);
        event_ref_set(&span->last_use, thread);
    }
}

/* Untouched spans keep their own age, or each first touch beside one would wait for its thread. */
static bool can_join(const struct span *span, const struct span *next)
{
    return continues(span, next, SAME_STATE) && span->is_resident == next->is_resident &&
           span->may_be_resident == next->may_be_resident && span->is_read_in == next->is_read_in &&
           span->is_forked == next->is_forked && span->last_use.thread == next->last_use.thread &&
           (span->is_resident || span->last_use.event == next->last_use.event);
}

void layout_tidy(struct layout *layout, struct range range)
{
    struct range around = {range.start - (range.start > 0), range.end + 1};
    struct span *previous = NULL;

    for_each_span(span, layout, around) {
        if (previous && can_join(previous, span)) {
            span->range.start = previous->range.start;
            span->last_use.event = MAX(span->last_use.event, previous->last_use.event);
            g_tree_remove(layout->spans, previous);
        }
        previous = span;
    }
}

int layout_add_mapping(struct layout *layout, struct recorded_thread *thread,
                       struct mapping mapping)
{
    if (layout->empty_mappings.length <= RESTING_MAPPINGS) {
        g_array_append_val(layout->mappings, mapping);
        return (int)layout->mappings->len - 1;
    }

    int index = GPOINTER_TO_INT(g_queue_pop_head(&layout->empty_mappings));
    struct mapping *old = layout_mapping(layout, index);

    thread_follow(thread, old->emptied);
    event_ref_set(&old->emptied, NULL);
    *old = mapping;
    return index;
}

void layout_redefine(struct layout *layout, int index, struct range range, int64_t file,
                     uint64_t offset)
{
    struct mapping *mapping = layout_mapping(layout, index);

    file_maps_remove(layout, index);
    mapping->range = range;
    mapping->file = file;
    mapping->offset = offset;
    file_maps_add(layout, index);
}

void layout_insert(struct layout *layout, struct recorded_thread *thread, struct span span)
{
    g_assert(span.range.start < span.range.end && !layout_find(layout, span.range));
    span.last_use = (struct event_ref){thread, thread->program->event};
    layout_mapping(layout, span.mapping)->live_bytes += span.range.end - span.range.start;
    add_span(layout, span);
}

void layout_remove(struct layout *layout, struct recorded_thread *thread, struct range range,
                   bool keep_mappings)
{
    for (struct span *span; (span = layout_find(layout, range));) {
        struct mapping *mapping = layout_mapping(layout, span->mapping);

        g_assert(span->range.start >= range.start && span->range.end <= range.end);
        mapping->live_bytes -= span->range.end - span->range.start;
        if (!keep_mappings) {
            /* Chained, so that whoever uses the index again comes after every munmap of it. */
            thread_follow(thread, mapping->emptied);
            event_ref_set(&mapping->emptied, thread);
            if (mapping->live_bytes == 0) {
                file_maps_remove(layout, span->mapping);
                g_queue_push_tail(&layout->empty_mappings, GINT_TO_POINTER(span->mapping));
            }
        }
        g_tree_remove(layout->spans, span);
    }
}
