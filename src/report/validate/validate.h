/* A validation as text, JSON, CSV and a plot. */
#pragma once

#include "report/plot/gnuplot.h"
#include "study/validate/validate.h"
#include "util/json.h"

void validation_append_text(GString *out, const struct validation *validation);
json_t *validation_to_json(const struct validation *validation);
void validation_append_csv(GString *out, const struct validation *validation);

/* Its accuracy by study. */
void studies_append_text(GString *out, const struct validation *validation);
json_t *studies_to_json(const struct validation *validation);

/*
 * A gnuplot script. It leads with the error of each study of `left_out`, if that has a table. Then,
 * unless the two are one, come simulated against measured, and each error against its tolerance.
 */
void validation_append_plot(GString *script, const struct validation *validation,
                            const struct validation *left_out, enum picture_format format);
