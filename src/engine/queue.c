#include "engine/queue.h"

#include <glib.h>

#include "util/hints.h"

#define EMPTY ((queue_key_t)NEVER << 64 | UINT64_MAX)

static inline void replay(struct queue *queue, uint32_t seat, queue_key_t winner)
{
    queue_key_t *nodes = queue->nodes;

    for (size_t at = queue->seats + seat; at > 1; at /= 2) {
        nodes[at] = winner;
        winner = MIN(winner, nodes[at ^ 1]);
    }
    nodes[1] = winner;
}

/* The tree is only as deep as the most events that were ever queued at once need. */
G_GNUC_NO_INLINE static void double_seats(struct queue *queue)
{
    uint32_t old = queue->seats, seats = MAX(2 * old, 1);
    queue_key_t *nodes = g_renew(queue_key_t, queue->nodes, 2 * seats);

    queue->seated = g_renew(struct actor *, queue->seated, seats);
    queue->free_seats = g_renew(uint32_t, queue->free_seats, seats);
    for (uint32_t seat = 0; seat < seats; seat++) {
        nodes[seats + seat] = seat < old ? nodes[old + seat] : EMPTY;
        queue->free_seats[seat] = seat;
    }
    for (size_t at = seats - 1; at > 0; at--)
        nodes[at] = MIN(nodes[2 * at], nodes[2 * at + 1]);
    queue->nodes = nodes;
    queue->seats = seats;
}

void queue_init(struct queue *queue)
{
    *queue = (struct queue){0};
    double_seats(queue);
}

void queue_release(struct queue *queue)
{
    g_free(queue->nodes);
    g_free(queue->seated);
    g_free(queue->free_seats);
}

uint32_t queue_add(struct queue *queue, struct actor *actor, struct queue_place place)
{
    if (unlikely(queue->taken == queue->seats))
        double_seats(queue);

    uint32_t seat = queue->free_seats[queue->taken++];

    queue_replace(queue, seat, actor, place);
    return seat;
}

PER_PAGE void queue_replace(struct queue *queue, uint32_t seat, struct actor *actor,
                            struct queue_place place)
{
    queue->seated[seat] = actor;
    replay(queue, seat, (queue_key_t)place.time << 64 | (uint64_t)place.rank << 32 | seat);
}

void queue_remove(struct queue *queue, uint32_t seat)
{
    queue->free_seats[--queue->taken] = seat;
    replay(queue, seat, EMPTY);
}
