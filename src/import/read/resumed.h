/* A call whose end the log has, but not its start. Its thread exists, and was in it until then. */
#pragma once

#include "import/program/program.h"

/* Begins such a call, if all that matters of it is that it blocks. `start` may be NO_TIME. */
static inline bool thread_enter_unseen_call(struct recorded_thread *thread,
                                            const struct call_info *info, int64_t start)
{
    if (!call_is_general(info->kind) && info->kind != CALL_FUTEX && info->kind != CALL_SLEEP &&
        info->kind != CALL_WAIT_CHILD)
        return false;
    thread_enter_call(thread, start == NO_TIME ? thread->clock : start,
                      &(struct call){.info = info});
    return true;
}
