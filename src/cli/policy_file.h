/* --load-policy: the one place where mmusim takes in other people's code. */
#pragma once

#include "config/experiment.h"

/* The shared object stays loaded until the program ends. */
bool load_policy_file(struct experiment *experiment, const char *path, GError **error);
