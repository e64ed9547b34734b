/* The findings as text for people. */
#pragma once

#include "common/json/json.h"

/* With `every_key`, each candidate gets the section that otherwise only the best one does. */
void writeup_render(GString *out, const json_t *findings, bool every_key);
