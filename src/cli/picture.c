#include "cli/picture.h"

#include "config/value.h"
#include "report/plot/gnuplot.h"

bool picture_format(const char *path, int64_t *format, GError **error)
{
    const char *extension = path ? strrchr(path, '.') : NULL;

    *format = PICTURE_TEXT;
    if (cli_is_standard_output(path) ||
        (extension && word_parse(PICTURE_WORDS, extension + 1, format, NULL)))
        return true;
    return fail_input(error, "%s: the name must end in .svg, .png, .pdf or .txt", path);
}

bool picture_check(const struct picture *picture, const char *const *inputs, GError **error)
{
    int64_t unused;

    return picture_format(picture->path, &unused, error) &&
           cli_word("--kind", picture->kind, CHART_WORDS, &unused, error) &&
           cli_check_outputs(OUTPUTS(picture->path, picture->script), inputs, error);
}

/* The kind has passed picture_check(). */
static struct chart_request request_of(const struct picture *picture)
{
    int64_t kind = CHART_AUTO;

    cli_word("--kind", picture->kind, CHART_WORDS, &kind, NULL);
    return (struct chart_request){kind,           picture->x,     picture->y,
                                  picture->by,    picture->panel, picture->title,
                                  picture->log_x, picture->log_y, picture->relative_to};
}

bool picture_add_columns(const void *data, const struct csv *head, GArray *columns, GError **error)
{
    const struct picture *picture = data;
    const struct chart_request request = request_of(picture);

    for (char **filter = picture->filters; filter && *filter; filter++) {
        const char *label;
        g_autofree char *key = cli_split("--where", *filter, &label, error);
        int column = key ? csv_require_column(head, key, error) : -1;

        if (column < 0)
            return false;
        columns_add(columns, column);
    }
    return chart_add_columns(&request, head, columns, error);
}

static bool apply_filters(const struct picture *picture, struct csv *table, GError **error)
{
    for (char **filter = picture->filters; filter && *filter; filter++) {
        const char *label;
        g_autofree char *key = cli_split("--where", *filter, &label, error);

        if (!key || !dataset_filter(table, key, label, error))
            return false;
    }
    return true;
}

bool picture_write(const char *path, const char *script, GError **error)
{
    g_autoptr(GBytes) bytes = gnuplot_run(script, error);

    return bytes && cli_write(path, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), error);
}

bool picture_draw(const struct picture *picture, struct csv *table, GError **error)
{
    g_autoptr(GString) script = g_string_new(NULL);
    const struct chart_request request = request_of(picture);
    int64_t format;

    if (!picture_format(picture->path, &format, error) || !apply_filters(picture, table, error))
        return false;

    const struct chart *chart = chart_new(table, &request, error);

    if (!chart)
        return false;
    gnuplot_append_script(script, chart, format);
    return (!picture->script || cli_write(picture->script, script->str, script->len, error)) &&
           picture_write(picture->path, script->str, error);
}
