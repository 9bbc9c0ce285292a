/*
 * The nearest valid word to a mistyped one. Letter case is ignored, and the first of equals wins.
 */
#pragma once

#include <stddef.h>

/* The nearest of `count` words, or NULL if none is near enough to be what was meant. */
const char *suggest(const char *typed, const char *const *words, size_t count);

/* "; did you mean 'WORD'?", or else "; " and the `remedy`. The caller frees it. */
char *suggest_remedy(const char *typed, const char *const *words, size_t count, const char *remedy);
