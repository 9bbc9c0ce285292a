#include "util/error.h"

void error_append(GError **error, const char *format, ...)
{
    va_list arguments;

    if (!error || !*error)
        return;
    va_start(arguments, format);
    g_autofree char *tail = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    g_autofree char *head = (*error)->message;

    (*error)->message = g_strconcat(head, tail, NULL);
}
