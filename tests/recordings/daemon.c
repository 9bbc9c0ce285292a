/* Goes into the background as servers do, then maps and unmaps 200 times. */
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { SIZE = 65536 };

int main(void)
{
    if (daemon(1, 1))
        return 1;
    usleep(300000);
    for (int round = 0; round < 200; round++) {
        char *memory = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

        memset(memory, 1, SIZE);
        munmap(memory, SIZE);
    }
}
