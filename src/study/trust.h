/* How far a shipped machine's times can be trusted, from its file and the shipped validation. */
#pragma once

#include "study/validate/validate.h"

struct trust {
    enum arch arch;
    /* Of the hardware's own costs. The kernel's work is counted once for each architecture. */
    int costs, measured, fitted;
    struct median_error left_out; /* of no studies if none was published for the machine */
};

bool machine_trust(const char *name, struct trust *trust, GError **error);
