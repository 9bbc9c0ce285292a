/*
 * The order of events, as a tournament. Each event has a seat, which is a leaf of a binary tree,
 * and each node holds the earliest event below it. A change plays the matches from one seat to the
 * root again. Unlike in a heap, that path is known beforehand, so the host has no branch to
 * mispredict.
 */
#pragma once

#include <stdbool.h>

#include "util/time.h"

/* Where an event lies in the queue's order. */
struct queue_place {
    ps_t time;
    uint32_t rank;
};

static inline bool comes_before(struct queue_place a, struct queue_place b)
{
    return (uint64_t)a.time < (uint64_t)b.time + (a.rank < b.rank);
}

#define NO_SEAT UINT32_MAX

struct actor;

/* From the top: the time, the rank and the seat, so that one comparison decides a match. */
__extension__ typedef unsigned __int128 queue_key_t;

struct queue {
    queue_key_t *nodes; /* the root is number 1, and the seats begin at `seats` */
    struct actor **seated;
    uint32_t *free_seats; /* from `taken` on */
    uint32_t seats, taken;
};

void queue_init(struct queue *queue);
void queue_release(struct queue *queue);

/* Returns the event's seat. */
uint32_t queue_add(struct queue *queue, struct actor *actor, struct queue_place place);

/* Puts another event in a seat that is taken. */
void queue_replace(struct queue *queue, uint32_t seat, struct actor *actor,
                   struct queue_place place);
void queue_remove(struct queue *queue, uint32_t seat);

/* In an empty queue, it comes after every event, at NEVER. */
static inline struct queue_place queue_first_place(const struct queue *queue)
{
    return (struct queue_place){(ps_t)(queue->nodes[1] >> 64), (uint32_t)(queue->nodes[1] >> 32)};
}

static inline uint32_t queue_first_seat(const struct queue *queue)
{
    return (uint32_t)queue->nodes[1];
}
