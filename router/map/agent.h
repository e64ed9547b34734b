/* Agent records, and the roster that keeps one copy of each for as long as routes may point at it. */
#pragma once

#include "router/base/error.h"

#define AGENTS_MAX 10000
#define NAME_MAX_LEN 64
#define AGENT_TEXT_MAX 1024
#define LABELS_MAX_LEN 512
#define WEIGHT_UNIT 1000 /* weights are kept in thousandths, so that plans need no rounding rules */
#define WEIGHT_MAX (1000 * WEIGHT_UNIT)

enum store { STORE_NONE, STORE_BUILTIN, STORE_POSTGRES, STORE_EXEC, STORE_COUNT };
extern const char *const store_names[STORE_COUNT];

/* Whether the rows are in the user's own server, and the agent only moves them. */
static inline bool store_is_external(enum store store)
{
    return store >= STORE_POSTGRES;
}

struct agent {
    struct partdir_owner owner;
    enum store store;
    uint32_t weight;
    uint64_t disk;      /* names its data folder or database; 0 if its store keeps none */
    const char *labels; /* "name=value,..." in order of name; or NULL */
};

/* The rule for table names, agent ids, zones and token names. `what` starts the message. */
bool name_check(const char *what, struct slice name, struct error *error);

bool store_parse(const char *name, enum store *out, struct error *error);

/* The encoding is the same in the map and in an agent's registration; equal records have equal bytes. */
void agent_put(struct buf *out, const struct agent *agent);
bool agent_equal(const struct agent *a, const struct agent *b);

struct roster;
struct roster *roster_new(void);
void roster_free(struct roster *roster);

/* Decodes and checks a record. It lasts until roster_free(). One thread at a time. */
const struct agent *roster_intern(struct roster *roster, struct slice encoded, struct error *error);
/* The same for a set of labels, so that equal sets have equal addresses. An empty one is NULL. */
bool roster_intern_labels(struct roster *roster, struct slice text, const char **out, struct error *error);
