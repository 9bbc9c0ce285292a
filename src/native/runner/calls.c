#include "native/runner/calls.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <linux/membarrier.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum { CALL_BUFFER_BYTES = 4096 };

/* A requeue gets its target's page for writing, and then stops since the word is not 1. */
static bool get_page_to_write(char *page)
{
    uint32_t word = 0;

    return syscall(SYS_futex, &word, FUTEX_CMP_REQUEUE_PI, 1, 0, page, 1) < 0 && errno == EAGAIN;
}

/* vmsplice() puts the page itself in the pipe. */
static bool get_page_to_read(char *page, const int *ends)
{
    char byte;

    return vmsplice(ends[1], &(struct iovec){page, 1}, 1, 0) == 1 && read(ends[0], &byte, 1) == 1;
}

bool calls_get_user_pages(struct worker *worker, const struct action *action, char *start)
{
    bool writes = action->access == ACCESS_WRITE, succeeded = true;
    int ends[2];

    if (!writes && pipe(ends) != 0)
        board_fail_call(worker->board, action->line, "a pipe");
    for (int64_t i = 0; succeeded && i < action->pages; i++) {
        char *page = start + i * worker->board->system.page_size;

        succeeded = writes ? get_page_to_write(page) : get_page_to_read(page, ends);
    }
    if (!succeeded && errno == ENOSYS)
        board_cannot(worker->board, action->line, "gup, which needs CONFIG_FUTEX_PI");
    for (int end = 0; !writes && end < 2; end++)
        close(ends[end]);
    return succeeded;
}

bool calls_mincore(struct worker *worker, char *start, int64_t pages)
{
    int64_t page_size = worker->board->system.page_size;
    unsigned char answer[CALL_BUFFER_BYTES];

    for (int64_t done = 0; done < pages; done += CALL_BUFFER_BYTES)
        if (mincore(start + done * page_size, MIN(pages - done, CALL_BUFFER_BYTES) * page_size,
                    answer) != 0)
            return false;
    return true;
}

void calls_read_maps(struct worker *worker, const struct action *action)
{
    int maps = open("/proc/thread-self/maps", O_RDONLY | O_CLOEXEC);
    char text[CALL_BUFFER_BYTES];

    if (maps < 0)
        board_fail_call(worker->board, action->line, "to open /proc/thread-self/maps");
    while (read(maps, text, sizeof text) > 0)
        continue;
    close(maps);
}

void calls_register_membarrier(void)
{
    syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0);
}

void calls_membarrier(struct worker *worker, const struct action *action)
{
    if (syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0) != 0)
        board_cannot(worker->board, action->line, "membarrier, which needs CONFIG_MEMBARRIER");
}
