/*
 * From an instruction's operands to the fields of its action. Every promise that action.h makes
 * about ranges is checked here, so that no runner has to.
 */
#pragma once

#include "workload/evaluate.h"

/* Fills in a copy of the instruction's action. False if it fails, or has nothing to do. */
bool complete_action(struct evaluator *evaluator, const struct instruction *instruction,
                     struct action *action);

/* The instruction's VALUE: a count or a duration, which is never negative. */
int64_t evaluate_amount(struct evaluator *evaluator, const struct instruction *instruction);
