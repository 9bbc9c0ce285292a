#include "cli/review.h"

#include <stdio.h>

#include "report/plot/gnuplot.h"
#include "report/sweep/summary.h"
#include "study/sweep/dataset_file.h"

#define USUAL_MEANS "time_ns,ns_per_op,ipis,fences"

enum { MEANS_SHOWN = 40, POINTS_SHOWN = 5, FAILURES_SHOWN = 50 };

static bool check_columns(const struct picture *picture, const char *header, GError **error)
{
    g_autoptr(csv_t) head = csv_parse("the sweep's table", header, error);
    g_autoptr(GArray) columns = columns_new();

    return head && picture_add_columns(picture, head, columns, error);
}

bool review_check(const struct review *review, const char *header, const char *table_path,
                  const char *const *inputs, GError **error)
{
    const struct picture *picture = &review->picture;
    struct goal goal;

    if (!picture->path && (picture->x || picture->panel || picture->kind || picture->title ||
                           picture->script || picture->filters || picture->log_x || picture->log_y))
        return fail_input(error, "the options of a plot need --plot FILE; add that");
    return (!review->best || goal_parse(review->best, &goal, error)) &&
           check_columns(picture, header, error) && picture_check(picture, inputs, error) &&
           cli_check_outputs(OUTPUTS(review->summary), inputs, error) &&
           cli_check_outputs(OUTPUTS(table_path, review->summary, picture->path, picture->script),
                             NULL, error) &&
           (!picture->path || gnuplot_require(error));
}

static bool add_columns(const void *data, const struct csv *head, GArray *columns, GError **error)
{
    const struct review *review = data;
    struct goal goal;

    if (review->best && goal_parse(review->best, &goal, NULL))
        goal_add_columns(goal, head, columns);
    /* A merged table may lack these, which matters only if they are shown. */
    columns_add_named(columns, head, USUAL_MEANS, NULL);
    return picture_add_columns(&review->picture, head, columns, error);
}

struct csv *review_read(const struct review *review, const struct sweep_table *whole,
                        GError **error)
{
    g_autoptr(csv_reader_t) reader = sweep_table_read(whole, NULL, error);

    return reader ? dataset_collect(reader, (struct dataset_needs){add_columns, review}, error)
                  : NULL;
}

bool review_append_means(GString *out, const struct review *review, const struct csv *table,
                         size_t max_rows, GError **error)
{
    g_autoptr(GArray) metrics = columns_new();
    const char *names = review->picture.y ? review->picture.y : USUAL_MEANS;

    return columns_add_named(metrics, table, names, error) &&
           summary_text(out, table, metrics, max_rows, error);
}

static bool append_best(GString *out, const struct review *review, const struct csv *table,
                        GError **error)
{
    g_autoptr(GArray) by = columns_new();
    struct goal goal;

    return goal_parse(review->best, &goal, error) &&
           columns_add_named(by, table, review->picture.by, error) &&
           summary_best(out, table, goal, by, error);
}

struct summary {
    const struct sweep_table *whole;
    const struct csv *table;
};

static bool write_summary(const void *data, const struct outlet *outlet, GError **error)
{
    const struct summary *summary = data;

    return summary_csv(outlet, summary->whole, summary->table, error);
}

static bool write_whole(const void *whole, const struct outlet *outlet, GError **error)
{
    return sweep_table_write(whole, outlet, error);
}

bool review_write_csv(const char *path, const struct sweep_table *whole, GError **error)
{
    return cli_stream(path, write_whole, whole, error);
}

bool review_print(const struct review *review, const struct sweep_table *whole, struct csv *table,
                  bool show_means, bool output_is_taken, GError **error)
{
    g_autoptr(GString) out = g_string_new(NULL);

    if (show_means && csv_column(table, param_table[P_SEED].key) >= 0 &&
        !review_append_means(out, review, table, MEANS_SHOWN, error))
        return false;
    if (review->best && !append_best(out, review, table, error))
        return false;
    if (output_is_taken)
        fputs(out->str, stderr);
    else if (!cli_print(out->str, error))
        return false;
    return (!review->summary ||
            cli_stream(review->summary, write_summary, &(struct summary){whole, table}, error)) &&
           (!review->picture.path || picture_draw(&review->picture, table, error));
}

/* Returns how many points have that status. */
static guint report_status(const struct csv *table, const char *status, guint shown)
{
    g_autoptr(GArray) keys = columns_new();
    int message = csv_column(table, "error");
    guint count = 0;

    for (int column = 0; column <= csv_column(table, "variant"); column++)
        g_array_append_val(keys, column);
    for (guint i = 0; i < table->rows->len; i++) {
        const struct csv_row *row = csv_row(table, i);

        if (g_str_equal(dataset_status(table, row), status) && ++count <= shown)
            cli_note("%s at %s%s%s", status, dataset_describe(table, row, keys),
                     *row->cells[message] ? ": " : "", row->cells[message]);
    }
    if (count > 0)
        cli_note("%u of %u points have the status '%s'%s", count, table->rows->len, status,
                 count > shown ? "; the table's column 'status' marks them all" : "");
    return count;
}

void review_failures(const struct csv *table)
{
    report_status(table, "failed", FAILURES_SHOWN);
}

bool review_statuses(const struct csv *table)
{
    report_status(table, "bounded", POINTS_SHOWN);

    guint deadlocks = report_status(table, "deadlock", POINTS_SHOWN);

    return deadlocks + report_status(table, "violation", POINTS_SHOWN) > 0;
}
