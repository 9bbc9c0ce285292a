/* A version of Linux is a row of named behaviours. No other code compares version numbers. */
#pragma once

#include "schema/settings.h"

struct linux_version {
#define BEHAVIOUR(name, ...) bool name;
#define NUMBER(name, ...) int name;
#include "schema/versions.def"
#undef BEHAVIOUR
#undef NUMBER
};

/* The row of kernel.version, on machine.arch. */
struct linux_version linux_version(const struct settings *settings);
