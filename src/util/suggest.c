#include "util/suggest.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

enum { MAX_COMPARED = 64 };

static bool same_letter(char a, char b)
{
    return g_ascii_tolower(a) == g_ascii_tolower(b);
}

/* Insertions, deletions, replacements and swaps of neighbours. */
static size_t edit_distance(const char *a, const char *b)
{
    size_t rows = strnlen(a, MAX_COMPARED), columns = strnlen(b, MAX_COMPARED);
    size_t edits[MAX_COMPARED + 1][MAX_COMPARED + 1];

    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            size_t best = i + j;

            if (i > 0 && j > 0) {
                best = MIN(edits[i - 1][j], edits[i][j - 1]) + 1;
                best = MIN(best, edits[i - 1][j - 1] + !same_letter(a[i - 1], b[j - 1]));
            }
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
                same_letter(a[i - 2], b[j - 1]))
                best = MIN(best, edits[i - 2][j - 2] + 1);
            edits[i][j] = best;
        }
    }
    return edits[rows][columns];
}

const char *suggest(const char *typed, const char *const *words, size_t count)
{
    size_t length = strlen(typed), compared = MIN(length, MAX_COMPARED);
    size_t limit = MIN((length + 1) / 3, 4) + 1;
    const char *nearest = NULL, *longer = NULL;

    for (size_t i = 0; i < count; i++) {
        size_t other = strnlen(words[i], MAX_COMPARED);
        /* Each letter that one word has more is an edit. */
        size_t gap = MAX(compared, other) - MIN(compared, other);
        size_t distance = gap < limit ? edit_distance(typed, words[i]) : gap;

        if (distance < limit) {
            limit = distance;
            nearest = words[i];
        }
        if (!longer && length >= 3 && strstr(words[i], typed))
            longer = words[i];
    }
    return nearest ? nearest : longer;
}

char *suggest_remedy(const char *typed, const char *const *words, size_t count, const char *remedy)
{
    const char *nearest = suggest(typed, words, count);

    return nearest ? g_strdup_printf("; did you mean '%s'?", nearest)
                   : g_strconcat("; ", remedy, NULL);
}
