/* cases KIND: small programs whose counts are known, and that a recording can easily get wrong. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PAGE = 4096, HEAP = 4 << 20, RW = PROT_READ | PROT_WRITE };

static char *heap;

static char *map(size_t size)
{
    return mmap(NULL, size, RW, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

/* Three children, one after the other, each copy the 1,024 pages that they inherited. */
static int forks(void)
{
    for (int child = 0; child < 3; child++) {
        if (!fork()) {
            memset(heap, 2, HEAP);
            _exit(0);
        }
        wait(NULL);
    }
    return 0;
}

/* A server whose worker, forked at the start, does all the mapping. */
static int has_children(void)
{
    pid_t server = getpid();

    if (fork())
        return wait(NULL) < 0;
    if (write(STDOUT_FILENO, "\n", 1) != 1)
        return 1;
    while (getppid() == server) {
        char *page = map(PAGE);

        *(volatile char *)page = 1;
        munmap(page, PAGE);
        usleep(1000);
    }
    return 0;
}

/* A server that forks for each request. */
static int serves(void)
{
    (void)signal(SIGCHLD, SIG_IGN);
    while (fork())
        usleep(10000);
    return usleep(50000);
}

/* A file grows by pwrite, a page at a time, and is read through one mapping, as in a store. */
static int growing_file(void)
{
    enum { PAGES = 2000 };
    int file = open(".", O_TMPFILE | O_RDWR, 0600);
    volatile char *store = mmap(NULL, (size_t)PAGES * PAGE, PROT_READ, MAP_SHARED, file, 0);

    for (off_t at = 0; at < (off_t)PAGES * PAGE; at += PAGE)
        if (pwrite(file, heap, PAGE, at) != PAGE || store[at] != 1)
            return 1;
    return 0;
}

static void allow_write(int number, siginfo_t *fault, void *context)
{
    (void)number, (void)context;
    mprotect((char *)fault->si_addr - (uintptr_t)fault->si_addr % PAGE, PAGE, RW);
}

/* It finds the pages that are written as a garbage collector does, and pages out with no swap. */
static int own_faults(void)
{
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = allow_write, .sa_flags = SA_SIGINFO},
              NULL);
    mprotect(heap, HEAP, PROT_READ);
    for (size_t at = 0; at < HEAP; at += PAGE)
        ((volatile char *)heap)[at] = 2;
    madvise(heap, HEAP, MADV_PAGEOUT);
    memset(heap, 3, HEAP);
    return 0;
}

static int write_protects(void)
{
    int faults = (int)syscall(SYS_userfaultfd, 0);
    struct uffdio_register region = {{(uintptr_t)heap, HEAP}, UFFDIO_REGISTER_MODE_WP, 0};

    if (ioctl(faults, UFFDIO_API, &(struct uffdio_api){.api = UFFD_API}) ||
        ioctl(faults, UFFDIO_REGISTER, &region))
        return 1;
    for (size_t at = 0; at < HEAP; at += PAGE)
        if (ioctl(faults, UFFDIO_WRITEPROTECT,
                  &(struct uffdio_writeprotect){{(uintptr_t)heap + at, PAGE},
                                                UFFDIO_WRITEPROTECT_MODE_WP}))
            return 1;
    return 0;
}

/* Random look-ups in a table that no TLB covers with small pages. */
static int chase(void)
{
    enum { ENTRIES = 8 << 20 };
    uint64_t *table = (uint64_t *)map(ENTRIES * sizeof *table), state = 1;

    for (size_t i = 0; i < ENTRIES; i += PAGE / sizeof *table)
        table[i] = i;
    for (int i = 0; i < 1000000; i++)
        state = state * 6364136223846793005 + 1442695040888963407 + table[(state >> 33) % ENTRIES];
    return state == 0;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        int (*run)(void);
    } cases[] = {{"forks", forks},
                 {"has-children", has_children},
                 {"serves", serves},
                 {"growing-file", growing_file},
                 {"own-faults", own_faults},
                 {"write-protects", write_protects},
                 {"chase", chase}};

    heap = map(HEAP);
    madvise(heap, HEAP, MADV_NOHUGEPAGE);
    memset(heap, 1, HEAP);
    for (size_t i = 0; argc > 1 && i < sizeof cases / sizeof *cases; i++)
        if (!strcmp(argv[1], cases[i].name))
            return cases[i].run();
    return 2;
}
