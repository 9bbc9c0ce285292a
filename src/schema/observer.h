/* A run can tell an observer what happens, in order of time. Observing never changes a result. */
#pragma once

#include "schema/metrics.h"

enum event_kind {
    EVENT_ENTER,   /* `function` starts on `cpu`, or goes on there after a context switch */
    EVENT_LEAVE,   /* it returns, or its thread leaves the CPU; enters and leaves nest by CPU */
    EVENT_SEND,    /* `cpu` asks `peer` to flush */
    EVENT_RECEIVE, /* `cpu` acts on the request that `peer` sent; `flow` pairs the two */
};

struct event {
    enum event_kind kind;
    ps_t time;
    int cpu, peer;
    int thread;   /* numbered from 1 in order of creation; 0 in an interrupt */
    int64_t line; /* the trace line that the thread is at, or 0 */
    enum function function;
    uint64_t flow;
};

struct observer {
    void (*notify)(void *data, const struct event *event);
    void *data;
};
