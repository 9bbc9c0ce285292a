/* What the compiler is told about the paths that a run takes most. */
#pragma once

/*
 * For the definition of a function that runs for every page. On such a path a call costs about as
 * much as the work, and the compiler's own estimate leaves too many. With link-time optimisation it
 * holds across files.
 */
#define PER_PAGE inline __attribute__((always_inline))

/* For what such a function seldom calls. The call then costs its usual path no register. */
#define SELDOM __attribute__((cold, noinline))

/* GLib's own go through a variable, and GCC loses such a hint when it inlines the function. */
#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
