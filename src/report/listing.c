#include "report/listing.h"

#include "report/grid.h"

static const char *cell(const json_t *row, const char *key)
{
    const char *text = json_string_value(json_object_get(row, key));

    return text ? text : "";
}

static bool has_words(const json_t *row, const char *words)
{
    g_autofree char *text =
        g_strjoin(" ", cell(row, "name"), cell(row, "group"), cell(row, "description"), NULL);
    g_auto(GStrv) list = g_strsplit(words, " ", -1);

    for (char **word = list; *word; word++)
        if (!strcasestr(text, *word))
            return false;
    return true;
}

/* An architecture takes in its kinds, as power does power-hash. */
static bool suits(const json_t *row, const char *arch)
{
    const char *architectures = cell(row, "architectures");

    return !json_object_get(row, "architectures") || g_str_equal(architectures, "all") ||
           strcasestr(architectures, arch);
}

void listing_filter(json_t *table, const struct listing_filter *filter)
{
    for (size_t i = json_array_size(table); i-- > 0;) {
        const json_t *row = json_array_get(table, i);

        if ((filter->words && !has_words(row, filter->words)) ||
            (filter->arch && !suits(row, filter->arch)))
            json_array_remove(table, i);
    }
}

static int compare_groups(const void *a, const void *b)
{
    return g_ascii_strcasecmp(cell(*(const json_t *const *)a, "group"),
                              cell(*(const json_t *const *)b, "group"));
}

void listing_append_text(GString *out, const json_t *table, const char *const *columns,
                         bool with_headings)
{
    g_autoptr(GPtrArray) rows = g_ptr_array_new();
    g_autoptr(grid_t) grid = grid_new("l");
    const char *heading = "";

    for (size_t i = 0; i < json_array_size(table); i++)
        g_ptr_array_add(rows, json_array_get(table, i));
    g_ptr_array_sort(rows, compare_groups);
    for (guint i = 0; i < rows->len; i++) {
        const char *group = cell(rows->pdata[i], "group");

        if (with_headings && !g_str_equal(group, heading)) {
            g_autofree char *line = g_strdup_printf("[%s]", group);

            if (i > 0)
                grid_line(grid, "");
            grid_line(grid, line);
            heading = group;
        }
        grid_row(grid);
        grid_add(grid, cell(rows->pdata[i], "name"));
        if (!with_headings && *group)
            grid_take(grid, g_strdup_printf("[%s]", group));
        for (const char *const *column = columns; *column; column++)
            grid_add(grid, cell(rows->pdata[i], *column));
    }
    /* Unwrapped, so that grep shows a whole entry. */
    grid_append(grid, out, 0);
}
