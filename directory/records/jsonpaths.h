/* The fields of a JSON object and of the objects inside it, by dotted path. */
#pragma once

#include "router/base/buf.h"

enum { JSONPATHS_DEPTH = 8 };

/* `value` is JSON text. It is an object only at the greatest depth. */
typedef void jsonpaths_visit(struct slice path, struct slice value, void *context);

/* The object must be valid. `path` is scratch space, and empty. */
void jsonpaths_walk(struct slice object, struct buf *path, jsonpaths_visit *visit, void *context);
