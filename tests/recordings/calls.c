/* calls KIND [ROUNDS]: one kind of call, again and again, beside a thread on another CPU. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/membarrier.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum { SIZE = 65536, RW = PROT_READ | PROT_WRITE, ANONYMOUS = MAP_PRIVATE | MAP_ANONYMOUS };

static atomic_int started, stop;

static void pin(int cpu)
{
    cpu_set_t set;

    CPU_ZERO(&set);
    CPU_SET(cpu, &set);
    sched_setaffinity(0, sizeof set, &set);
}

static void *spin(void *unused)
{
    pthread_setname_np(pthread_self(), "poller");
    pin(1);
    for (started = 1; !stop;)
        continue;
    return unused;
}

/* Returns 0 if the kernel did it. */
static long call(const char *kind, char *memory, char *target, int file)
{
    struct iovec halves[] = {{memory, SIZE / 2}, {memory + SIZE / 2, SIZE / 2}};

    if (!strcmp(kind, "msync"))
        return msync(memory, SIZE, MS_SYNC);
    if (!strcmp(kind, "truncate"))
        return ftruncate(file, 0) || ftruncate(file, SIZE);
    if (!strcmp(kind, "punch"))
        return fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, SIZE);
    if (!strcmp(kind, "pkey"))
        return syscall(SYS_pkey_mprotect, memory, SIZE, PROT_READ, -1) ||
               syscall(SYS_pkey_mprotect, memory, SIZE, RW, -1);
    if (!strcmp(kind, "exec"))
        return mprotect(memory, SIZE, RW | PROT_EXEC) || mprotect(memory, SIZE, RW);
    if (!strcmp(kind, "vector"))
        return syscall(SYS_process_madvise, file, halves, 2, MADV_DONTNEED, 0) != SIZE;
    if (!strcmp(kind, "membarrier"))
        return syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) ||
               syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0) || usleep(50);
    if (!strcmp(kind, "dontunmap"))
        return mremap(memory, SIZE, SIZE, MREMAP_MAYMOVE | MREMAP_FIXED | MREMAP_DONTUNMAP,
                      target) != target;
    return madvise(memory, SIZE, MADV_DONTNEED) || usleep(1000);
}

int main(int argc, char **argv)
{
    const char *kind = argv[1];
    int maps_file = strstr("msync truncate punch", kind) != NULL;
    int file =
        maps_file ? open(".", O_RDWR | O_TMPFILE, 0600) : (int)syscall(SYS_pidfd_open, getpid(), 0);
    long failed = maps_file && ftruncate(file, SIZE);
    pthread_t sibling;

    pin(0);
    pthread_create(&sibling, NULL, spin, NULL);
    while (!started)
        continue;

    char *memory =
        mmap(NULL, SIZE, RW, maps_file ? MAP_SHARED : ANONYMOUS, maps_file ? file : -1, 0);
    char *target = mmap(NULL, SIZE, PROT_NONE, ANONYMOUS, -1, 0);

    for (long left = argc > 2 ? strtol(argv[2], NULL, 10) : 200; left > 0 && !failed; left--) {
        memset(memory, 1, SIZE);
        failed = call(kind, memory, target, file);
    }
    stop = 1;
    return pthread_join(sibling, NULL) || failed;
}
