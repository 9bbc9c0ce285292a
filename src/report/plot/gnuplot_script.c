/* A chart's script: the page, the templates from plots/templates, then each panel with its data. */
#include <math.h>

#include "report/grid.h"
#include "report/plot/gnuplot_axes.h"
#include "util/shipped.h"
#include "util/words.h"

/* The page is laid out in characters, so that one layout serves pictures and the terminal. */
enum { CHARACTER_WIDTH = 7, CHARACTER_HEIGHT = 16, PIXELS_PER_INCH = 96, LINE_STYLES = 9 };
enum { MAX_MARKED_POINTS = 40, MAX_LABELLED_CELLS = 120, LEGEND_SAMPLE = 9 };

/* The characters of a title are so much larger than the others, but for the terminal. */
#define TITLE_SCALE 1.5

struct page {
    int columns, rows; /* of panels */
    int panel_width, panel_height;
    int left, right, top, bottom; /* around each panel */
    int title_rows, legend_rows;
    int title_wrap, caption_wrap; /* the characters of a line */
    int width, height;
};

struct writer {
    GString *script;
    const struct chart *chart;
    bool in_terminal;
    struct page page;
    struct scale x, y;
};

static int longest_series(const struct chart *chart)
{
    int longest = 0;

    for (guint i = 0; i < chart->series->len; i++)
        longest = MAX(longest, gnuplot_text_width(chart->series->pdata[i]));
    return longest;
}

static int panel_columns(const struct chart *chart)
{
    int panels = (int)chart->panels->len;

    if (chart->metric_count > 1 && chart->metric_count <= 3)
        return chart->metric_count;
    return panels == 4 ? 2 : MIN(panels, 3);
}

/* The text may be NULL. */
static GStrv wrap(const char *text, int width)
{
    g_autoptr(GString) lines = g_string_new(NULL);

    append_wrapped(lines, text ? text : "", 0, (size_t)width);
    return g_strsplit(lines->str, "\n", -1);
}

static int widest_line(GStrv lines)
{
    int widest = 0;

    for (; *lines; lines++)
        widest = MAX(widest, gnuplot_text_width(*lines));
    return widest;
}

/* gnuplot leaves out a label or an entry of the legend that begins off the page. */
static void widen(struct page *page, int least)
{
    page->panel_width =
        MAX(page->panel_width, least / page->columns + 1 - page->left - page->right);
    page->width = page->columns * (page->left + page->panel_width + page->right);
}

static void lay_out_titles(struct page *page, const struct chart *chart, double title_scale)
{
    page->title_wrap = (int)((page->width - 1) / title_scale);
    page->caption_wrap = page->width - 1;

    g_auto(GStrv) title = wrap(chart->title, page->title_wrap);
    g_auto(GStrv) caption = wrap(chart->caption, page->caption_wrap);

    widen(page, MAX((int)(widest_line(title) * title_scale), widest_line(caption)));
    page->title_rows =
        2 * (int)g_strv_length(title) + (*caption ? (int)g_strv_length(caption) + 1 : 0);
}

static struct page lay_out(const struct chart *chart, enum picture_format format)
{
    bool heatmap = chart->kind == CHART_HEATMAP;
    int entry_width = heatmap ? 1 : longest_series(chart) * 8 / 7 + LEGEND_SAMPLE;
    struct page page = {.columns = format == PICTURE_TEXT ? 1 : panel_columns(chart)};

    page.rows = ((int)chart->panels->len + page.columns - 1) / page.columns;
    page.panel_width = page.columns > 1 ? 52 : format == PICTURE_TEXT ? 64 : 86;
    page.panel_height = page.columns * page.rows == 1 ? 20 : page.rows > 2 ? 11 : 15;
    page.left = heatmap ? 7 + MIN(longest_series(chart), 45) : 12;
    page.right = heatmap ? 15 : 3;
    page.top = 2;
    widen(&page, entry_width);
    lay_out_titles(&page, chart, format == PICTURE_TEXT ? 1 : TITLE_SCALE);
    page.bottom = 3 + x_axis_rows(chart, page.panel_width);
    if (!heatmap && longest_series(chart) > 0) {
        int across = page.width / entry_width;

        page.legend_rows = ((int)chart->series->len + across - 1) / across;
    }
    page.height = page.title_rows + page.rows * (page.top + page.panel_height + page.bottom) +
                  page.legend_rows + (page.legend_rows > 0);
    return page;
}

/* Appends `format`, in which each # stands for the next of `numbers`. */
static void append_with(GString *script, const char *format, const double *numbers)
{
    for (; *format; format++) {
        if (*format == '#')
            gnuplot_append_number(script, *numbers++);
        else
            g_string_append_c(script, *format);
    }
}

#define APPEND(script, format, ...) append_with(script, format, (const double[]){__VA_ARGS__})

