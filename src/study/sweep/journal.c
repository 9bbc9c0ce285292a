#include "study/sweep/journal.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/error.h"
#include "util/output.h"

struct journal {
    char *output, *path;
    int descriptor;
    bool locked;
};

static bool absorb(struct sweep_table *table, const char *path, GError **error)
{
    g_autoptr(csv_reader_t) file = csv_reader_new(text_reader_open(path, error), error);

    if (file && sweep_table_absorb(table, file, true, error))
        return true;
    error_append(error, "; write to another file, or replace it with --overwrite");
    return false;
}

static bool refuse_journal(const struct journal *journal, GError **error)
{
    return fail_environment(error, "%s: cannot write it: %s", journal->path, g_strerror(errno));
}

/* A sweep that was just killed holds its lock until it is gone, so try for a tenth of a second. */
enum { LOCK_TRIES = 10, LOCK_PAUSE_US = 10000 };

static bool take_lock(int descriptor)
{
    struct stat status;

    for (int tries = 0; tries < LOCK_TRIES; tries++) {
        /* Any other failure is a file system with no locks, as clusters have. */
        if (flock(descriptor, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)
            /* A sweep that finished meanwhile has removed the file, and its lock guards nothing. */
            return fstat(descriptor, &status) == 0 && status.st_nlink > 0;
        g_usleep(LOCK_PAUSE_US);
    }
    return false;
}

/* A kill may have cut the last row short, and a crash may have left zeros. */
static bool measure_whole_rows(const struct journal *journal, size_t *length, GError **error)
{
    g_autoptr(GString) rest = g_string_new(NULL);
    char chunk[1 << 16];
    ssize_t count;

    do {
        count = pread(journal->descriptor, chunk, sizeof chunk, (off_t)(*length + rest->len));
        if (count < 0)
            return fail_environment(error, "%s: cannot read it: %s", journal->path,
                                    g_strerror(errno));
        g_string_append_len(rest, chunk, count);

        size_t whole = csv_whole_rows(rest->str, rest->len);

        *length += whole;
        g_string_erase(rest, 0, (gssize)whole);
    } while (count > 0 && !memchr(chunk, '\0', count));
    return true;
}

/* Reads the journal's whole rows, and leaves it ready for the next. */
static bool recover(struct journal *journal, struct sweep_table *table, bool overwrite,
                    GError **error)
{
    size_t length = 0;

    if (!overwrite && !measure_whole_rows(journal, &length, error))
        return false;
    if (ftruncate(journal->descriptor, (off_t)length) != 0)
        return refuse_journal(journal, error);
    return length > 0 ? absorb(table, journal->path, error)
                      : journal_append(journal, table->header, error);
}

static bool lock(struct journal *journal, GError **error)
{
    journal->descriptor = open(journal->path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, DEFFILEMODE);
    if (journal->descriptor < 0)
        return refuse_journal(journal, error);
    journal->locked = take_lock(journal->descriptor);
    return journal->locked ||
           fail_environment(error, "%s: another sweep is writing it; wait, or use another file",
                            journal->output);
}

struct journal *journal_open(const char *output, GError **error)
{
    g_autoptr(journal_t) journal = g_new(struct journal, 1);

    *journal = (struct journal){g_strdup(output), g_strconcat(output, ".partial", NULL)};
    return lock(journal, error) ? g_steal_pointer(&journal) : NULL;
}

bool journal_resume(struct journal *journal, struct sweep_table *table, bool overwrite,
                    GError **error)
{
    struct stat status;

    if (!overwrite && stat(journal->output, &status) == 0 && status.st_size > 0 &&
        !absorb(table, journal->output, error))
        return false;
    return recover(journal, table, overwrite, error);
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
    if (journal->locked && lseek(journal->descriptor, 0, SEEK_END) == 0)
        journal_discard(journal);
    if (journal->descriptor >= 0)
        close(journal->descriptor);
    g_free(journal->output);
    g_free(journal->path);
    g_free(journal);
}
