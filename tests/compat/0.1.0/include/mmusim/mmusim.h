/*
 * libmmusim: load a configuration, set keys, run, read metrics.
 *
 * Names, keys and results are those of the command line. The library has no global state and prints
 * nothing. Any number of threads may run one configuration at once, while none changes it.
 *
 * A function that can fail returns NULL or false. If its `error` is not NULL, it then stores an
 * error there, which the caller frees. Each free function accepts NULL.
 */
#ifndef MMUSIM_H
#define MMUSIM_H

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#define MMUSIM_API __attribute__((visibility("default")))

typedef struct mmusim_config mmusim_config;
typedef struct mmusim_result mmusim_result;
typedef struct mmusim_error mmusim_error;

/* Such as "0.1.0". */
MMUSIM_API const char *mmusim_version(void);

/* What went wrong, with its file, line and remedy. */
MMUSIM_API const char *mmusim_error_message(const mmusim_error *error);

/* The command line's exit status for it: 2 for bad input, 3 if the environment failed. */
MMUSIM_API int mmusim_error_code(const mmusim_error *error);

MMUSIM_API void mmusim_error_free(mmusim_error *error);

/*
 * `experiment` is a shipped name, or the path of an experiment, a trace or a JSON result. NULL
 * gives the default machine and kernel, and no workload.
 */
MMUSIM_API mmusim_config *mmusim_config_load(const char *experiment, mmusim_error **error);

/*
 * Overrides a key in every variant, as --set does; "machine", "kernel" and "workload" are keys too.
 * A failure changes nothing. Values that only conflict with others fail in mmusim_run().
 */
MMUSIM_API bool mmusim_config_set(mmusim_config *config, const char *key, const char *value,
                                  mmusim_error **error);

/* The name of a variant, counted from 0, or NULL past the last. There is at least one. */
MMUSIM_API const char *mmusim_config_variant(const mmusim_config *config, size_t index);

MMUSIM_API void mmusim_config_free(mmusim_config *config);

/*
 * Simulates one variant; NULL is the first. A violation or a deadlock is a result, not an error.
 * The result does not depend on the configuration's lifetime.
 */
MMUSIM_API mmusim_result *mmusim_run(const mmusim_config *config, const char *variant,
                                     mmusim_error **error);

/* The name of a metric, counted from 0, or NULL past the last. */
MMUSIM_API const char *mmusim_metric_name(size_t index);

/* Returns false, and leaves `value` alone, if no metric has that name. */
MMUSIM_API bool mmusim_result_metric(const mmusim_result *result, const char *name, double *value);

/* The run's violations and its deadlock as lines of text, or NULL if it had neither. */
MMUSIM_API const char *mmusim_result_findings(const mmusim_result *result);

MMUSIM_API void mmusim_result_free(mmusim_result *result);

#ifdef __cplusplus
}
#endif

#endif
