/* A JSON Schema of the YAML files, from the table of parameters, so that editors complete keys. */
#pragma once

#include "config/file_ref.h"
#include "util/json.h"

/* For an experiment, a machine or a kernel. It checks names and types; mmusim checks the rest. */
json_t *json_schema(enum file_kind kind);
