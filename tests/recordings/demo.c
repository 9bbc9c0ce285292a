/*
 * The program behind demo.perf and demo.strace. To record them again:
 *
 *   cc -O1 -pthread demo.c -o demo
 *   mmusim record --log demo.perf -o /dev/null -- ./demo
 *   env -i strace -f -tt -T ./demo 2> demo.strace
 */
#define _GNU_SOURCE
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { THREADS = 2, ROUNDS = 3, SMALL = 16 << 10, LARGE = 1 << 20 };

static void *work(void *unused)
{
    for (int round = 0; round < ROUNDS; round++) {
        char *buffer = mmap(0, SMALL, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

        memset(buffer, 1, SMALL);
        madvise(buffer, SMALL / 2, MADV_DONTNEED);
        munmap(mremap(buffer, SMALL, LARGE, MREMAP_MAYMOVE), LARGE);
    }
    return unused;
}

int main(void)
{
    pthread_t threads[THREADS];
    pid_t child;

    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, work, NULL);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    (void)fputs("a secret", stderr);
    if (fork() == 0)
        _exit(0);
    wait(NULL);
    posix_spawn(&child, "/bin/true", NULL, NULL, (char *[]){"true", NULL}, NULL);
    wait(NULL);
    return munmap((void *)1, 1) == 0;
}
