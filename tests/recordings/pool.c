/* Purges a buffer 200 times, beside 16 threads that are blocked in a read. */
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { THREADS = 16, SIZE = 65536 };

static void *idle(void *pipe_ends)
{
    char byte;

    return read(*(int *)pipe_ends, &byte, 1) ? pipe_ends : NULL;
}

int main(void)
{
    pthread_t threads[THREADS];
    int ends[2];

    if (pipe(ends))
        return 1;
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, idle, ends);
    usleep(20000);

    char *memory = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    for (int round = 0; round < 200; round++) {
        memset(memory, 1, SIZE);
        madvise(memory, SIZE, MADV_DONTNEED);
        usleep(500);
    }
    close(ends[1]);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}
