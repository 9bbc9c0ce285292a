#include "import/write/spool.h"

#include <errno.h>
#include <unistd.h>

#include "util/error.h"
#include "util/output.h"
#include "workload/scratch.h"

enum { CHUNK_BYTES = 4 << 10, COPY_BYTES = 64 << 10 };

/* The text follows. Offset 0 is the first chunk of all, so no link leads there. */
struct chunk {
    int64_t next, nested, length;
};

static void note_failure(struct spool *spool, const char *verb)
{
    if (!spool->failure)
        scratch_fail(verb, &spool->failure);
}

static void write_at(struct spool *spool, const void *bytes, size_t length, int64_t offset)
{
    /* After a short write, only the next one tells why. */
    for (size_t done = 0; done < length && !spool->failure;) {
        ssize_t count =
            pwrite(spool->file, (const char *)bytes + done, length - done, offset + (int64_t)done);

        if (count >= 0)
            done += (size_t)count;
        else if (errno != EINTR)
            note_failure(spool, "write");
    }
}

static bool read_at(struct spool *spool, void *bytes, size_t length, int64_t offset)
{
    errno = EIO;
    if (pread(spool->file, bytes, length, offset) != (ssize_t)length)
        note_failure(spool, "read");
    return !spool->failure;
}

bool spool_check(const struct spool *spool, GError **error)
{
    return !spool->failure || fail_environment(error, "%s", spool->failure->message);
}

bool spool_open(struct spool *spool, GError **error)
{
    *spool = (struct spool){.file = scratch_open(error)};
    return spool->file >= 0;
}

void spool_close(struct spool *spool)
{
    if (spool->file >= 0)
        close(spool->file);
    g_clear_error(&spool->failure);
}

static int64_t append_chunk(struct spool *spool, GString *text, int64_t nested)
{
    struct chunk chunk = {.nested = nested, .length = (int64_t)text->len};
    int64_t offset = spool->size;

    g_string_prepend_len(text, (const char *)&chunk, sizeof chunk);
    write_at(spool, text->str, text->len, offset);
    spool->size += (int64_t)text->len;
    g_string_truncate(text, 0);
    return offset;
}

static void extend(struct spool *spool, struct strand *strand, int64_t nested)
{
    int64_t offset = append_chunk(spool, strand->text, nested);

    write_at(spool, &offset, sizeof offset, strand->last + (int64_t)offsetof(struct chunk, next));
    strand->last = offset;
}

void strand_begin(struct spool *spool, struct strand *strand)
{
    strand->text = g_string_new(NULL);
    strand->first = strand->last = append_chunk(spool, strand->text, 0);
}

int64_t strand_keep_mark(struct spool *spool, struct strand *strand)
{
    if (!strand->marked) {
        g_autofree char *rest = g_strdup(strand->text->str + strand->mark);

        g_string_truncate(strand->text, strand->mark);
        extend(spool, strand, 0);
        strand->marked = strand->last;
        g_string_append(strand->text, rest);
    }
    return strand->marked;
}

void spool_insert(struct spool *spool, int64_t place, const char *text)
{
    g_autoptr(GString) copy = g_string_new(text);
    int64_t offset = append_chunk(spool, copy, 0);

    write_at(spool, &offset, sizeof offset, place + (int64_t)offsetof(struct chunk, nested));
}

void strand_spill(struct spool *spool, struct strand *strand)
{
    if (strand->text->len >= CHUNK_BYTES)
        strand_keep_mark(spool, strand);
    if (strand->text->len >= CHUNK_BYTES)
        extend(spool, strand, 0);
}

void strand_nest(struct spool *spool, struct strand *outer, const struct strand *inner)
{
    extend(spool, outer, inner->first);
    strand_mark(outer);
}

void strand_end(struct spool *spool, struct strand *strand)
{
    if (strand->text->len > 0)
        extend(spool, strand, 0);
    g_string_free(g_steal_pointer(&strand->text), true);
}

bool spool_copy(struct spool *spool, const char *heading, int descriptor, const char *name,
                GError **error)
{
    g_autoptr(GArray) waiting = g_array_new(false, true, sizeof(int64_t));
    g_autoptr(GString) out = g_string_new(heading);
    struct chunk chunk;

    g_array_set_size(waiting, 1);
    while (waiting->len > 0) {
        int64_t offset = g_array_index(waiting, int64_t, waiting->len - 1);
        size_t used = out->len;

        g_array_set_size(waiting, waiting->len - 1);
        if (!read_at(spool, &chunk, sizeof chunk, offset) ||
            !read_at(spool, g_string_set_size(out, used + chunk.length)->str + used, chunk.length,
                     offset + (int64_t)sizeof chunk))
            return spool_check(spool, error);
        if (chunk.next)
            g_array_append_val(waiting, chunk.next);
        if (chunk.nested)
            g_array_append_val(waiting, chunk.nested);
        if (out->len < COPY_BYTES && waiting->len > 0)
            continue;
        if (!output_send(descriptor, name, out->str, out->len, error))
            return false;
        g_string_truncate(out, 0);
    }
    return true;
}
