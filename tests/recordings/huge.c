/* Fills 64 MiB of huge pages, then purges one small page in each. With an argument, it waits first.
 */
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define HUGE_PAGE ((size_t)2 << 20)

enum { HUGE_PAGES = 32 };

int main(int argc, char **argv)
{
    char *raw = mmap(NULL, (HUGE_PAGES + 1) * HUGE_PAGE, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char *memory = raw + -(uintptr_t)raw % HUGE_PAGE;

    madvise(memory, HUGE_PAGES * HUGE_PAGE, MADV_HUGEPAGE);
    memset(memory, 1, HUGE_PAGES * HUGE_PAGE);
    if (argc > 1 && (write(STDOUT_FILENO, "\n", 1) != 1 || read(STDIN_FILENO, argv[1], 1) < 0))
        return 1;
    for (int i = 0; i < HUGE_PAGES; i++)
        madvise(memory + i * HUGE_PAGE + 4096, 4096, MADV_DONTNEED);
}
