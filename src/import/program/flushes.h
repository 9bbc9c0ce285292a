/* The kernel's own tlb_flush events. They are not replayed, only counted. */
#pragma once

#include "import/import.h"

/* As in Linux's enum tlb_flush_reason. */
enum flush_reason {
    FLUSH_ON_TASK_SWITCH,
    FLUSH_REMOTE_SHOOTDOWN,
    FLUSH_LOCAL_SHOOTDOWN,
    FLUSH_LOCAL_MM_SHOOTDOWN,
    FLUSH_REMOTE_SEND_IPI,
    FLUSH_REMOTE_WRONG_CPU,
    FLUSH_OTHER_REASON,
    FLUSH_REASON_COUNT,
    FLUSH_NONE = FLUSH_ON_TASK_SWITCH, /* as the unpaired one */
};

struct flush_event {
    uint64_t reason;
    int64_t tid, period;
    int cpu;
    const char *name;
    size_t name_length;
    bool is_foreign; /* its thread is none of the program's */
    enum flush_site site;
    enum flush_reason *unpaired; /* of its thread in this call or fault, or NULL if that is gone */
};

struct flushes {
    int64_t by_reason[FLUSH_REASON_COUNT], total;
    /* The program's. A send and the local shootdown that goes with it are one flush. */
    int64_t distinct[FLUSH_SITE_COUNT], sends[FLUSH_SITE_COUNT];
    GHashTable *senders, *victims; /* counts, by thread and CPU */
};

void flushes_add(struct flushes *flushes, const struct flush_event *event);
void flushes_clear(struct flushes *flushes);

/* Tables of senders, victims and reasons. The caller frees the text. */
char *flushes_summary(const struct flushes *flushes);

/* A thread's name from a log as valid UTF-8 that is safe to print. The caller frees it. */
char *printable_name(const char *name, size_t length);
