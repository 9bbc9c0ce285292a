#include "cli/policy_file.h"

#include <dlfcn.h>

#include "config/policies.h"
#include "util/error.h"

#define EXPORTED_NAME "mmusim_exported_policy"

bool load_policy_file(struct experiment *experiment, const char *path, GError **error)
{
    /* Given a bare name, dlopen() would search the system's libraries. */
    g_autofree char *file = g_strconcat(g_path_is_absolute(path) ? "" : "./", path, NULL);
    g_autoptr(GError) fault = NULL;
    g_autofree char *bytes = NULL;
    gsize length;

    if (!g_file_test(file, G_FILE_TEST_IS_REGULAR))
        return fail_input(
            error, "--load-policy: %s is not a file; give the path of a shared object", path);

    void *object = dlopen(file, RTLD_NOW | RTLD_LOCAL);

    if (!object)
        return fail_input(
            error, "--load-policy: %s; build it with: cc -shared -fPIC -o policy.so policy.c",
            dlerror());

    const struct mmusim_policy *ops = dlsym(object, EXPORTED_NAME);

    if (!ops)
        return fail_input(error,
                          "--load-policy: %s has no policy; define a const struct mmusim_policy "
                          "named " EXPORTED_NAME,
                          path);
    if (!g_file_get_contents(file, &bytes, &length, &fault))
        return fail_environment(error, "--load-policy: %s", fault->message);

    g_autofree char *sha256 =
        g_compute_checksum_for_data(G_CHECKSUM_SHA256, (const guchar *)bytes, length);

    return policies_add(experiment, &(struct known_policy){ops, path, sha256}, error);
}
