/* The sentences that open an estimate. */
#pragma once

#include "study/estimate.h"

/*
 * How a variant compares with the first, how sure that is and where the doubt comes from; or, for
 * the first itself, its figure. The caller frees the text.
 */
char *estimation_answer(const struct estimation *estimation, size_t variant);