static void append_terminal(GString *script, int columns, int rows, enum picture_format format)
{
    double width = columns * CHARACTER_WIDTH, height = rows * CHARACTER_HEIGHT;

    g_string_append(script, "# Written by mmusim plot. To draw it: gnuplot THIS_FILE > PICTURE\n"
                            "set encoding utf8\nset terminal ");
    if (format == PICTURE_SVG)
        APPEND(script, "svg size #,# font 'sans-serif,12' background 'white'", width, height);
    else if (format == PICTURE_PNG)
        APPEND(script, "pngcairo size #,# font 'sans,9' fontscale 2 linewidth 2 pointscale 2",
               2 * width, 2 * height);
    else if (format == PICTURE_PDF)
        APPEND(script, "pdfcairo size #in,#in font 'sans,13' pointscale 0.7",
               width / PIXELS_PER_INCH, height / PIXELS_PER_INCH);
    else
        APPEND(script, "dumb size #,# nofeed", columns, rows);
    g_string_append_printf(script, " noenhanced\nxml(character, code) = %s\n\n",
                           format == PICTURE_SVG ? "'&#x'.code.';'" : "character");
}

void gnuplot_append_template(GString *script, const char *name)
{
    const struct shipped_file *file = shipped_find("plots/templates", name);

    g_assert(file);
    g_string_append_printf(script, "%s\n", file->text);
}

void gnuplot_append_page(GString *script, int columns, int rows, enum picture_format format)
{
    append_terminal(script, columns, rows, format);
    gnuplot_append_template(script, "style");
}

static void append_titles(const struct writer *writer)
{
    g_auto(GStrv) title = wrap(writer->chart->title, writer->page.title_wrap);
    g_auto(GStrv) caption = wrap(writer->chart->caption, writer->page.caption_wrap);
    double height = writer->page.height, row = 1.2;

    for (int i = 0; title[i]; i++) {
        gnuplot_append_text(g_string_append(writer->script, "set label "), title[i], false);
        APPEND(writer->script, " at screen 0.5, screen # center font ',14'\n", 1 - row / height);
        row += 1.5;
    }
    for (int i = 0; caption[i]; i++) {
        gnuplot_append_text(g_string_append(writer->script, "set label "), caption[i], false);
        APPEND(writer->script, " at screen 0.5, screen # center\n", 1 - (row + i) / height);
    }
}

static void append_page(const struct writer *writer)
{
    const struct page *page = &writer->page;
    double width = page->width, height = page->height;
    int legend = page->legend_rows + (page->legend_rows > 0);

    if (page->legend_rows > 0)
        APPEND(writer->script, "set key at screen 0.5, screen # center top maxrows #\n",
               legend / height, page->legend_rows);
    append_titles(writer);
    APPEND(writer->script, "set multiplot layout #,# margins #,#,#,# spacing #,#\n", page->rows,
           page->columns, page->left / width, 1 - page->right / width,
           (page->bottom + legend) / height, 1 - (page->top + page->title_rows) / height,
           (page->left + page->right) / width, (page->top + page->bottom) / height);
}

/* Every kind has the columns x, y, left, right, bottom, top; a heat map adds the value. */
static void append_datum(const struct writer *writer, const struct datum *datum, double *stack)
{
    const struct chart *chart = writer->chart;
    double x = scale_apply(writer->x, chart_level(chart, datum->level)->position);
    double mean = datum->value.mean;
    double y = scale_apply(writer->y, mean), half = 0;

    if (chart->kind == CHART_HEATMAP) {
        APPEND(writer->script, "# # # # # # # #\n", x, datum->series, x - 0.5, x + 0.5,
               datum->series - 0.5, datum->series + 0.5, y, mean / writer->y.divisor);
    } else if (chart->kind == CHART_STACK) {
        APPEND(writer->script, "# # # # # #\n", x, y, x - 0.35, x + 0.35, *stack, *stack + y);
        *stack += y;
    } else {
        if (chart->kind == CHART_BARS) {
            half = 0.4 / chart->series->len;
            x += (2 * datum->series + 1) * half - 0.4;
        }
        APPEND(writer->script, "# # # # # #\n", x, y, x - half, x + half,
               scale_apply(writer->y, datum->value.low), scale_apply(writer->y, datum->value.high));
    }
}

static void append_style(GString *command, const struct writer *writer, int series)
{
    bool marked = writer->chart->levels->len <= MAX_MARKED_POINTS;

    if (writer->chart->kind != CHART_LINES)
        APPEND(command, " with boxxyerror linestyle #", series % LINE_STYLES + 1);
    else
        append_with(
            command,
            marked ? " with linespoints linestyle # dashtype #"
                   : " with lines linestyle # dashtype #",
            (const double[]){series % LINE_STYLES + 1, 1 + floor((double)series / LINE_STYLES)});
}

