/* Lines for mmusim, and for the kernel's files. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "native/guest/guest.h"

void say(const char *format, ...)
{
    char line[768];
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    for (const char *letter = line; *letter; letter++)
        ring(*letter == '\n' ? ' ' : (unsigned char)*letter);
    ring('\n');
}

/* mmusim ends QEMU once it has read why. */
static _Noreturn void await_end(void)
{
    for (;;)
        pause();
}

void lack(enum need need)
{
    say("lacks %d", need);
    await_end();
}

void platform_fail(struct board *board, bool by_trace, int64_t line, const char *message)
{
    say("failed %d %" PRId64 " %s", by_trace, line, message);
    await_end();
}

void require(bool succeeded, const char *what)
{
    if (succeeded)
        return;
    say("failed 0 0 the guest could not %s: %s", what, strerror(errno));
    await_end();
}

void platform_count(struct board *board, bool counts)
{
    ring(counts ? BELL_OPEN : BELL_CLOSE);
}

void platform_pause(void)
{
    ring(BELL_NAP);
}

bool write_text(const char *path, const char *text)
{
    int file = open(path, O_WRONLY | O_CLOEXEC);

    if (file < 0)
        return false;

    bool written = write(file, text, strlen(text)) >= 0;

    close(file);
    return written;
}
