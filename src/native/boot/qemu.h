/* QEMU's command line for a machine. */
#pragma once

#include "native/boot/boot.h"

struct qemu {
    const char *program;
    int version; /* as version_number() gives it */
};

bool qemu_find(struct pool *pool, enum arch arch, struct qemu *qemu, GError **error);

/* The memory nodes that the guest gets. */
int qemu_nodes(const struct settings *settings, bool migrates);

/* Ended by NULL. The plugin writes to standard output, and the console to its own path. */
GPtrArray *qemu_command(struct pool *pool, const struct qemu *qemu, const struct settings *settings,
                        const struct boot_options *options, const struct guest_job *job,
                        const char *image, const char *initrd, const char *plugin,
                        const char *console);
