/* A treap, because GLib's trees cannot keep a summary of each subtree. */
#include "kernel/mm/mm.h"

enum side { LOWER, HIGHER };

static uint64_t priority(const struct vma *vma)
{
    return rng_next(&(struct rng){vma->serial});
}

static void summarize(struct vma *vma)
{
    struct vma_node *node = &vma->node;
    const struct vma *lower = node->child[LOWER], *higher = node->child[HIGHER];
    vpn_t gap_below = lower ? MAX(lower->node.widest_gap, vma->start - lower->node.end) : 0;
    vpn_t gap_above = higher ? MAX(higher->node.widest_gap, higher->node.start - vma->end) : 0;

    node->start = lower ? lower->node.start : vma->start;
    node->end = higher ? higher->node.end : vma->end;
    node->widest_gap = MAX(gap_below, gap_above);
}

static void summarize_up_from(struct vma *vma)
{
    for (; vma; vma = vma->node.parent)
        summarize(vma);
}

static struct vma **link_to(const struct vma *vma)
{
    struct vma *parent = vma->node.parent;

    return parent ? &parent->node.child[parent->node.child[HIGHER] == vma] : &vma->mm->vma_root;
}

static void rotate_above_parent(struct vma *vma)
{
    struct vma *parent = vma->node.parent;
    enum side side = parent->node.child[HIGHER] == vma;
    struct vma *between = vma->node.child[!side];

    *link_to(parent) = vma;
    vma->node.parent = parent->node.parent;
    vma->node.child[!side] = parent;
    parent->node.parent = vma;
    parent->node.child[side] = between;
    if (between)
        between->node.parent = parent;
    summarize(parent);
}

struct vma *vma_tree_insert(struct vma *vma)
{
    struct vma **link = &vma->mm->vma_root;
    struct vma *parent = NULL, *next = NULL;

    for (; *link; link = &parent->node.child[parent != next]) {
        parent = *link;
        if (vma->start < parent->start)
            next = parent;
    }
    *link = vma;
    vma->node = (struct vma_node){.parent = parent};
    while (vma->node.parent && priority(vma) > priority(vma->node.parent))
        rotate_above_parent(vma);
    summarize_up_from(vma);
    return next;
}

void vma_tree_remove(struct vma *vma)
{
    struct vma **child = vma->node.child;

    while (child[LOWER] && child[HIGHER])
        rotate_above_parent(child[priority(child[HIGHER]) > priority(child[LOWER])]);

    struct vma *heir = child[LOWER] ? child[LOWER] : child[HIGHER];

    *link_to(vma) = heir;
    if (heir)
        heir->node.parent = vma->node.parent;
    summarize_up_from(vma->node.parent);
}

void vma_set_end(struct vma *vma, vpn_t end)
{
    vma->end = end;
    summarize_up_from(vma);
}

struct vma *vma_tree_find(struct vma *root, vpn_t page)
{
    struct vma *found = NULL;

    for (struct vma *vma = root; vma; vma = vma->node.child[vma != found])
        if (page < vma->end)
            found = vma;
    return found;
}

vpn_t vma_tree_find_gap(const struct vma *root, vpn_t top, vpn_t pages)
{
    if (!root || root->node.start >= top || root->node.end + pages <= top)
        return top;
    if (root->node.widest_gap < pages)
        return root->node.start;
    top = vma_tree_find_gap(root->node.child[HIGHER], top, pages);
    if (root->end + pages > top)
        top = MIN(top, root->start);
    return vma_tree_find_gap(root->node.child[LOWER], top, pages);
}
