/* Reads an experiment's file, or a saved result, into the experiment. */
#pragma once

#include "config/experiment.h"

/* `text` is the content of `source`. */
bool experiment_read(struct experiment *experiment, const struct file_ref *source, const char *text,
                     GError **error);

/* Finds the file and reads it. */
bool experiment_read_reference(struct experiment *experiment, const struct node *reference,
                               const struct file_ref *parent, GError **error);

struct variant *experiment_add_variant(struct experiment *experiment, const char *name);
