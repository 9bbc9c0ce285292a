#include "workload/operands.h"

#include <inttypes.h>

#include "util/hints.h"

enum { ADDRESS_BITS = 47 };

/* At 1 MHz, so many cycles still end before TIME_LIMIT. */
#define MAX_ACTION_COUNT INT64_C(1000000000000)

static int64_t evaluate_bytes(struct evaluator *evaluator, const struct instruction *instruction,
                              enum operand operand, int page_shift)
{
    int64_t value = evaluate(evaluator, instruction->operands[operand]);
    bool in_bytes = instruction->in_bytes[operand];
    int shift = in_bytes ? 0 : page_shift;

    if (likely((uint64_t)value >> (ADDRESS_BITS - shift) == 0))
        return value << shift;
    evaluator_fail(evaluator, "%" PRId64 " %s is out of range; keep from 0 to below 128TiB", value,
                   in_bytes ? "bytes" : "pages");
    return 0;
}

static void complete_range(struct evaluator *evaluator, const struct instruction *instruction,
                           struct action *action)
{
    int64_t page_size = evaluator->inputs[INPUT_PAGE_SIZE];
    int shift = __builtin_ctzll(page_size);
    int64_t start = evaluate_bytes(evaluator, instruction, OPERAND_FIRST, shift);
    int64_t size = evaluate_bytes(evaluator, instruction, OPERAND_SIZE, shift);
    int64_t end = start + size + page_size - 1;

    if (end >> ADDRESS_BITS)
        evaluator_fail(evaluator, "the range ends past the 128TiB of an address space; shrink it");
    action->first = start >> shift;
    action->pages = size ? (end >> shift) - action->first : 0;
}

static void complete_address(struct evaluator *evaluator, const struct instruction *instruction,
                             struct action *action)
{
    int64_t page_size = evaluator->inputs[INPUT_PAGE_SIZE];
    int64_t address = evaluate_bytes(evaluator, instruction, OPERAND_ADDRESS, 0);

    if (action->placement == PLACE_NEAR)
        address -= address % page_size;
    else if (address % page_size)
        evaluator_fail(evaluator,
                       "the address %#" PRIx64 " is inside a page; align it to %" PRId64 " KiB",
                       (uint64_t)address, page_size / 1024);
    else if ((address + action->pages * page_size) >> ADDRESS_BITS)
        evaluator_fail(evaluator, "the mapping ends past the 128TiB of an address space; lower it");
    action->address = address;
}

static int evaluate_cpu(struct evaluator *evaluator, term_t term)
{
    int64_t cpu = evaluate(evaluator, term), cpus = evaluator->inputs[INPUT_CPUS];

    if (cpu >= ANY_CPU && cpu < cpus)
        return (int)cpu;
    evaluator_fail(evaluator,
                   "there is no CPU %" PRId64 ": the machine has 0 to %" PRId64
                   "; use one of those, or a machine with more CPUs",
                   cpu, cpus - 1);
    return ANY_CPU;
}

int64_t evaluate_amount(struct evaluator *evaluator, const struct instruction *instruction)
{
    int64_t amount = evaluate(evaluator, instruction->operands[OPERAND_VALUE]);

    if (instruction->value_is_duration && (amount < 0 || amount > TIME_LIMIT))
        evaluator_fail(evaluator, "the duration is out of range; keep it from 0 to 30 days");
    else if (amount < 0)
        evaluator_fail(evaluator, "the %s is %" PRId64 "; make it 0 or more",
                       instruction->action.sets_node ? "node" : "count", amount);
    return amount;
}

bool complete_action(struct evaluator *evaluator, const struct instruction *instruction,
                     struct action *action)
{
    const term_t *operands = instruction->operands;
    bool has_work = true;

    *action = instruction->action;
    if (operands[OPERAND_INDEX])
        action->name.index = evaluate(evaluator, operands[OPERAND_INDEX]);
    if (operands[OPERAND_SIZE]) {
        complete_range(evaluator, instruction, action);
        has_work = action->pages > 0 || sets_limit(action) || action->kind == ACTION_MREMAP ||
                   action->kind == ACTION_FTRUNCATE || action->kind == ACTION_BRK;
    }
    if (operands[OPERAND_FILE_INDEX])
        action->file.index = evaluate(evaluator, operands[OPERAND_FILE_INDEX]);
    if (operands[OPERAND_FILE_OFFSET]) {
        int shift = __builtin_ctzll(evaluator->inputs[INPUT_PAGE_SIZE]);

        action->file_page =
            evaluate_bytes(evaluator, instruction, OPERAND_FILE_OFFSET, shift) >> shift;
    }
    if (operands[OPERAND_ADDRESS])
        complete_address(evaluator, instruction, action);
    if (operands[OPERAND_CPU])
        action->cpu = evaluate_cpu(evaluator, operands[OPERAND_CPU]);
    if (operands[OPERAND_VALUE]) {
        int64_t amount = evaluate_amount(evaluator, instruction);
        int64_t last_node = action->sets_node ? (evaluator->inputs[INPUT_CPUS] - 1) /
                                                    evaluator->inputs[INPUT_SOCKET_CPUS]
                                              : 0;

        *(instruction->value_is_duration ? &action->duration : &action->count) = amount;
        if (action->count > MAX_ACTION_COUNT)
            evaluator_fail(evaluator, "the count is %" PRId64 "; keep it to 1e12", amount);
        if (action->sets_key && amount > MAX_PROTECTION_KEY)
            evaluator_fail(evaluator, "there is no protection key %" PRId64 "; use 0 to %d", amount,
                           MAX_PROTECTION_KEY);
        if (action->sets_node && amount > last_node)
            evaluator_fail(evaluator,
                           "there is no node %" PRId64 ": the machine has 0 to %" PRId64
                           "; use one of those, or lower machine.socket_cpus",
                           amount, last_node);
        has_work &= amount > 0 || action->kind == ACTION_SLEEP || action->kind == ACTION_NAME ||
                    action->sets_key || action->sets_node;
    }
    return has_work && !evaluator->failure;
}
