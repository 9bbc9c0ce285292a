#include "util/text_reader.h"

struct text_reader *text_reader_new(const char *name, text_source *source, void *data,
                                    GDestroyNotify free_data)
{
    struct text_reader *reader = g_new(struct text_reader, 1);

    *reader = (struct text_reader){g_strdup(name), "", g_string_new(NULL), source, data, free_data};
    return reader;
}

struct text_reader *text_reader_of(const char *name, const char *text)
{
    struct text_reader *reader = text_reader_new(name, NULL, NULL, NULL);

    reader->at = text;
    return reader;
}

struct file_source {
    FILE *file;
    const char *name;
    int64_t line;
};

static void file_source_free(void *data)
{
    struct file_source *source = data;

    (void)fclose(source->file);
    g_free(source);
}

static bool read_piece(void *data, GString *piece, GError **error)
{
    struct file_source *source = data;

    return text_read_lines(source->file, source->name, &source->line, piece, error);
}

struct text_reader *text_reader_open(const char *path, GError **error)
{
    FILE *file = text_open(path, error);

    if (!file)
        return NULL;

    struct file_source *source = g_new(struct file_source, 1);
    g_autoptr(text_reader_t) reader = text_reader_new(path, read_piece, source, file_source_free);

    *source = (struct file_source){file, reader->name, 1};
    if (!text_begin(file, path, MAX_TEXT_LINE, reader->piece, error) ||
        !read_piece(source, reader->piece, error))
        return NULL;
    reader->at = reader->piece->str;
    return g_steal_pointer(&reader);
}

bool text_reader_fill(struct text_reader *reader, GError **error)
{
    if (*reader->at || !reader->source)
        return true;

    bool filled = reader->source(reader->data, g_string_truncate(reader->piece, 0), error);

    reader->at = filled ? reader->piece->str : "";
    return filled;
}

void text_reader_free(struct text_reader *reader)
{
    if (reader->free_data)
        reader->free_data(reader->data);
    g_string_free(reader->piece, TRUE);
    g_free(reader->name);
    g_free(reader);
}
