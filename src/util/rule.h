/* Assertions of the model's own rules. They run for every page, so only the sanitizer build has
 * them. */
#pragma once

#include <glib.h>

#define assert_rule(condition)    \
    do {                          \
        if (MMUSIM_ASSERTS_RULES) \
            g_assert(condition);  \
    } while (0)
