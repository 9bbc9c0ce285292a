/* Fibers let the kernel model block in straight-line code. */
#pragma once

#include <setjmp.h>
#include <stdbool.h>
#include <stddef.h>

#if defined(__has_feature)
#if __has_feature(address_sanitizer)
#define WITH_ASAN 1
#endif
#endif
#if defined(__SANITIZE_ADDRESS__) && !defined(WITH_ASAN)
#define WITH_ASAN 1
#endif

#if defined(__x86_64__) && !defined(WITH_ASAN)
#define SWITCHES_STACKS_ITSELF 1
#endif

enum { CACHE_LINE = 64 };

/* A zeroed fiber stands for the host thread's own stack. */
struct fiber {
    char *frame;                   /* its stack pointer, or about that */
    void (*entry)(void *argument); /* it must not return; a switch may clear it */
    void *argument;
    char *stack;
    size_t stack_size;
#ifndef SWITCHES_STACKS_ITSELF
    jmp_buf registers;
    struct fiber *came_from;
#endif
};

/* `colour` staggers the stacks across the cache. Fails if the host has no room for one more. */
bool fiber_init(struct fiber *fiber, void (*entry)(void *), void *argument, unsigned colour);
void fiber_release(struct fiber *fiber);

/* Brings the top of its stack into the host's caches. */
void fiber_prefetch(const struct fiber *fiber);

/* fiber_switch.c */

/* Readies a fiber that has its stack for the first switch to it. */
void fiber_prepare(struct fiber *fiber);
void fiber_switch(struct fiber *from, struct fiber *to);
