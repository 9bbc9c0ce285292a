/* The fortified longjmp takes a jump to another stack for corruption. */
#undef _FORTIFY_SOURCE

#include "engine/fiber.h"

#include <glib.h>
#include <stdint.h>

#ifdef SWITCHES_STACKS_ITSELF

/*
 * _longjmp() never returns from the calls that it makes, so the host then mispredicts every return
 * that follows. This returns as any function does, only on the other stack.
 */
__attribute__((naked)) void fiber_switch(struct fiber *from, struct fiber *to)
{
    __asm__("push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
            "mov %rsp, (%rdi); mov (%rsi), %rsp\n"
            "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp\n"
            "ret");
}

G_STATIC_ASSERT(offsetof(struct fiber, frame) == 0);

/* The first switch returns here, with its arguments still in their registers. */
static void first_frame(struct fiber *from, struct fiber *self)
{
    self->entry(self->argument);
    g_assert_not_reached();
}

void fiber_prepare(struct fiber *fiber)
{
    struct switch_frame {
        uint64_t registers[6];
        void (*returns_to)(struct fiber *from, struct fiber *self);
        void *no_caller;
    } *frame = (struct switch_frame *)(fiber->stack + fiber->stack_size) - 1;

    *frame = (struct switch_frame){.returns_to = first_frame};
    fiber->frame = (char *)frame;
}

#else

/* makecontext() starts a fiber. Later switches are by _longjmp(), which makes no system call. */
#include <ucontext.h>

#ifdef WITH_ASAN
#include <sanitizer/asan_interface.h>

static void announce_switch(void **fake_stack, struct fiber *from, struct fiber *to)
{
    to->came_from = from;
    __sanitizer_start_switch_fiber(fake_stack, to->stack, to->stack_size);
}

/* This is also how the bounds of the host thread's stack become known. */
static void confirm_switch(void *fake_stack, struct fiber *self)
{
    __sanitizer_finish_switch_fiber(fake_stack, (const void **)&self->came_from->stack,
                                    &self->came_from->stack_size);
}
#else
#define announce_switch(fake_stack, from, to) ((void)(fake_stack))
#define confirm_switch(fake_stack, self) ((void)(self))
#endif

void fiber_prepare(struct fiber *fiber)
{
    fiber->frame = fiber->stack + fiber->stack_size - 1;
}

/* makecontext() passes only ints, so the pointer travels in halves. */
union halves {
    struct fiber *fiber;
    uint32_t half[2];
};

static void first_frame(uint32_t first, uint32_t second)
{
    struct fiber *self = (union halves){.half = {first, second}}.fiber;
    void (*entry)(void *) = self->entry;

    confirm_switch(NULL, self);
    self->entry = NULL;
    entry(self->argument);
    g_assert_not_reached();
}

/*
 * Not inlined, to keep the large context out of every switch's frame. It never returns, so ASan's
 * red zones around that context would stay on the stack.
 */
G_GNUC_NO_INLINE __attribute__((no_sanitize_address)) static void start(struct fiber *fiber)
{
    ucontext_t context;
    union halves pointer = {.fiber = fiber};

    getcontext(&context);
    context.uc_stack.ss_sp = fiber->stack;
    context.uc_stack.ss_size = fiber->stack_size;
    context.uc_link = NULL;
    makecontext(&context, (void (*)(void))first_frame, 2, pointer.half[0], pointer.half[1]);
    setcontext(&context);
}

void fiber_switch(struct fiber *from, struct fiber *to)
{
    void *fake_stack = NULL;

    from->frame = __builtin_frame_address(0);
    if (_setjmp(from->registers) == 0) {
        announce_switch(&fake_stack, from, to);
        if (G_UNLIKELY(to->entry))
            start(to);
        _longjmp(to->registers, 1);
    }
    confirm_switch(fake_stack, from);
}

#endif
