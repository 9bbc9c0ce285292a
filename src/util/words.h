/* A choice among words that are parted by bars, as in "none|sync|async". */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* The index of `text` among the words, in any letter case. */
bool word_parse(const char *words, const char *text, int64_t *index, GError **error);

/* The caller frees these: one word, and all as "none, sync or async". */
char *word_text(const char *words, int64_t index);
char *list_words(const char *words);
