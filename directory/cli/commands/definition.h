/* A table's definition, from the options of `partdir create`. The directory judges the result. */
#pragma once

#include "common/json/json.h"
#include "directory/cli/arguments.h"

/* Sets a field for each option given, and the scheme if they imply one. */
bool definition_apply_options(json_t *definition, const struct arguments *args, struct error *error);
