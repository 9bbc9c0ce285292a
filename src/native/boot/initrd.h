/* The guest's initial RAM disk, as a cpio archive. */
#pragma once

#include "native/boot/boot.h"

void initrd_add(GString *archive, const char *name, const void *bytes, size_t size);

/* The guest's program, with the modules, symbols and file system that the job needs. */
bool initrd_add_system(GString *archive, const struct kernel_files *kernel,
                       const struct guest_job *job, GError **error);

bool initrd_add_trace(GString *archive, int number, const struct boot_trace *trace, GError **error);

/* Adds the job, and ends the archive. */
void initrd_finish(GString *archive, const struct guest_job *job);

/* modules.c: those that the job needs, each after the ones that it depends on. */
bool initrd_add_modules(GString *archive, const struct kernel_files *kernel,
                        const struct guest_job *job, GError **error);
