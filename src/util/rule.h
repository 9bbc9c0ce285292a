/* Assertions of the model's own rules. */
#pragma once

#include <glib.h>

#include "util/hints.h"

/* Every build has these. */
#define assert_rule(condition)   \
    (likely(condition) ? (void)0 \
                       : g_assertion_message_expr(NULL, __FILE__, __LINE__, __func__, #condition))

/* These need a search or run many times for a page, so only a build that asks has them. */
#define assert_costly_rule(condition) assert_rule(!MMUSIM_ASSERTS_RULES || (condition))
