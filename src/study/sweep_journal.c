#include "study/sweep_journal.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/error.h"
#include "util/output.h"

struct journal {
    char *path;
    int descriptor;
};

static bool absorb(struct sweep_table *table, struct csv *parsed, GError **error)
{
    g_autoptr(csv_t) file = parsed;

    if (file && sweep_table_absorb(table, file, true, error))
        return true;
    error_append(error, "; write to another file, or replace it with --overwrite");
    return false;
}

static bool refuse_journal(const struct journal *journal, GError **error)
{
    return fail_environment(error, "%s: cannot write it: %s", journal->path, g_strerror(errno));
}

/* Spread over a second: a sweep that was just killed holds its lock until it is gone. */
enum { LOCK_TRIES = 50 };

static bool lock(struct journal *journal, GError **error)
{
    journal->descriptor = open(journal->path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, DEFFILEMODE);
    if (journal->descriptor < 0)
        return refuse_journal(journal, error);
    /* Any other failure is a file system with no locks, as clusters have. */
    for (int tries = 0; flock(journal->descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
         tries++) {
        if (tries == LOCK_TRIES)
            return fail_environment(
                error, "%s: another sweep is writing it; wait, or use another file", journal->path);
        g_usleep(G_USEC_PER_SEC / LOCK_TRIES);
    }
    return true;
}

/* Reads the journal's whole rows, and leaves it ready for the next. */
static bool recover(struct journal *journal, struct sweep_table *table, bool overwrite,
                    GError **error)
{
    g_autofree char *text = NULL;
    size_t length = 0;

    if (!overwrite && !g_file_get_contents(journal->path, &text, &length, error))
        return false;
    length = csv_whole_rows(text, length);
    if (length > 0) {
        text[length] = '\0';
        if (!absorb(table, csv_parse(journal->path, text, error), error))
            return false;
    }
    if (ftruncate(journal->descriptor, (off_t)length) != 0)
        return refuse_journal(journal, error);
    return length > 0 || journal_append(journal, table->header, error);
}

struct journal *journal_open(const char *output, struct sweep_table *table, bool overwrite,
                             GError **error)
{
    g_autoptr(journal_t) journal = g_new(struct journal, 1);
    struct stat status;

    *journal = (struct journal){g_strconcat(output, ".partial", NULL), -1};
    if (!overwrite && stat(output, &status) == 0 && status.st_size > 0 &&
        !absorb(table, csv_load(output, error), error))
        return NULL;
    if (!lock(journal, error) || !recover(journal, table, overwrite, error))
        return NULL;
    return g_steal_pointer(&journal);
}

bool journal_append(struct journal *journal, const char *row, GError **error)
{
    return output_send(journal->descriptor, journal->path, row, strlen(row), error);
}

void journal_discard(const struct journal *journal)
{
    unlink(journal->path);
}

void journal_close(struct journal *journal)
{
    if (journal->descriptor >= 0)
        close(journal->descriptor);
    g_free(journal->path);
    g_free(journal);
}
