/* The report for a terminal: the answer, what was run, the variants side by side, and findings. */
#include "report/answer.h"
#include "report/digest.h"
#include "report/figure.h"
#include "report/grid.h"
#include "report/reach.h"
#include "report/setting.h"
#include "report/sources.h"

enum { SCREEN_ROWS = 30, LEAST_TABLE_ROWS = 12, MAX_DIFFERENCES = 4, SOURCE_ROWS = 3 };

/* With more, the shares would make the table too wide. */
enum { MAX_RUNS_WITH_SHARES = 2 };

/* Says what all runs share; the table's first rows say where they differ. */
static void append_heading(GString *out, const struct finished_run *runs, size_t count)
{
    g_autofree char *setting = setting_text(runs, count);

    if (*runs[0].plan->description)
        append_paragraph(out, runs[0].plan->description, SCREEN_COLUMNS);
    append_wrapped(out, setting, 0, SCREEN_COLUMNS);
    g_string_append(out, "\n\n");
}

struct table {
    struct grid *grid;
    const struct finished_run *runs;
    size_t count;
    const char *section; /* of the last row */
    int rows;
};

static void begin_row(struct table *table, const char *section, const char *label)
{
    grid_row(table->grid);
    grid_add(table->grid, g_strcmp0(section, table->section) == 0 ? "" : section);
    grid_add(table->grid, label);
    table->section = section;
    table->rows++;
}

/* Each run but the first has a second cell, for its change from the first. Takes both texts. */
static void add_cells(struct table *table, size_t run, char *value, char *change)
{
    grid_take(table->grid, value);
    if (run > 0)
        grid_add(table->grid, change ? change : "");
    g_free(change);
}

static void add_differences(struct table *table, int limit)
{
    g_autoptr(GPtrArray) rows = setting_differences(table->runs, table->count, (guint)limit);

    for (guint row = 0; row < rows->len; row++) {
        char *const *cells = rows->pdata[row];

        begin_row(table, "Variant", cells[0]);
        for (size_t i = 0; i < table->count; i++)
            add_cells(table, i, g_strdup(cells[i + 1]), NULL);
    }
}

/* CPU time also shows its share of user and system time together, as perf does. */
static char *metric_cell(const double *metrics, int metric, bool has_room)
{
    g_autofree char *figure = figure_text(metric_table[metric].unit, metrics[metric]);
    bool has_share = (metric >= M_FIRST_ACTIVITY && metric < M_FIRST_LOCK) ||
                     metric == M_USER_TIME || metric == M_SYSTEM_TIME;

    if (!has_share || !has_room)
        return g_steal_pointer(&figure);

    g_autofree char *share =
        figure_percent(metrics[metric], metrics[M_USER_TIME] + metrics[M_SYSTEM_TIME]);

    return g_strdup_printf("%s %6s", figure, share);
}

static void add_metric(struct table *table, const struct digest_row *row)
{
    double first = table->runs[0].result->metrics[row->metric];

    begin_row(table, row->section, metric_table[row->metric].name);
    for (size_t i = 0; i < table->count; i++) {
        const double *metrics = table->runs[i].result->metrics;

        add_cells(table, i, metric_cell(metrics, row->metric, table->count <= MAX_RUNS_WITH_SHARES),
                  figure_change(first, metrics[row->metric]));
    }
}

static void append_table(GString *out, const struct finished_run *runs, size_t count, bool full,
                         int room)
{
    g_autoptr(grid_t) grid = grid_new("llr");
    struct table table = {grid, runs, count, .section = ""};
    struct digest_row rows[METRIC_COUNT];

    if (count > 1 || !g_str_equal(runs[0].plan->variant, ONLY_VARIANT)) {
        begin_row(&table, "", "");
        for (size_t i = 0; i < count; i++)
            add_cells(&table, i, g_strdup(runs[i].plan->variant), g_strdup("change"));
    }
    add_differences(&table, full ? G_MAXINT : MAX_DIFFERENCES);

    int chosen = digest_rows(runs, count, full, room - table.rows, rows);

    for (int i = 0; i < chosen; i++)
        add_metric(&table, &rows[i]);
    grid_append(grid, out, 0);
}

