#include "workload/evaluate.h"

#include <inttypes.h>

void evaluator_fail(struct evaluator *evaluator, const char *format, ...)
{
    va_list arguments;

    if (evaluator->failure)
        return;
    va_start(arguments, format);
    evaluator->failure = g_strdup_vprintf(format, arguments);
    va_end(arguments);
}

static int64_t overflow(struct evaluator *evaluator)
{
    evaluator_fail(evaluator, "a result does not fit in 64 bits; use smaller values");
    return 0;
}

static int64_t divide(struct evaluator *evaluator, enum node_kind kind, int64_t a, int64_t b)
{
    if (b == 0) {
        evaluator_fail(evaluator, "division by zero; guard the divisor, as in max(1, N)");
        return 0;
    }
    if (a == INT64_MIN && b == -1)
        return overflow(evaluator);
    if (kind == NODE_REMAINDER)
        return a % b;
    return a / b + (kind == NODE_DIVIDE_UP && a % b > 0);
}

/*
 * A value x in [low, high] with a probability in proportion to 1/x. Each doubling of `low` holds
 * the same share, so this picks one, and then rejects within it.
 */
static uint64_t draw_reciprocal(struct rng *rng, uint64_t low, uint64_t high)
{
    int doublings = 64 - __builtin_clzll(high / low);

    for (;;) {
        uint64_t base = low << rng_below(rng, doublings);
        uint64_t x = base + rng_below(rng, doublings == 1 ? high - low + 1 : base);

        if (x <= high && rng_below(rng, x) < base)
            return x;
    }
}

static int64_t draw(struct evaluator *evaluator, enum node_kind kind, int64_t low, int64_t high)
{
    int64_t span;

    if (low > high) {
        evaluator_fail(evaluator,
                       "nothing lies from %" PRId64 " to %" PRId64 "; give the lower bound first",
                       low, high);
        return 0;
    }
    if (__builtin_sub_overflow(high, low, &span) || span == INT64_MAX)
        return overflow(evaluator);
    if (kind == NODE_RANDOM)
        return low + (int64_t)rng_below(&evaluator->rng, span + 1);
    if (low > 0)
        return (int64_t)draw_reciprocal(&evaluator->rng, low, high);
    return low + ((int64_t)draw_reciprocal(&evaluator->rng, 1, span + 1) - 1);
}

static int64_t apply(struct evaluator *evaluator, enum node_kind kind, int64_t a, int64_t b)
{
    int64_t result;

    switch (kind) {
    case NODE_ADD:
        return __builtin_add_overflow(a, b, &result) ? overflow(evaluator) : result;
    case NODE_SUBTRACT:
        return __builtin_sub_overflow(a, b, &result) ? overflow(evaluator) : result;
    case NODE_MULTIPLY:
        return __builtin_mul_overflow(a, b, &result) ? overflow(evaluator) : result;
    case NODE_DIVIDE:
    case NODE_DIVIDE_UP:
    case NODE_REMAINDER:
        return divide(evaluator, kind, a, b);
    case NODE_MIN:
        return MIN(a, b);
    case NODE_MAX:
        return MAX(a, b);
    case NODE_EQUAL:
        return a == b;
    case NODE_UNEQUAL:
        return a != b;
    case NODE_LESS:
        return a < b;
    case NODE_AT_MOST:
        return a <= b;
    case NODE_GREATER:
        return a > b;
    case NODE_AT_LEAST:
        return a >= b;
    default:
        return draw(evaluator, kind, a, b);
    }
}

int64_t evaluate_operation(struct evaluator *evaluator, const struct node *node)
{
    switch (node->kind) {
    case NODE_INPUT:
        return evaluator->inputs[node->value];
    case NODE_AND:
        return evaluate(evaluator, node->left) && evaluate(evaluator, node->right);
    case NODE_OR:
        return evaluate(evaluator, node->left) || evaluate(evaluator, node->right);
    case NODE_SELECT:
        return evaluate(evaluator, evaluate(evaluator, node->condition) ? node->left : node->right);
    default: {
        /* In this order on every compiler, because both sides may draw random numbers. */
        int64_t left = evaluate(evaluator, node->left);
        int64_t right = evaluate(evaluator, node->right);

        return apply(evaluator, node->kind, left, right);
    }
    }
}

static bool is_decided(const struct node *nodes, const struct node *node)
{
    return node->kind >= NODE_INPUT && node->kind < NODE_RANDOM &&
           nodes[node->left].kind == NODE_LITERAL && nodes[node->right].kind == NODE_LITERAL &&
           nodes[node->condition].kind == NODE_LITERAL;
}

void fold_nodes(struct code *code, const int64_t *inputs)
{
    struct node *nodes = code_node(code, 0);
    struct evaluator evaluator = {.nodes = nodes, .inputs = inputs};

    for (struct node *node = nodes; node < nodes + code->nodes->len; node++) {
        if (is_decided(nodes, node)) {
            int64_t value = evaluate_operation(&evaluator, node);

            if (!evaluator.failure)
                *node = (struct node){.kind = NODE_LITERAL, .value = value};
            g_clear_pointer(&evaluator.failure, g_free);
        } else if (node->kind == NODE_SELECT && nodes[node->condition].kind == NODE_LITERAL) {
            *node = nodes[nodes[node->condition].value ? node->left : node->right];
        }
    }
}

int64_t *inputs_new(const struct trace_world *world, const int64_t *values, int count)
{
    int64_t *inputs = g_new0(int64_t, INPUT_FIRST_PARAM + count);

    g_assert(world->page_size > 0 && (world->page_size & (world->page_size - 1)) == 0);
    inputs[INPUT_CPUS] = world->cpus;
    inputs[INPUT_SMT] = world->smt;
    inputs[INPUT_SOCKET_CPUS] = world->socket_cpus;
    inputs[INPUT_PAGE_SIZE] = world->page_size;
    for (int i = 0; values && i < count; i++)
        inputs[INPUT_FIRST_PARAM + i] = values[i];
    return inputs;
}
