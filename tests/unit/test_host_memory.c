/* Where the budget of host memory comes from, and how parallel tasks share it. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stddef.h>

#include <cmocka.h>
#include <glib.h>

#include "util/host_memory.h"
#include "util/parallel.h"

static uint64_t limit_of(const char *membership)
{
    g_autofree char *root = g_build_filename(g_getenv("MMUSIM_SOURCE"), "tests", "cgroups", NULL);
    g_autofree char *path = g_build_filename(root, membership, NULL);

    return cgroup_memory_limit(path, root, NULL);
}

static void the_lowest_limit_above_a_group_holds(void **state)
{
    /* job/step has no limit of its own, job has 1 GiB and the root 2 GiB. */
    assert_int_equal(limit_of("in-step"), 1 << 30);
    assert_int_equal(limit_of("in-version-1"), 1 << 29);
    assert_int_equal(limit_of("absent"), UINT64_MAX);
}

struct tasks {
    size_t bytes;
    atomic_int begun, holding, together;
};

/* Both tasks are running before either asks for its memory. */
static bool hold_memory(void *data, size_t index, GError **error)
{
    struct tasks *tasks = data;

    for (tasks->begun++; tasks->begun < 2;)
        g_thread_yield();
    parallel_await_memory(tasks->bytes);
    parallel_await_memory(tasks->bytes);
    tasks->holding++;
    /* A small task waits for the other, and a large one gives it the chance to come. */
    for (int looks = 0; !tasks->together && (tasks->bytes == 1 || looks < 20); looks++) {
        tasks->together |= tasks->holding == 2;
        g_usleep(1000);
    }
    tasks->holding--;
    return true;
}

static bool hold_together(size_t bytes)
{
    struct tasks tasks = {bytes};

    parallel_run(&(struct parallel_work){2, 2, hold_memory, .data = &tasks}, NULL);
    return tasks.together;
}

static void one_task_at_a_time_outgrows_its_share(void **state)
{
    assert_true(hold_together(1));
    assert_false(hold_together(host_memory_budget() / 3));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_lowest_limit_above_a_group_holds),
        cmocka_unit_test(one_task_at_a_time_outgrows_its_share),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
