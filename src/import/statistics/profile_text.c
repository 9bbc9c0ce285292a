/* The syntax of perf report and perf top, from --stdio or copied from the screen. */
#include <string.h>

#include "import/statistics/profile.h"
#include "import/statistics/statistics.h"

#define PERCENT "(\\d{1,3}[.,]\\d+)%"

/* A heading; or what draws a tree, the percentages of a row or a branch, and the rest. */
#define LINE                                                                                       \
    "^(?:.*?(Samples:.* of events? '([ -&(-~]{1,60})'|PerfTop:|\\b(?:Children|Overhead)  +\\w).*|" \
    "((?:[-+|` \\t]|\\xe2[\\x94\\x95].)*+)(?:" PERCENT "(?:[ \\t,;|]+" PERCENT                     \
    ")?[- \\t]*+)?(.*))$"

enum { HEADING = 1, EVENT, INDENT, FIRST, SECOND, REST };

/* What rounding to two decimals can add to the branches of one frame. */
#define ROUNDING 0.1

struct open_frame {
    int index;
    size_t column;
    double printed, in_branches;
};

struct parser {
    GPtrArray *profiles;
    struct profile *profile; /* the last, or NULL once that has ended */
    GArray *path;            /* of open frames, from the row down */
    char *event;
    bool has_overhead; /* so a second percentage is not Self, but of another event or mode */
    bool is_fractal;   /* a branch has its share of its parent, as in old versions of perf */
    bool is_hierarchy; /* its rows are sorted only within each command and library */
    double last_row;
};

static void frame_clear(gpointer frame)
{
    g_free(((struct frame *)frame)->symbol);
}

static void profile_free(gpointer data)
{
    struct profile *profile = data;

    g_array_unref(profile->frames);
    g_free(profile->event);
    g_free(profile);
}

/* Until now, the share of a branch was as printed, and negative where none was. */
static void end_profile(struct parser *parser)
{
    for (guint i = 0; parser->profile && i < parser->profile->frames->len; i++) {
        struct frame *frames = (struct frame *)(void *)parser->profile->frames->data;
        double above = frames[i].parent == NO_PARENT ? 0 : frames[frames[i].parent].share;

        if (frames[i].share < 0)
            frames[i].share = above;
        else if (parser->is_fractal && !frames[i].is_row)
            frames[i].share *= above / 100;
    }
    parser->profile = NULL;
    parser->is_fractal = false;
    g_array_set_size(parser->path, 0);
}

static struct open_frame *innermost(const struct parser *parser)
{
    return parser->path->len
               ? &g_array_index(parser->path, struct open_frame, parser->path->len - 1)
               : NULL;
}

static void add_frame(struct parser *parser, struct frame frame, size_t column)
{
    struct open_frame *above = innermost(parser);

    if (!parser->profile) {
        parser->profile = g_new(struct profile, 1);
        *parser->profile = (struct profile){
            g_strdup(parser->event), .frames = g_array_new(false, false, sizeof(struct frame))};
        g_array_set_clear_func(parser->profile->frames, frame_clear);
        g_ptr_array_add(parser->profiles, parser->profile);
    }
    frame.parent = above ? above->index : NO_PARENT;
    if (above && frame.share >= 0) {
        above->in_branches += frame.share;
        parser->is_fractal |= above->in_branches > above->printed + ROUNDING;
    }

    struct open_frame opened = {(int)parser->profile->frames->len, column,
                                .printed = above && frame.share < 0 ? above->printed : frame.share};

    g_array_append_val(parser->profile->frames, frame);
    g_array_append_val(parser->path, opened);
}

static double read_percent(char *text)
{
    return *text ? g_ascii_strtod(g_strdelimit(text, ",", '.'), NULL) : -1;
}

