/* A dataset's SQL tables as one server has them. Every name is quoted for SQL unless it is called raw. */
#pragma once

#include "agent/store/postgres/session.h"

struct column {
    const char *name, *raw, *type;
    bool key;    /* part of what identifies a row in the stream of changes */
    bool always; /* GENERATED ALWAYS AS IDENTITY, which UPDATE refuses */
};

struct relation {
    json_t *facts; /* from catalog.sql */
    uint32_t oid;
    const char *name;
    const char *tenant;     /* NULL if there is no such column */
    struct column *columns; /* by name, so that servers agree, and without generated ones */
    unsigned column_count;
    unsigned tenant_column;
    char *column_list;
    bool binary; /* all of its types have a binary form that another server can read */
};

typedef struct catalog {
    struct relation *relations;
    unsigned count;
    GPtrArray *missing; /* names from the settings */
    char *oids;         /* as an array's text */
} Catalog;

struct catalog *catalog_load(struct database *database, json_t *settings, struct error *error);
void catalog_free(struct catalog *catalog);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Catalog, catalog_free)

const struct relation *catalog_find(const struct catalog *catalog, int64_t oid);
/* What two servers must agree on: {"column note of public.orders":"text NOT NULL",...}. */
json_t *catalog_outline(const struct catalog *catalog);
char *catalog_digest(const struct catalog *catalog);

/* The member `name` of each object in `parts`, with text around and between them. */
char *parts_join(json_t *parts, const char *name, const char *before, const char *after, const char *between);

static inline const char *fact_text(const json_t *facts, const char *name)
{
    return json_string_value(json_object_get(facts, name));
}

static inline bool fact_true(const json_t *facts, const char *name)
{
    return json_is_true(json_object_get(facts, name));
}

static inline int64_t fact_int(const json_t *facts, const char *name)
{
    return json_integer_value(json_object_get(facts, name));
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define EACH_RELATION(relation, catalog)                                                                     \
    for (const struct relation *relation = (catalog)->relations;                                             \
         relation < (catalog)->relations + (catalog)->count; relation++)

/* Over the array that is the member `name` of `facts`. */
#define EACH_FACT(item, facts, name)                                                                         \
    for (json_t * item, *item##_all = json_object_get(facts, name); item##_all; item##_all = NULL)           \
        for (size_t item##_at = 0; (item = json_array_get(item##_all, item##_at)); item##_at++)
/* NOLINTEND(bugprone-macro-parentheses) */
