/* What the compiler is told about the paths that a run takes most. */
#pragma once

/*
 * For the definition of a function that runs for every page, where the benchmark shows that the
 * compiler's own estimate is wrong. With link-time optimisation it holds across files.
 */
#define PER_PAGE inline __attribute__((always_inline))

/* GLib's own go through a variable, and GCC loses such a hint when it inlines the function. */
#define likely(condition) __builtin_expect_with_probability(!!(condition), 1, 0.995)
#define unlikely(condition) __builtin_expect_with_probability(!!(condition), 0, 0.995)