static char *first_word(const char *text)
{
    return g_strndup(text, strspn(text, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_"));
}

/* NULL if `text` is not what follows the percentages of a row. */
static char *read_row_symbol(const char *text, bool has_two_percentages)
{
    const char *mark = strstr(text, "[k] "), *reason = strstr(text, " reason:");

    mark = mark ? mark : strstr(text, "[g] ");
    if (mark)
        return first_word(mark + strlen("[k] "));
    if (strstr(text, "[.]"))
        return g_strdup("");
    if (reason && strstr(text, "pages:"))
        return g_strchomp(
            g_strndup(reason + 1, strspn(reason + 1, G_CSET_a_2_z G_CSET_A_2_Z ": ")));
    if (!strstr(text, "[kernel") && !(has_two_percentages && strchr(text, '_')))
        return NULL;
    return first_word(strrchr(text, ' ') ? strrchr(text, ' ') + 1 : text);
}

static void add_row(struct parser *parser, char *symbol, double first, double second)
{
    bool has_children = second >= 0 && second <= first && !parser->has_overhead;

    /* A table is sorted, so a rise starts the next. */
    if (parser->profile &&
        (!parser->profile->has_rows || (first > parser->last_row && !parser->is_hierarchy)))
        end_profile(parser);
    parser->last_row = first;
    g_array_set_size(parser->path, 0);
    add_frame(parser,
              (struct frame){symbol, .is_row = true, .share = first,
                             .self = has_children ? second : first},
              0);
    parser->profile->has_rows = true;
    parser->profile->has_children |= has_children;
}

/* Branches of one frame start in one column. A frame with no percentage goes on from the last. */
static void add_branch(struct parser *parser, const char *text, double percent, size_t column)
{
    while (innermost(parser) && innermost(parser)->column + (percent >= 0) > column)
        g_array_set_size(parser->path, parser->path->len - 1);
    if (innermost(parser) || (percent >= 0 && !(parser->profile && parser->profile->has_rows)))
        add_frame(parser, (struct frame){first_word(text), .share = percent}, column);
}

static void add_folded_stack(struct parser *parser, const char *text, double percent)
{
    g_auto(GStrv) frames = g_strsplit(text, ";", -1);

    for (char **frame = frames; *frame; frame++)
        add_branch(parser, *frame, frame == frames ? percent : -1, 1);
}

static void read_line(struct parser *parser, GStrv fields)
{
    if (*fields[HEADING]) {
        end_profile(parser);
        parser->has_overhead = strstr(fields[0], "Overhead") && !strstr(fields[0], "Children");
        parser->is_hierarchy = strstr(fields[0], " / Symbol");
        if (fields[EVENT] && *fields[EVENT]) {
            g_free(parser->event);
            parser->event = g_strdup(fields[EVENT]);
        }
        return;
    }

    double first = read_percent(fields[FIRST]), second = read_percent(fields[SECOND]);
    size_t column = g_utf8_strlen(fields[INDENT], -1);
    char *symbol = first < 0 ? NULL : read_row_symbol(fields[REST], second >= 0);

    if (symbol)
        add_row(parser, symbol, first, second);
    else if (first >= 0 && strchr(fields[REST], ';'))
        add_folded_stack(parser, fields[REST], first);
    else if (*fields[REST] && (column > 0 || first >= 0))
        add_branch(parser, fields[REST], first, column);
    else if (*fields[REST])
        g_array_set_size(parser->path, 0);
}

GPtrArray *profiles_read(const char *text)
{
    g_autoptr(GArray) path = g_array_new(false, false, sizeof(struct open_frame));
    struct parser parser = {g_ptr_array_new_with_free_func(profile_free), .path = path};
    g_autoptr(GMatchInfo) match = find_matches(LINE, text);

    for (; g_match_info_matches(match); g_match_info_next(match, NULL)) {
        g_auto(GStrv) fields = g_match_info_fetch_all(match);

        read_line(&parser, fields);
    }
    end_profile(&parser);
    g_free(parser.event);
    return parser.profiles;
}
