/* What booted kernels counted, in the formats of `run`, beside what the simulator did. */
#pragma once

#include "report/report.h"
#include "study/trial.h"

/* Trials of one subject follow one another. */
void report_trials(GString *out, const struct trial *trials, int count, enum report_format format);
