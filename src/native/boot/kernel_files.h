/* The files of a kernel that can be booted: an image, a build tree, or unpacked Debian packages. */
#pragma once

#include "schema/settings.h"
#include "util/pool.h"

struct kernel_files {
    const char *path; /* as the user gave it */
    const char *image;
    enum arch arch;
    /* Each of these may be NULL. */
    const char *config;     /* its text */
    const char *system_map; /* only of a kernel that has no kallsyms */
    const char *modules;    /* a folder that has them somewhere below it */
};

const struct kernel_files *kernel_files_find(struct pool *pool, const char *path, GError **error);

/* The first letter of the value of CONFIG_`option`, as 'y' or 'm'; 'n' if unset; 0 if not known. */
char kernel_option(const struct kernel_files *kernel, const char *option);

/* These two come from the configuration, and are NULL or 0 without one. */
const char *kernel_version(const struct kernel_files *kernel); /* the text goes on after it */
int64_t kernel_page_size(const struct kernel_files *kernel);

/* A version such as "6.12.3-rc1" as 6012, or 0. */
int version_number(const char *version);

/* Adds the path of every regular file below `folder`. The list owns them. */
void list_files(const char *folder, GPtrArray *paths);