static void append_series(GString *command, const struct writer *writer, int series,
                          bool has_margins, bool has_range)
{
    static const char *const columns[] = {[CHART_LINES] = "$data# using 1:2",
                                          [CHART_BARS] = "$data# using 1:2:3:4:(#):2",
                                          [CHART_STACK] = "$data# using 1:2:3:4:5:6"};
    enum chart_kind kind = writer->chart->kind;
    bool has_band = has_margins && has_range && kind == CHART_LINES;

    if (has_band)
        APPEND(command,
               "$data# using 1:5:6 with filledcurves linestyle # "
               "fillstyle transparent solid 0.2 noborder notitle, \\\n    ",
               series, series % LINE_STYLES + 1);
    APPEND(command, columns[kind], series, writer->y.zero / 2);
    append_style(command, writer, series);
    g_string_append(command, " notitle, \\\n    ");
    if (has_margins && !has_band && kind != CHART_STACK)
        APPEND(command,
               "$data# using 1:2:5:6 with yerrorbars linestyle # pointtype -1 notitle, \\\n    ",
               series, kind == CHART_BARS ? LINE_STYLES + 1 : series % LINE_STYLES + 1);
}

static void append_cells(GString *command, const struct panel *panel, int block)
{
    APPEND(command,
           "$data# using 1:2:3:4:5:6:7 with boxxyerror fillcolor palette notitle, \\\n    ", block);
    if (panel->data->len <= MAX_LABELLED_CELLS)
        APPEND(command,
               "$data# using 1:2:(cell_text($8)) with labels boxed font ',9' notitle, \\\n    ",
               block);
}

/* Writes a block of data for each series, and adds to `command` what draws it. */
static void append_blocks(const struct writer *writer, const struct panel *panel, GString *command)
{
    const struct datum *data = (const struct datum *)(void *)panel->data->data;
    g_autofree double *stacks = g_new0(double, writer->chart->levels->len);
    bool heatmap = writer->chart->kind == CHART_HEATMAP;

    for (guint i = 0; i < panel->data->len;) {
        int series = data[i].series;
        bool has_margins = false;
        guint first = i;

        APPEND(writer->script, "$data# << END\n", series);
        for (; i < panel->data->len && (heatmap || data[i].series == series); i++) {
            append_datum(writer, &data[i], &stacks[data[i].level]);
            has_margins |= data[i].value.high > data[i].value.low && !writer->in_terminal;
        }
        g_string_append(writer->script, "END\n");
        if (heatmap)
            append_cells(command, panel, series);
        else
            append_series(command, writer, series, has_margins,
                          data[first].value.has_range && i - first > 1);
    }
}

static void append_panel(struct writer *writer, const struct panel *panel, bool first)
{
    g_autoptr(GString) command = g_string_new("plot ");

    writer->y = value_axis_append(g_string_append_c(writer->script, '\n'), writer->chart, panel);

    /* A terminal cannot turn the label of the y axis, so the title says it. */
    g_autofree char *title = writer->in_terminal
                                 ? g_strconcat(panel->title, *panel->title ? ", " : "",
                                               panel->quantity, writer->y.unit, NULL)
                                 : g_strdup(panel->title);

    gnuplot_append_text(g_string_append(writer->script, "set title "), title, false);
    g_string_append_c(writer->script, '\n');
    append_blocks(writer, panel, command);
    for (guint i = 0; first && writer->page.legend_rows > 0 && i < writer->chart->series->len;
         i++) {
        append_style(g_string_append(command, "keyentry"), writer, (int)i);
        gnuplot_append_text(g_string_append(command, " title "), writer->chart->series->pdata[i],
                            false);
        g_string_append(command, ", \\\n    ");
    }
    /* The last term draws nothing, and lets a panel with no data keep its axes. */
    g_string_append_printf(writer->script, "%sNaN notitle\n%s", command->str,
                           first ? "unset label\n" : "");
}

void gnuplot_append_script(GString *script, const struct chart *chart, enum picture_format format)
{
    g_autofree char *kind = word_text(CHART_WORDS, chart->kind);
    struct writer writer = {script, chart, format == PICTURE_TEXT, .page = lay_out(chart, format)};

    gnuplot_append_page(script, writer.page.width, writer.page.height, format);
    gnuplot_append_template(script, kind);
    if (writer.in_terminal)
        gnuplot_append_template(script, "terminal");
    else if (chart->relative_to && chart->kind != CHART_HEATMAP)
        g_string_append(script, "set xzeroaxis linestyle 10\n");
    writer.x = x_axis_append(script, chart, writer.page.panel_width);
    if (chart->kind == CHART_HEATMAP)
        row_axis_append(script, chart);
    append_page(&writer);
    for (guint i = 0; i < chart->panels->len; i++)
        append_panel(&writer, chart->panels->pdata[i], i == 0);
    g_string_append(script, "unset multiplot\n");
}
