/*
 * One tree orders all VMAs by file, then by the power of two above their length, then by offset. So
 * among those of one length, only the ones that start a little before a range can reach into it.
 */
#include "kernel/mm/i_mmap.h"

#include "kernel/mm/filemap.h"
#include "util/compare.h"

static int compare_vmas(const void *left, const void *right)
{
    const struct vma *a = left, *b = right;

    if (a->mapping != b->mapping)
        return COMPARE((uintptr_t)a->mapping, (uintptr_t)b->mapping);
    if (a->length_bits != b->length_bits)
        return COMPARE(a->length_bits, b->length_bits);
    return a->pgoff != b->pgoff ? COMPARE(a->pgoff, b->pgoff) : COMPARE(a->serial, b->serial);
}

GTree *i_mmap_new(void)
{
    return g_tree_new(compare_vmas);
}

void vma_link_file(struct kernel *kernel, struct vma *vma)
{
    if (!vma->mapping)
        return;
    vma->length_bits = g_bit_storage(vma->end - vma->start);
    g_tree_insert(kernel->i_mmap, vma, vma);
}

void vma_unlink_file(struct kernel *kernel, struct vma *vma)
{
    if (vma->mapping)
        g_tree_remove(kernel->i_mmap, vma);
}

void vma_expand(struct kernel *kernel, struct vma *vma, vpn_t end)
{
    vma_unlink_file(kernel, vma);
    vma_set_end(vma, end);
    vma_link_file(kernel, vma);
}

static int compare_ages(const void *left, const void *right)
{
    return COMPARE((*(struct vma *const *)left)->serial, (*(struct vma *const *)right)->serial);
}

/* The first VMA of the probe's file that comes after the probe, or NULL. */
static struct vma *first_from(const struct kernel *kernel, const struct vma *probe)
{
    GTreeNode *node = g_tree_upper_bound(kernel->i_mmap, probe);
    struct vma *vma = node ? g_tree_node_key(node) : NULL;

    return vma && vma->mapping == probe->mapping ? vma : NULL;
}

/* Given `suits`, it takes only the oldest that does of the VMAs with one offset and length. */
static GPtrArray *collect(const struct kernel *kernel, struct address_space *mapping,
                          uint64_t first, uint64_t end, vma_test_t *suits, const void *data)
{
    GPtrArray *found = g_ptr_array_new();
    struct vma probe = {.mapping = mapping};

    for (struct vma *vma; first < end && (vma = first_from(kernel, &probe));) {
        probe.length_bits = vma->length_bits;
        probe.pgoff = first - MIN(first, UINT64_C(1) << vma->length_bits);
        while ((vma = first_from(kernel, &probe)) && vma->length_bits == probe.length_bits &&
               vma->pgoff < end) {
            bool is_taken = page_index(vma, vma->end) > first && (!suits || suits(vma, data));

            if (is_taken)
                g_ptr_array_add(found, vma);
            probe.pgoff = vma->pgoff;
            probe.serial = is_taken && suits ? UINT64_MAX : vma->serial;
        }
        probe.length_bits++;
        probe.pgoff = probe.serial = 0;
    }
    g_ptr_array_sort(found, compare_ages);
    return found;
}

GPtrArray *i_mmap_find(const struct kernel *kernel, struct address_space *mapping, uint64_t first,
                       uint64_t end)
{
    return collect(kernel, mapping, first, end, NULL, NULL);
}

struct vma *i_mmap_oldest(const struct kernel *kernel, struct address_space *mapping,
                          uint64_t index, vma_test_t *suits, const void *data)
{
    g_autoptr(GPtrArray) found = collect(kernel, mapping, index, index + 1, suits, data);

    return found->len ? found->pdata[0] : NULL;
}
