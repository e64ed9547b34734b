/* libpartdir in a scene, with each status checked. */
#pragma once

#include "partdir.h"
#include "tests/support/scene.h"

/* Closed with the scene. options may be NULL. */
struct partdir_router *scene_router(struct scene *scene, const char *directories,
                                    const struct partdir_options *options);
/* Fails unless opening gives this status and no router. Gives the reason. */
const char *routing_refused(const char *directories, struct partdir_options options,
                            enum partdir_status expected);

struct partdir_table *routing_table(struct partdir_router *router, const char *name);
struct partdir_route routing_find(const struct partdir_table *table, const char *key);
struct partdir_state routing_state(struct partdir_router *router);
void routing_await(struct partdir_router *router, int64_t version);

/* Fails unless the library and the directory give the same route, or both find the key unmapped. */
void routing_compare(struct partdir_router *router, struct rest *api, const char *table, struct slice key);
