/* Asking every PostgreSQL server of a table, where an answer from only some would mislead. These block. */
#pragma once

#include "directory/api/api.h"

struct respondent {
    uint16_t slot;
    const struct agent *agent;
    json_t *body; /* to post, or NULL for a GET; the list owns it */
    json_t *reply;

    const char *token;
    char *url;
    struct error error;
};

/* The table, if its store is postgres. */
const struct table *canvass_table(const struct map *map, struct slice name, struct error *error);

/* A struct respondent for each agent that the table uses or may use; or NULL if one is not live. */
GArray *canvass_new(const struct api *api, const struct map *map, const struct table *table,
                    const char *topic, struct error *error);

/* Asks all at once, and fails unless all have answered. */
bool canvass_run(GArray *respondents, struct error *error);

#define EACH_RESPONDENT(it, list)                                                                            \
    for (struct respondent *it = (struct respondent *)(list)->data; /* NOLINT(bugprone-macro-parentheses) */ \
         (it) < (struct respondent *)(list)->data + (list)->len; (it)++)
