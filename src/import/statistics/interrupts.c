/* /proc/interrupts: which CPUs took the interrupts that can be shootdowns. */
#include <string.h>

#include "import/statistics/statistics.h"

enum { SHOWN_CPUS = 8 };

/* Mail wraps the counts over lines, and a narrow terminal cuts off what follows them. */
#define ROW "(?<![\\w:.])([A-Z]{3}\\d{0,2}|\\d{1,5}):((?:\\s+\\d+(?!\\S))++)(\\s+[A-Z][^:\\n]*$|.*)"
#define HEADER "(?<!\\S)CPU\\d+(?:\\s+CPU\\d+)*+(*SKIP)"

enum row_kind { ROW_TLB, ROW_CAL, ROW_CALL_IPI, ROW_DOORBELL, ROW_POWER_IPI, ROW_KINDS };

static const struct {
    const char *label, *description, *meaning; /* the first two are patterns */
} rows[ROW_KINDS] = {
    [ROW_TLB] = {"TLB", "*", "TLB shootdowns"},
    [ROW_CAL] = {"CAL", "*", "function call interrupts"},
    [ROW_CALL_IPI] = {"IPI*", "*unction call*", "function call interrupts"},
    [ROW_DOORBELL] = {"DBL", "*", "doorbell interrupts"},
    [ROW_POWER_IPI] = {"*", "*XI*IPI*", "IPIs of all kinds"},
};

/* The first whose clue is in the text applies. */
static const struct {
    const char *clue, *verdict;
} architectures[] = {
    {"\\bTLB:(\\s+0\\b)*+\\s+[1-9]",
     "TLB counts the shootdowns that a CPU took, not who sent them or what they cost. CAL counts\n"
     "other requests too, and on most kernels includes TLB, so do not add the two."},
    {"\\bTLB:\\s+0",
     "A TLB row of 0 does not rule out shootdowns. Some kernels count them only as CAL, among\n"
     "other requests, and a hypervisor or AMD's INVLPGB can flush with no interrupt."},
    {"\\bCAL:\\s+\\d",
     "CAL counts other requests beside shootdowns, and the TLB row, which counts only those, is\n"
     "missing."},
    {"\\b(XICS|XIVE|DBL:)",
     "POWER has no row for shootdowns. It broadcasts most flushes with tlbie, which interrupts no\n"
     "CPU, and its IPIs also wake threads and carry other requests."},
    {"RISC-V|riscv|SiFive|PLIC\\b|IMSIC",
     "RISC-V has no row for shootdowns. Those that go through the SBI firmware are not counted at\n"
     "all; those that the kernel sends itself are among the function calls, with other requests."},
    {"\\bGIC|arch_timer",
     "Arm has no row for shootdowns. arm64 broadcasts flushes with TLBI, which interrupts no CPU,\n"
     "so its function calls are other requests, and this file cannot show its flushes."},
    {"\\bIPI\\d*:",
     "No row counts shootdowns alone. arm64 broadcasts flushes with TLBI, which interrupts no "
     "CPU.\n"
     "RISC-V sends them through the SBI firmware, uncounted, or among the function calls."},
    {"",
     "The rows that can count shootdowns are missing. On x86 they are TLB and CAL, near the end."},
};

static bool text_matches(const char *pattern, const char *text)
{
    g_autoptr(GMatchInfo) match = find_matches(pattern, text);

    return g_match_info_matches(match);
}

static GPtrArray *read_rows(const char *text)
{
    GPtrArray *counters = counters_new();
    g_autoptr(GMatchInfo) match = find_matches(ROW, text);

    for (; g_match_info_matches(match); g_match_info_next(match, NULL)) {
        g_auto(GStrv) fields = g_match_info_fetch_all(match);

        for (int kind = 0; kind < ROW_KINDS; kind++) {
            if (g_pattern_match_simple(rows[kind].label, fields[1]) &&
                g_pattern_match_simple(rows[kind].description, fields[3])) {
                counters_add(counters, fields[1], kind, fields[2]);
                break;
            }
        }
    }
    return counters;
}

/* The names of the columns, which skip offline CPUs. With no header there are none. */
static GStrv read_header(const char *text)
{
    g_autoptr(GMatchInfo) match = find_matches(HEADER "(?=\\s*$)", text);
    g_autofree char *header = g_match_info_matches(match) ? g_match_info_fetch(match, 0) : NULL;

    return header ? g_regex_split_simple("\\s+", header, 0, 0) : g_new0(char *, 1);
}

static int compare_most_first(gconstpointer a, gconstpointer b, gpointer counter)
{
    double first = counter_value(counter, *(const guint *)a);
    double second = counter_value(counter, *(const guint *)b);

    return (first < second) - (first > second);
}

static void append_row(GString *out, struct counter *counter, GStrv header)
{
    guint count = counter->last->len, named = g_strv_length(header);
    g_autoptr(GArray) columns = g_array_new(false, false, sizeof(guint));
    g_autofree char *period = counter_period(counter);
    g_autofree char *all = g_strdup_printf("in all, on %u CPU%s", count, count > 1 ? "s" : "");
    double total = counter_total(counter), rest = total;

    g_string_append_printf(out, "\n%s: %s taken %s\n", counter->name, rows[counter->kind].meaning,
                           period);
    append_count_line(out, total, all);
    for (guint i = 0; i < count; i++)
        g_array_append_val(columns, i);
    g_array_sort_with_data(columns, compare_most_first, counter);
    for (guint i = 0; i < MIN(count, SHOWN_CPUS) && rest > 0; i++) {
        guint column = g_array_index(columns, guint, i);
        double value = counter_value(counter, column);
        g_autofree char *number = g_strdup_printf("%u", column);
        g_autofree char *label = g_strdup_printf(
            "CPU %s (%.0f%%)", count <= named ? header[column] + strlen("CPU") : number,
            100 * value / total);

        append_count_line(out, value, label);
        rest -= value;
    }
    if (rest > 0 && count > SHOWN_CPUS)
        append_count_line(out, rest, "the other CPUs");
    if (count < named)
        g_string_append_printf(out, "  The row is cut off: the header has %u CPUs.\n", named);
}

void explain_interrupts(GString *out, const char *text)
{
    g_autoptr(GPtrArray) counters = read_rows(text);
    g_auto(GStrv) header = read_header(text);
    size_t architecture = 0;

    if (counters->len == 0 &&
        !text_matches(HEADER "\\s+\\d+:\\s+\\d|\\b(LOC|RES|IPI\\d):\\s+\\d.*interrupts", text))
        return;
    g_string_append(out, "This is /proc/interrupts.");
    if (!*header && counters->len > 0)
        g_string_append(out, " It has no header, so its columns are taken as CPU 0 and up.");
    g_string_append_c(out, '\n');
    for (int kind = 0; kind < ROW_KINDS; kind++)
        for (guint i = 0; i < counters->len; i++)
            if (((struct counter *)counters->pdata[i])->kind == kind)
                append_row(out, counters->pdata[i], header);
    if (text_matches("\\bTLB:[ \\t\\d]+$", text) && !strstr(text, "shootdowns"))
        g_string_append(out, "\nThe TLB row lacks its last words, so it may lack CPUs too.\n");
    if (text_matches("\\b(TLB|CAL|IPI\\d):[ \\t\\d]+[[(]?(\\.\\.|\\xe2\\x80\\xa6)", text))
        g_string_append(out,
                        "\nColumns were left out, so only the CPUs before the gap are counted.\n");
    while (!text_matches(architectures[architecture].clue, text))
        architecture++;
    g_string_append_printf(out, "\n%s\n\n", architectures[architecture].verdict);
}
