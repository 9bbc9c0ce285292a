/*
 * Fibers let the kernel model block in straight-line code. makecontext() starts each one once;
 * every later switch is a _longjmp(), because swapcontext() makes a system call.
 */
#pragma once

#include <setjmp.h>
#include <stdbool.h>
#include <stddef.h>

enum { CACHE_LINE = 64 };

/* A zeroed fiber stands for the host thread's own stack. */
struct fiber {
    const char *frame;             /* about where its stack pointer is, for prefetching */
    void (*entry)(void *argument); /* NULL once started; it must not return */
    jmp_buf registers;
    void *argument;
    char *mapping;
    const void *stack;
    size_t stack_size;
    struct fiber *came_from;
};

/* `colour` staggers the stacks across the cache. Fails if the host has no room for one more. */
bool fiber_init(struct fiber *fiber, void (*entry)(void *), void *argument, unsigned colour);
void fiber_release(struct fiber *fiber);
void fiber_switch(struct fiber *from, struct fiber *to);

/* Brings the top of its stack into the host's caches. */
void fiber_prefetch(const struct fiber *fiber);
