#include "study/store.h"

#include <errno.h>
#include <stdint.h>
#include <unistd.h>

#include "util/output.h"
#include "workload/scratch.h"

enum { MAX_HELD_BYTES = 4 << 20 };

struct place {
    int64_t offset;
    size_t length;
};

struct store {
    GArray *places;
    int file; /* -1 until it is needed */
    int64_t file_bytes;
    GString *held; /* what follows the file's bytes */
};

struct store *store_new(void)
{
    struct store *store = g_new(struct store, 1);

    *store = (struct store){g_array_new(FALSE, TRUE, sizeof(struct place)), -1,
                            .held = g_string_new(NULL)};
    return store;
}

void store_free(struct store *store)
{
    if (store->file >= 0)
        close(store->file);
    g_array_unref(store->places);
    g_string_free(store->held, TRUE);
    g_free(store);
}

static bool spill(struct store *store, GError **error)
{
    if (store->file < 0)
        store->file = scratch_open(error);
    if (store->file < 0)
        return false;
    if (!output_send(store->file, "", store->held->str, store->held->len, NULL))
        return scratch_fail("write", error);
    store->file_bytes += (int64_t)store->held->len;
    g_string_truncate(store->held, 0);
    return true;
}

bool store_put(struct store *store, size_t index, const void *bytes, size_t length, GError **error)
{
    if (store->held->len + length >= MAX_HELD_BYTES && !spill(store, error))
        return false;
    g_array_set_size(store->places, MAX(store->places->len, index + 1));
    g_array_index(store->places, struct place, index) =
        (struct place){store->file_bytes + (int64_t)store->held->len, length};
    g_string_append_len(store->held, bytes, (gssize)length);
    return true;
}

bool store_has(const struct store *store, size_t index)
{
    return index < store->places->len &&
           g_array_index(store->places, struct place, index).length > 0;
}

bool store_read(const struct store *store, size_t index, GString *out, GError **error)
{
    if (!store_has(store, index))
        return true;

    struct place place = g_array_index(store->places, struct place, index);
    size_t start = out->len;

    if (place.offset >= store->file_bytes) {
        g_string_append_len(out, store->held->str + (place.offset - store->file_bytes),
                            (gssize)place.length);
        return true;
    }
    g_string_set_size(out, start + place.length);
    errno = EIO;
    return pread(store->file, out->str + start, place.length, place.offset) ==
               (ssize_t)place.length ||
           scratch_fail("read", error);
}
