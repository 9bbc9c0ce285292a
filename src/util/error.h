/* The one error domain. Its codes are the exit statuses that the command line gives them. */
#pragma once

#include <glib.h>

#define MMUSIM_ERROR (g_quark_from_static_string("mmusim"))

enum error_code {
    ERROR_INPUT = 2,       /* the user can mend it; the message starts "FILE:LINE: " if it can */
    ERROR_ENVIRONMENT = 3, /* I/O, memory or a missing program */
};
