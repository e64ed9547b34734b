/* Requests made on other threads, which end with their scene. */
#pragma once

#include "tests/support/scene.h"

/* One request, written as for rest_try(). `header` may be NULL. */
struct errand *errand_start(struct scene *scene, const struct instance *server, const char *header,
                            const char *request);
/* Whether it has had a 200 by now. */
bool errand_acknowledged(struct errand *errand);
/* Waits for the reply. */
struct rest *errand_finish(struct errand *errand);

/* Assigns one new key after another in a `directory` table, and notes each outcome. */
struct writer *writer_start(struct scene *scene, const struct instance *directory, const char *table);
/* Waits until this many more writes have been acknowledged. */
void writer_await(struct writer *writer, unsigned more);
/* Stops it, and gives how many writes were not acknowledged. */
unsigned writer_stop(struct writer *writer);
/* Fails unless the directory has every acknowledged write and no refused one. Stops the writer first. */
void writer_verify(struct writer *writer, struct instance *directory);
