/* Runs both variants of an experiment at once, and prints one metric of each. */
#include <mmusim/mmusim.h>
#include <pthread.h>
#include <stdio.h>

struct job {
    const mmusim_config *config;
    const char *variant;
    mmusim_result *result;
    mmusim_error *error;
    pthread_t thread;
};

static void *simulate(void *data)
{
    struct job *job = data;

    job->result = mmusim_run(job->config, job->variant, &job->error);
    return NULL;
}

static int fail(mmusim_error *error)
{
    int code = mmusim_error_code(error);

    fprintf(stderr, "%s\n", mmusim_error_message(error));
    mmusim_error_free(error);
    return code;
}

static int report(struct job *job)
{
    double shootdowns = 0;

    if (!job->result)
        return fail(job->error);
    mmusim_result_metric(job->result, "shootdowns", &shootdowns);
    printf("%s %.0f\n", job->variant, shootdowns);

    const char *findings = mmusim_result_findings(job->result);
    int status = findings ? 1 : 0;

    fputs(findings ? findings : "", stderr);
    mmusim_result_free(job->result);
    return status;
}

/* Usage: two_threads EXPERIMENT [KEY VALUE]... */
int main(int argc, char **argv)
{
    mmusim_error *error = NULL;
    mmusim_config *config = mmusim_config_load(argv[1], &error);
    struct job jobs[2];
    int status = 0;

    for (int i = 2; !error && i + 1 < argc; i += 2)
        mmusim_config_set(config, argv[i], argv[i + 1], &error);
    if (error) {
        mmusim_config_free(config);
        return fail(error);
    }
    for (size_t i = 0; i < 2; i++) {
        jobs[i] = (struct job){.config = config, .variant = mmusim_config_variant(config, i)};
        pthread_create(&jobs[i].thread, NULL, simulate, &jobs[i]);
    }
    for (size_t i = 0; i < 2; i++) {
        pthread_join(jobs[i].thread, NULL);

        int own = report(&jobs[i]);

        status = own > status ? own : status;
    }
    mmusim_config_free(config);
    return status;
}
