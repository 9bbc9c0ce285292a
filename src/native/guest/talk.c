/* Lines for mmusim, and for the kernel's files. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "native/guest/guest.h"

#if defined(__x86_64__)
#define RETURN_INSTRUCTION 0xc3
#elif defined(__aarch64__)
#define RETURN_INSTRUCTION 0xd65f03c0
#elif defined(__riscv)
#define RETURN_INSTRUCTION 0x00008067
#else
#define RETURN_INSTRUCTION 0x4e800020
#endif

static void make_bells(const char *path)
{
    FILE *file = fopen(path, "we");

    for (int bell = 0; file && bell < BELL_COUNT; bell++)
        (void)fwrite(&(uint32_t){RETURN_INSTRUCTION}, BELL_BYTES, 1, file);
    if (file)
        (void)fclose(file);
}

/* Until this has worked, a failure can only be told by a panic. */
void bells_attach(void)
{
    static const char path[] = "/bells";

    if (getpid() == 1)
        make_bells(path);

    int file = open(path, O_RDONLY | O_CLOEXEC);

    if (mmap((void *)GUEST_BELLS, BELLS_MAPPED, PROT_READ | PROT_EXEC, MAP_SHARED | MAP_FIXED, file,
             0) == MAP_FAILED)
        _exit(1);
    close(file);
}

void ring(int bell)
{
    ((void (*)(void))(GUEST_BELLS + (uintptr_t)bell * BELL_BYTES))();
}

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
