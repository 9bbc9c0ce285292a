/* Intrusive circular lists, for the paths on which GLib's allocating lists are too slow. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct list {
    struct list *next, *prev;
};

#define container_of(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

/* The body must not remove `node`. */
#define for_each_node(node, head) \
    for (struct list * (node) = (head)->next; (node) != (head); (node) = (node)->next)

static inline void list_init(struct list *head)
{
    head->next = head->prev = head;
}

static inline bool list_empty(const struct list *head)
{
    return head->next == head;
}

/* Given a head, this appends. */
static inline void list_add_before(struct list *position, struct list *node)
{
    node->next = position;
    node->prev = position->prev;
    position->prev->next = node;
    position->prev = node;
}

/* For a node that is not looked at until it is added again. */
static inline void list_unlink(const struct list *node)
{
    node->prev->next = node->next;
    node->next->prev = node->prev;
}

/* Leaves the node an empty list, so removing it twice is harmless. */
static inline void list_remove(struct list *node)
{
    list_unlink(node);
    list_init(node);
}

static inline struct list *list_pop(struct list *head)
{
    struct list *first = head->next;

    head->next = first->next;
    first->next->prev = head;
    list_init(first);
    return first;
}
