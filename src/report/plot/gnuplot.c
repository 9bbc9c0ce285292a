#include "report/plot/gnuplot.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "util/error.h"
#include "util/output.h"

/* gnuplot cuts a tick's label at 50 bytes, even within a character. */
enum { MAX_TICK_BYTES = 42, MAX_TEXT_BYTES = 400 };

void gnuplot_append_text(GString *script, const char *text, bool is_tick)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    const char *at = valid;

    g_string_append_c(script, '\'');
    for (; *at && at - valid < (is_tick ? MAX_TICK_BYTES : MAX_TEXT_BYTES);
         at = g_utf8_next_char(at)) {
        gunichar character = g_utf8_get_char(at);

        if (character == '\'' || (character == '%' && is_tick))
            g_string_append_unichar(script, character);
        g_string_append_unichar(script, g_unichar_isprint(character) ? character : ' ');
    }
    g_string_append(script, *at ? "...'" : "'");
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

/* Files in memory stand in for gnuplot's three streams, so that no pipe can fill up. */
enum { SCRIPT, PICTURE, MESSAGES, STREAM_COUNT };

static GBytes *read_back(int descriptor)
{
    g_autoptr(GMappedFile) file = g_mapped_file_new_from_fd(descriptor, FALSE, NULL);

    return file ? g_mapped_file_get_bytes(file) : g_bytes_new(NULL, 0);
}

/* gnuplot does not check its writes, so at a limit on file size only the signal tells of it. */
static void restore_signals(void *unused)
{
    (void)signal(SIGXFSZ, SIG_DFL);
}

static bool spawn(const int *streams, GError **error)
{
    char *command[] = {"gnuplot", "--default-settings", NULL};
    g_autoptr(GError) problem = NULL;
    GPid child;
    int status = -1;

    if (!g_spawn_async_with_fds(
            NULL, command, NULL, G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD, restore_signals,
            NULL, &child, streams[SCRIPT], streams[PICTURE], streams[MESSAGES], &problem))
        return fail_environment(error, "cannot start gnuplot: %s", problem->message);
    TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
    if (status == 0 && lseek(streams[PICTURE], 0, SEEK_END) > 0)
        return true;
    if (WIFSIGNALED(status))
        return fail_environment(error, "gnuplot was stopped: %s", g_strsignal(WTERMSIG(status)));

    g_autoptr(GBytes) messages = read_back(streams[MESSAGES]);
    size_t length;
    const char *bytes = g_bytes_get_data(messages, &length);
    g_autofree char *text = g_strndup(bytes ? bytes : "", length);

    return fail_environment(error, "gnuplot failed; it must be 5.4 or later. It says: %s",
                            g_strstrip(text));
}

GBytes *gnuplot_run(const char *script, GError **error)
{
    int streams[STREAM_COUNT], opened = 0;
    GBytes *picture = NULL;

    if (!gnuplot_require(error))
        return NULL;
    while (opened < STREAM_COUNT && (streams[opened] = memfd_create("gnuplot", MFD_CLOEXEC)) >= 0)
        opened++;
    if (opened < STREAM_COUNT) {
        set_environment_error(error, "cannot start gnuplot: %s", g_strerror(errno));
    } else if (output_send(streams[SCRIPT], "gnuplot's script", script, strlen(script), error)) {
        lseek(streams[SCRIPT], 0, SEEK_SET);
        if (spawn(streams, error))
            picture = read_back(streams[PICTURE]);
    }
    while (opened > 0)
        close(streams[--opened]);
    return picture;
}
