#include "report/plot/gnuplot.h"

#include <errno.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "util/error.h"
#include "util/memory_file.h"

/* gnuplot cuts a tick's label at 50 bytes, even within a character. */
enum { MAX_TICK_BYTES = 42, MAX_TEXT_BYTES = 400, ENTITY_BYTES = sizeof "&#x26;" - 1 };

/* gnuplot copies these into an SVG as they are. The page defines xml() to escape the first byte. */
static bool breaks_svg(const char *at)
{
    return g_str_has_prefix(at, "&#x") || g_str_has_prefix(at, "]]>");
}

/*
 * Single quotes will not do: gnuplot misreads a doubled quote that comes first or follows another.
 * In double quotes, an octal escape keeps a character from its passes for commands and macros.
 */
static char *spell(const char *at, bool is_tick)
{
    gunichar character = g_utf8_get_char(at);

    if (strchr("\\`@", *at))
        return g_strdup_printf("\\%o", character);
    if (*at == '"')
        return g_strdup("\\\"");
    if (*at == '%' && is_tick)
        return g_strdup("%%");
    if (breaks_svg(at))
        return g_strdup_printf("\".xml('%c', '%x').\"", *at, character);
    /* XML forbids the last two. */
    if (g_unichar_iscntrl(character) || character == 0xfffe || character == 0xffff)
        return g_strdup(" ");
    return g_strndup(at, g_utf8_next_char(at) - at);
}

void gnuplot_append_text(GString *script, const char *text, bool is_tick)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    const char *at = valid;
    size_t bytes = 0;

    g_string_append_c(script, '"');
    for (; *at && bytes < (is_tick ? MAX_TICK_BYTES : MAX_TEXT_BYTES); at = g_utf8_next_char(at)) {
        g_autofree char *spelling = spell(at, is_tick);

        g_string_append(script, spelling);
        bytes += breaks_svg(at) ? ENTITY_BYTES : (size_t)(g_utf8_next_char(at) - at);
    }
    g_string_append(script, *at ? "...\"" : "\"");
}

int gnuplot_text_width(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    int width = 0;

    for (const char *at = valid; *at && at - valid < MAX_TEXT_BYTES; at = g_utf8_next_char(at))
        width += breaks_svg(at) ? ENTITY_BYTES : 1 + g_unichar_iswide(g_utf8_get_char(at));
    return width;
}

void gnuplot_append_number(GString *script, double number)
{
    char digits[G_ASCII_DTOSTR_BUF_SIZE];

    g_string_append(script, g_ascii_formatd(digits, sizeof digits, "%.10g", number));
}

bool gnuplot_require(GError **error)
{
    g_autofree char *path = g_find_program_in_path("gnuplot");

    return path || fail_environment(error, "plots need gnuplot, which is not on the PATH; install "
                                           "it, on Debian with: sudo apt install gnuplot-nox");
}

/* gnuplot does not check its writes, so at a limit on file size only the signal tells of it. */
static void restore_signals(void *unused)
{
    (void)signal(SIGXFSZ, SIG_DFL);
}

static bool spawn(int script, int picture, int messages, GError **error)
{
    char *command[] = {"gnuplot", "--default-settings", NULL};
    g_autoptr(GError) problem = NULL;
    GPid child;
    int status = -1;

    if (!g_spawn_async_with_fds(NULL, command, NULL,
                                G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD, restore_signals,
                                NULL, &child, script, picture, messages, &problem))
        return fail_environment(error, "cannot start gnuplot: %s", problem->message);
    TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
    if (status == 0 && lseek(picture, 0, SEEK_END) > 0)
        return true;
    if (WIFSIGNALED(status))
        return fail_environment(error, "gnuplot was stopped: %s", g_strsignal(WTERMSIG(status)));

    g_autoptr(GBytes) said = memory_file_bytes(messages, NULL);
    size_t length = 0;
    const char *bytes = said ? g_bytes_get_data(said, &length) : NULL;
    g_autofree char *text = g_strndup(bytes ? bytes : "", length);

    return fail_environment(error, "gnuplot failed; it must be 5.4 or later. It says: %s",
                            g_strstrip(text));
}

GBytes *gnuplot_run(const char *script, GError **error)
{
    if (!gnuplot_require(error))
        return NULL;

    g_auto(descriptor_t) input = memory_file_of("gnuplot's script", script, strlen(script), error);
    g_auto(descriptor_t) picture = input < 0 ? -1 : memory_file_new(error);
    g_auto(descriptor_t) messages = picture < 0 ? -1 : memory_file_new(error);

    return messages >= 0 && spawn(input, picture, messages, error)
               ? memory_file_bytes(picture, error)
               : NULL;
}
