#include "import/program/flushes.h"

#include <inttypes.h>
#include <string.h>

enum { MAX_PARTIES = 1 << 16, SHOWN_PARTIES = 20, MAX_NAME_BYTES = 60 };

char *printable_name(const char *name, size_t length)
{
    g_autofree char *valid = g_utf8_make_valid(name, (gssize)length);
    GString *text = g_string_new(NULL);

    for (const char *at = valid; *at && text->len < MAX_NAME_BYTES; at = g_utf8_next_char(at)) {
        gunichar character = g_utf8_get_char(at);

        g_string_append_unichar(text, g_unichar_isprint(character) ? character : '?');
    }
    return g_string_free(text, false);
}

static void count_party(GHashTable **parties, const struct flush_event *event)
{
    g_autofree char *name = printable_name(event->name, event->name_length);
    g_autoptr(GString) party = g_string_new(name);

    if (event->tid > 0)
        g_string_append_printf(party, "%s%" PRId64, *name ? "-" : "", event->tid);
    else if (!*name)
        g_string_append(party, "unknown tasks");
    if (event->cpu >= 0)
        g_string_append_printf(party, " on CPU %d", event->cpu);
    if (!*parties)
        *parties = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    if (g_hash_table_size(*parties) >= MAX_PARTIES && !g_hash_table_contains(*parties, party->str))
        g_string_assign(party, "threads that came after too many others");

    size_t count = GPOINTER_TO_SIZE(g_hash_table_lookup(*parties, party->str));

    g_hash_table_insert(*parties, g_strdup(party->str), GSIZE_TO_POINTER(count + event->period));
}

/* The two come in either order, and the local one is left out if its CPU has caught up already. */
static bool is_new_flush(enum flush_reason reason, enum flush_reason *unpaired)
{
    bool sends = reason == FLUSH_REMOTE_SEND_IPI;

    if (!sends && reason != FLUSH_LOCAL_SHOOTDOWN && reason != FLUSH_LOCAL_MM_SHOOTDOWN)
        return false;
    if (!unpaired)
        return !sends;

    bool pairs = *unpaired != FLUSH_NONE && (*unpaired == FLUSH_REMOTE_SEND_IPI) != sends;

    *unpaired = pairs ? FLUSH_NONE : reason;
    return !pairs;
}

void flushes_add(struct flushes *flushes, const struct flush_event *event)
{
    enum flush_reason reason = MIN(event->reason, FLUSH_OTHER_REASON);

    flushes->total += event->period;
    flushes->by_reason[reason] += event->period;
    if (!event->is_foreign && is_new_flush(reason, event->period > 1 ? NULL : event->unpaired))
        flushes->distinct[event->site] += event->period;
    if (!event->is_foreign && reason == FLUSH_REMOTE_SEND_IPI)
        flushes->sends[event->site] += event->period;
    if (reason == FLUSH_REMOTE_SEND_IPI)
        count_party(&flushes->senders, event);
    else if (reason == FLUSH_REMOTE_SHOOTDOWN || reason == FLUSH_REMOTE_WRONG_CPU)
        count_party(&flushes->victims, event);
}

void flushes_clear(struct flushes *flushes)
{
    g_clear_pointer(&flushes->senders, g_hash_table_unref);
    g_clear_pointer(&flushes->victims, g_hash_table_unref);
}

static int compare_most_first(gconstpointer a, gconstpointer b, gpointer parties)
{
    size_t first = GPOINTER_TO_SIZE(g_hash_table_lookup(parties, a));
    size_t second = GPOINTER_TO_SIZE(g_hash_table_lookup(parties, b));

    return first != second ? (first < second) - (first > second) : strcmp(a, b);
}

static void append_parties(GString *out, const char *title, GHashTable *parties)
{
    g_string_append_printf(out, "%s\n%s", title, parties ? "" : "  none in the log\n");
    if (!parties)
        return;

    g_autoptr(GList) ranked =
        g_list_sort_with_data(g_hash_table_get_keys(parties), compare_most_first, parties);
    size_t shown = 0, rest = 0;

    for (const GList *party = ranked; party; party = party->next) {
        size_t count = GPOINTER_TO_SIZE(g_hash_table_lookup(parties, party->data));

        if (++shown <= SHOWN_PARTIES)
            g_string_append_printf(out, "%10zu  %s\n", count, (char *)party->data);
        else
            rest += count;
    }
    if (rest)
        g_string_append_printf(out, "%10zu  %zu others\n", rest, shown - SHOWN_PARTIES);
}

char *flushes_summary(const struct flushes *flushes)
{
    static const char *const reasons[FLUSH_REASON_COUNT] = {
        "flush on task switch", "remote shootdown", "local shootdown", "local MM shootdown",
        "remote IPI send",      "remote wrong CPU", "other reasons"};
    GString *out = g_string_new(NULL);

    append_parties(out, "Senders: flushes sent to other CPUs", flushes->senders);
    append_parties(out, "\nVictims: flush interrupts taken", flushes->victims);
    g_string_append(out, "\nReasons: all events\n");
    for (int reason = 0; reason < FLUSH_REASON_COUNT; reason++)
        if (flushes->by_reason[reason])
            g_string_append_printf(out, "%10" PRId64 "  %s\n", flushes->by_reason[reason],
                                   reasons[reason]);
    return g_string_free(out, false);
}
