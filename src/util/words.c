#include "util/words.h"

#include "util/error.h"

char *list_words(const char *words)
{
    g_auto(GStrv) list = g_strsplit(words, "|", -1);
    GString *text = g_string_new(list[0]);

    for (int i = 1; list[i]; i++)
        g_string_append_printf(text, "%s%s", list[i + 1] ? ", " : " or ", list[i]);
    return g_string_free(text, FALSE);
}

bool word_parse(const char *words, const char *text, int64_t *index, GError **error)
{
    g_auto(GStrv) list = g_strsplit(words, "|", -1);

    for (int i = 0; list[i]; i++) {
        if (g_ascii_strcasecmp(list[i], text) == 0) {
            *index = i;
            return true;
        }
    }

    g_autofree char *choices = list_words(words);

    return fail_input(error, "'%s' is not a choice; use %s", text, choices);
}

char *word_text(const char *words, int64_t index)
{
    g_auto(GStrv) list = g_strsplit(words, "|", -1);

    g_assert(index >= 0 && index < g_strv_length(list));
    return g_strdup(list[index]);
}