static void append_by_cpu(GString *out, const struct finished_run *runs, size_t count,
                          const int *columns, size_t column_count)
{
    g_autoptr(grid_t) grid = grid_new("lr");

    grid_row(grid);
    grid_add(grid, "variant");
    grid_add(grid, "cpu");
    for (size_t i = 0; i < column_count; i++)
        grid_add(grid, metric_table[columns[i]].name);
    for (const struct finished_run *run = runs; run < runs + count; run++) {
        for (int cpu = 0; cpu < run->result->cpu_count; cpu++) {
            grid_row(grid);
            grid_add(grid, run->plan->variant);
            grid_take(grid, g_strdup_printf("%d", cpu));
            for (size_t i = 0; i < column_count; i++)
                grid_take(grid, figure_text(metric_table[columns[i]].unit,
                                            run->result->cpus[cpu][columns[i]]));
        }
    }
    grid_append(grid, g_string_append_c(out, '\n'), 0);
}

/* What each CPU did, and then what it felt. */
static void append_cpus(GString *out, const struct finished_run *runs, size_t count)
{
    static const int work[] = {
        M_COUNTER(N_SHOOTDOWNS), M_COUNTER(N_IPIS), M_FENCES, M_COUNTER(N_TLB_MISSES), M_USER_TIME,
        M_SYSTEM_TIME,           M_IDLE_TIME};
    static const int stalls[] = {M_STALL(STALL_INTERRUPT, STALL_P99),
                                 M_STALL(STALL_BROADCAST, STALL_NUMBER),
                                 M_STALL(STALL_OP, STALL_MEDIAN), M_STALL(STALL_OP, STALL_P99)};

    append_by_cpu(out, runs, count, work, G_N_ELEMENTS(work));
    append_by_cpu(out, runs, count, stalls, G_N_ELEMENTS(stalls));
}

/* What changes the meaning of the answer stands right under it. */
static void append_answer(GString *out, const struct finished_run *runs, size_t count)
{
    g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *answer = answer_text(runs, count);

    for (size_t i = 0; i < count; i++) {
        reach_add_caveats(runs, &runs[i], notes);
        run_add_caveats(&runs[i], notes);
    }
    append_paragraph(out, answer, SCREEN_COLUMNS);
    append_notes(out, notes, SCREEN_COLUMNS);
    g_string_append_c(out, '\n');
}

static void append_footer(GString *out, const struct finished_run *runs, size_t count)
{
    g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
    size_t clean_length = g_string_append_c(out, '\n')->len;
    bool any_late = false;

    for (size_t i = 0; i < count; i++) {
        int total, assumed = plan_assumed_costs(runs[i].plan, &total);

        if (assumed > 0)
            notes_add(notes, "%d of the %d costs of %s are assumed, so times are estimates",
                      assumed, total, runs[i].plan->names[PART_MACHINE]);
        any_late |= runs[i].result->metrics[M_COUNTER(N_LATE_HITS)] > 0;
        append_findings(out, &runs[i]);
    }
    if (out->len == clean_length)
        g_string_append_printf(out, "The stale-translation checker found no violation%s.\n",
                               any_late ? " but the late accesses that the policy accepts" : "");
    append_notes(out, notes, SCREEN_COLUMNS);
}

static int count_lines(const GString *text)
{
    int lines = 0;

    for (size_t i = 0; i < text->len; i++)
        lines += text->str[i] == '\n';
    return lines;
}

void report_text(GString *out, const struct finished_run *runs, size_t count,
                 const struct report_options *options)
{
    g_autoptr(GString) heading = g_string_new(NULL);
    g_autoptr(GString) sources = g_string_new(NULL);
    g_autoptr(GString) footer = g_string_new(NULL);

    append_answer(heading, runs, count);
    append_heading(heading, runs, count);
    append_sources(sources, runs, count,
                   options->full ? MAX_RANKED_SOURCES : MAX(SOURCE_ROWS / (int)count, 1));
    append_footer(footer, runs, count);

    int room = SCREEN_ROWS - count_lines(heading) - count_lines(footer);

    if (!options->full && room - count_lines(sources) < LEAST_TABLE_ROWS)
        g_string_truncate(sources, 0);
    g_string_append(out, heading->str);
    append_table(out, runs, count, options->full, room - count_lines(sources));
    if (options->per_cpu)
        append_cpus(out, runs, count);
    if (options->symbols)
        append_symbols(out, runs, count);
    g_string_append_printf(out, "%s%s", sources->str, footer->str);
}
