/* An address space's VMAs by address. Like the maple tree, each subtree knows its widest gap. */
#pragma once

#include "hw/page_table.h"

struct vma;

struct vma_node {
    struct vma *parent, *child[2];
    vpn_t start, end, widest_gap; /* of the VMA and all below it in the tree */
};

/* Links a VMA that overlaps no other, and returns the next higher one, or NULL. */
struct vma *vma_tree_insert(struct vma *vma);
void vma_tree_remove(struct vma *vma);

/* Moves a linked VMA's end, without passing a neighbour. */
void vma_set_end(struct vma *vma, vpn_t end);

/* The first VMA that ends after this page, or NULL. */
struct vma *vma_tree_find(struct vma *root, vpn_t page);

/* The highest address up to `top` that has so many free pages below it, else the lowest VMA's. */
vpn_t vma_tree_find_gap(const struct vma *root, vpn_t top, vpn_t pages);
