/* Cross-CPU calls, after kernel/smp.c: queue, interrupt if the queue was empty, run here, wait. */
#pragma once

#include "kernel/kernel.h"

struct smp_call {
    void (*function)(struct context *context, const void *info); /* NULL only waits for the CPUs */
    /* Optional: false spares a CPU. */
    bool (*wanted)(struct context *sender, const struct rq *rq, const void *info);
    const void *info;
    enum counter counter; /* counted where another CPU handles it */
    bool here_too;
};

void smp_init(struct kernel *kernel);

/* Returns when all have run it; true if any other CPU did. */
bool smp_call_function_many(struct context *context, const struct cpumask *cpus,
                            const struct smp_call *call);
