/* Labels, as "disk=ssd,region=eu" in order of name. NULL is none. */
#pragma once

#include "common/json/json.h"
#include "router/map/agent.h"

/* Both give an object's labels, to g_free(). Null and the empty text are none. */
bool labels_from_json(json_t *object, char **out, struct error *error);
/* From "name=value,..." in any order. */
bool labels_from_text(const char *text, char **out, struct error *error);

json_t *labels_json(const char *labels);

/* Whether an agent has all of them. Its zone counts as the label "zone". */
bool labels_match(const char *required, const struct agent *agent);
