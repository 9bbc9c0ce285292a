/* Finds the VMAs that map a part of a file, as Linux's interval tree `i_mmap` does. */
#pragma once

#include "kernel/mm/mm.h"

GTree *i_mmap_new(void);

/* These do nothing for a VMA without a file. Removing one twice is harmless. */
void vma_link_file(struct kernel *kernel, struct vma *vma);
void vma_unlink_file(struct kernel *kernel, struct vma *vma);

/* Moves a VMA's end up. It may move down without notice. */
void vma_expand(struct kernel *kernel, struct vma *vma, vpn_t end);

/* The VMAs that map any of these pages of the file, oldest first. */
GPtrArray *i_mmap_find(const struct kernel *kernel, struct address_space *mapping, uint64_t first,
                       uint64_t end);

typedef bool vma_test_t(const struct vma *vma, const void *data);

/* The oldest VMA that maps this page of the file and that `suits`, or NULL. */
struct vma *i_mmap_oldest(const struct kernel *kernel, struct address_space *mapping,
                          uint64_t index, vma_test_t *suits, const void *data);
