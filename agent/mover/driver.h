/* What the mover needs of a user's own store. Every call blocks unless it says otherwise, and any thread may
 * make one. Layouts and passages are the JSON of common/mover/passage.h; a passage of a move also has
 * "cluster", "transfer", "attempt" and "leg". Obstacles are added with obstacles_add().
 *
 * After ERR_UNAVAILABLE, ERR_OVERLOADED or ERR_CORRUPT another attempt may succeed. */
#pragma once

#include "common/mover/call.h"
#include "common/mover/passage.h"

enum side { SIDE_SOURCE, SIDE_TARGET, SIDE_COUNT };
static const char *const side_names[SIDE_COUNT] = {"source", "target"};

enum pace {
    PACE_COPYING,
    PACE_FOLLOWING, /* more is waiting */
    PACE_LEVEL,
    PACE_SEALED, /* writes are held, and the target has everything once it has applied this chunk */
};

struct headway {
    enum pace pace;
    uint64_t rows;  /* so far */
    uint64_t bytes; /* so far, beside those of the chunks */
};

/* Has the target judge a chunk of the check. *clear is false if it found obstacles. */
typedef bool chunk_judge(void *context, struct slice chunk, bool *clear, struct error *error);
typedef void size_visit(struct slice stored, uint64_t rows, uint64_t bytes, void *context);

/* One side of one passage, for one thread at a time. Each store puts this first in its own. */
struct session {
    struct driver *driver;
    json_t *passage;
    enum side side;
};

struct driver {
    /* Durable texts by name, which are lost only with the data or the folder. NULL deletes. The mover makes
     * one of these calls at a time. notes() also shows that the store is there. */
    bool (*note)(struct driver *driver, const char *name, const char *text, struct error *error);
    bool (*notes)(struct driver *driver, json_t *notes, struct error *error);

    /* These six are NULL in a store that has no use for them. Unless `moving`, the check is only of what
     * install() needs. */
    bool (*table_check)(struct driver *driver, uint64_t cluster, json_t *layout, bool moving,
                        json_t *obstacles, struct error *error);
    bool (*install)(struct driver *driver, uint64_t cluster, json_t *layout, struct error *error);
    /* Removes what was installed for tables that this map has dropped; never rows. */
    bool (*uninstall)(struct driver *driver, const struct map *map, struct error *error);
    bool (*tenants)(struct driver *driver, uint64_t cluster, json_t *layout, size_visit *visit, void *context,
                    struct error *error);
    bool (*sequences)(struct driver *driver, uint64_t cluster, json_t *layout, json_t *highest,
                      struct error *error);
    bool (*interleave)(struct driver *driver, uint64_t cluster, json_t *layout, json_t *highest,
                       uint32_t index, uint32_t stride, struct error *error);

    /* No I/O. It borrows the passage. */
    struct session *(*session_new)(struct driver *driver, json_t *passage, enum side side);
    void (*session_free)(struct session *session);
    /* From another thread: makes the running call and all later ones fail soon. */
    void (*cancel)(struct session *session);

    /* These change nothing. For a passage with no target, the obstacle is that the keys have rows. */
    bool (*check)(struct session *source, chunk_judge *judge, void *context, json_t *obstacles,
                  struct error *error);
    bool (*judge)(struct session *target, struct slice chunk, json_t *obstacles, struct error *error);

    bool (*open)(struct session *session, struct error *error);
    /* Copies, then catches up. Replaces the content of the chunk, which is for apply() unless it is empty. */
    bool (*read)(struct session *source, struct buf *chunk, struct headway *headway, struct error *error);
    /* NULL in a store that makes no chunks. */
    bool (*apply)(struct session *target, struct slice chunk, struct error *error);
    /* Has the copies compared, in the reads that follow. NULL in a store that compares under its fence. */
    bool (*verify)(struct session *source, struct error *error);
    /* Durably refuses the keys' writes. ERR_OVERLOADED, from it or a read after it, means that it was too
     * late for clock_ms() to be `deadline_ms`. */
    bool (*fence)(struct session *source, int64_t deadline_ms, struct error *error);
    bool (*unfence)(struct session *source, struct error *error);
    /* Ends the stream, but no hold. */
    void (*close)(struct session *session);

    /* One of these ends a side. Each may be repeated, and on a session that was never opened. */
    bool (*activate)(struct session *target, struct error *error);
    bool (*drop)(struct session *source, struct error *error);
    bool (*abort)(struct session *session, struct error *error);
    /* The table is gone: lets writes in, and deletes no row that might be the only one. */
    bool (*keep)(struct session *session, struct error *error);
    /* The keys are nobody's now, and may come here without a move. */
    bool (*forget)(struct session *source, struct error *error);
};

static inline json_int_t passage_number(json_t *passage, const char *name)
{
    return json_integer_value(json_object_get(passage, name));
}

static inline json_t *passage_layout(json_t *passage)
{
    return json_object_get(passage, "table");
}

/* In JSON a cluster, disk or hash is 16 hex digits. */
static inline json_t *word_json(uint64_t word)
{
    return json_sprintf("%016" G_GINT64_MODIFIER "x", word);
}

static inline uint64_t word_at(json_t *object, const char *name)
{
    const char *text = json_string_value(json_object_get(object, name));
    return text ? g_ascii_strtoull(text, NULL, 16) : 0;
}

/* Calls visit with the stored form of each key in a passage's "keys" or "except". False if one is bad. */
bool passage_keys(json_t *passage, const char *list, void (*visit)(struct slice stored, void *context),
                  void *context);
enum key_type layout_key_type(json_t *layout);
