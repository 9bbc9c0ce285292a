/* Runs an experiment under a policy that is part of this program, and prints its flushes. */
#include <mmusim/policy.h>
#include <stdio.h>

static struct mmusim_decision always_full(void *state, const struct mmusim_flush *flush,
                                          const struct mmusim_space *space)
{
    return (struct mmusim_decision){MMUSIM_FLUSH_FULL};
}

int main(int count, char **arguments)
{
    static const struct mmusim_policy policy = {MMUSIM_POLICY_VERSION, "full",
                                                .decide = always_full};
    mmusim_config *config = count == 2 ? mmusim_config_load(arguments[1], NULL) : NULL;
    mmusim_result *result = NULL;
    double fences = -1;

    if (config && mmusim_config_add_policy(config, &policy, NULL) &&
        mmusim_config_set(config, "kernel.flush_policy", "full", NULL))
        result = mmusim_run(config, NULL, NULL);
    if (result)
        mmusim_result_metric(result, "sfence.asid", &fences);
    printf("%.0f\n", fences);
    mmusim_result_free(result);
    mmusim_config_free(config);
    return fences < 0;
}
