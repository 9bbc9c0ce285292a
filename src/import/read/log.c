#include "import/read/log.h"

#include <errno.h>
#include <string.h>

#include "util/error.h"
#include "util/text.h"

enum {
    BLOCK_BYTES = 64 << 10, /* a longer line may be read as several */
    MAX_UTF16_BYTES = 256 << 20,
};

/* Drops the bytes that lines have had, and adds more. False if there are none. */
static bool read_block(struct log *log)
{
    size_t kept = g_string_erase(log->bytes, 0, (gssize)log->next)->len;
    char *room = g_string_set_size(log->bytes, kept + BLOCK_BYTES)->str + kept;
    size_t count = fread(room, 1, BLOCK_BYTES, log->file);

    if (ferror(log->file) && !log->failure)
        log->failure = errno;
    g_string_truncate(log->bytes, kept + count);
    log->next = 0;
    return count > 0;
}

static bool check_is_text(const char *start, const char *name, GError **error)
{
    if (g_str_has_prefix(start, "PERFILE2"))
        return fail_input(error,
                          "%s: this is perf's binary data; import the output of 'perf "
                          "script --show-switch-events -i %s'",
                          name, name);
    if (g_str_has_prefix(start, "\027\010Dtracing"))
        return fail_input(error,
                          "%s: this is trace-cmd's binary data; import the output of 'trace-cmd "
                          "report -i %s'",
                          name, name);
    if (g_str_has_prefix(start, "\x1f\x8b") || g_str_has_prefix(start, "\x28\xb5\x2f\xfd") ||
        g_str_has_prefix(start, "\3757zXZ"))
        return fail_input(error, "%s: it is compressed; unpack it into 'mmusim import -'", name);
    return true;
}

bool log_start(struct log *log, FILE *file, const char *name, GError **error)
{
    *log = (struct log){.file = file, .bytes = g_string_new(NULL)};
    return text_begin(file, name, MAX_UTF16_BYTES, log->bytes, error) &&
           check_is_text(log->bytes->str, name, error);
}

bool log_mentions(struct log *log, const char *text)
{
    read_block(log);
    return g_strstr_len(log->bytes->str, BLOCK_BYTES, text);
}

/* Drops the escape sequences that colour a terminal. */
static void drop_colours(char *line)
{
    char *to = strchr(line, '\033');

    for (const char *from = to; from && (*to = *from); from++) {
        size_t digits = from[0] == '\033' && from[1] == '[' ? strspn(from + 2, "0123456789;") : 0;

        if (from[0] == '\033' && from[1] == '[' && g_ascii_isalpha(from[2 + digits]))
            from += 2 + digits;
        else
            to++;
    }
}

/* A web page pads with no-break spaces. */
static void mend_spaces(char *line)
{
    static const char no_break[] = "\xc2\xa0";
    char *to = strchr(line, no_break[0]);

    for (const char *from = to; from && (*to = *from); from++, to++) {
        if (from[0] == no_break[0] && from[1] == no_break[1]) {
            *to = ' ';
            from++;
        }
    }
}

/* Mail and Markdown quote with ">". The indentation after that is the line's own. */
static char *skip_quotation(char *line)
{
    char *last = memrchr(line, '>', strspn(line, "> \t"));

    return last ? last + 1 + (last[1] == ' ') : line;
}

/* The numbers of 'cat -n' and 'nl' would pass for pids. */
static char *skip_line_number(char *line)
{
    enum { WIDTH = 6 };
    size_t blanks = strspn(line, " "), digits = strspn(line + blanks, G_CSET_DIGITS);

    return blanks > 0 && digits > 0 && blanks + digits == WIDTH && line[WIDTH] == '\t'
               ? line + WIDTH + 1
               : line;
}

/* A NUL ends a line too: a program such as `find -print0` puts them in front of strace's calls. */
char *log_line(struct log *log)
{
    size_t length;

    do
        length = strcspn(log->bytes->str + log->next, "\r\n");
    while (log->next + length == log->bytes->len && length < BLOCK_BYTES && read_block(log));
    if (log->next == log->bytes->len)
        return NULL;

    char *line = log->bytes->str + log->next;

    line[length] = '\0';
    log->next = MIN(log->next + length + 1, log->bytes->len);
    drop_colours(line);
    mend_spaces(line);
    return skip_line_number(skip_quotation(line));
}

void log_continue_in(struct log *log, FILE *file)
{
    *log = (struct log){file, true, g_string_truncate(log->bytes, 0), 0, log->failure};
}

bool log_check(const struct log *log, const char *name, GError **error)
{
    return !log->failure ||
           fail_environment(error, "%s: cannot read it: %s", name, g_strerror(log->failure));
}

void log_clear(struct log *log)
{
    if (log->owns_file)
        (void)fclose(log->file);
    g_string_free(log->bytes, true);
}
