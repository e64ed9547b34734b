#include "directory/load/tally.h"

#include "directory/load/book.h"
#include "directory/load/relay.h"
#include "router/base/clock.h"

#define FOLLOW_MS 100

struct tally {
    struct maplog *log;
    struct relay *relay;
    struct workers *follower;
    atomic_bool used;          /* until an agent reports, the book stays empty */
    _Atomic uint64_t followed; /* the version of the book's map */

    GMutex follow_lock; /* held while the book's map is compared and replaced */
    GMutex lock;        /* guards the book */
    struct book *book;
};

static void follow_locked(struct tally *tally)
{
    AUTO_MAP map = cell_acquire(maplog_cell(tally->log));
    AUTO_MAP before = shared_ref(book_map(tally->book));
    if (!map || map == before)
        return;
    g_autoptr(GArray) shifts = shifts_between(before, map);
    g_autoptr(GMutexLocker) held = g_mutex_locker_new(&tally->lock);
    book_follow(tally->book, map, shifts, clock_ms());
    tally->followed = map->mark.version;
}

static void follow(void *context)
{
    struct tally *tally = context;
    g_autoptr(GMutexLocker) held = g_mutex_locker_new(&tally->follow_lock);
    follow_locked(tally);
}

static void tick(void *context)
{
    struct tally *tally = context;
    AUTO_MAP map = tally->used ? cell_acquire(maplog_cell(tally->log)) : NULL;
    if (map && map->mark.version != tally->followed)
        workers_submit(tally->follower, follow, tally);
}

struct tally *tally_start(struct maplog *log, struct outbound *outbound)
{
    struct tally *tally = g_new(struct tally, 1);
    *tally = (struct tally){log, relay_new(log, outbound), workers_new(1, 1), .book = book_new()};
    loop_every(FOLLOW_MS, tick, tally);
    return tally;
}

/* Comparing maps takes a while after a large import, and a report does not wait for another thread's. */
static const struct map *map_for_report(struct tally *tally)
{
    if (!tally->used) {
        follow(tally);
        tally->used = true;
    } else if (g_mutex_trylock(&tally->follow_lock)) {
        follow_locked(tally);
        g_mutex_unlock(&tally->follow_lock);
    }
    g_autoptr(GMutexLocker) held = g_mutex_locker_new(&tally->lock);
    return shared_ref(book_map(tally->book));
}

bool tally_report(struct tally *tally, struct slice agent, struct slice body, bool relay,
                  struct tally_receipt *receipt, struct error *error)
{
    AUTO_MAP map = map_for_report(tally);
    AUTO_STATEMENT statement = {0};
    if (!statement_read(&statement, map, agent, body, error))
        return false;
    g_mutex_lock(&tally->lock);
    receipt->pause_ms = book_enter(tally->book, &statement, clock_ms());
    g_mutex_unlock(&tally->lock);
    receipt->ignored = statement.ignored;
    receipt->audience = relay ? relay_send(tally->relay, map_agent(map, statement.agent)->owner.id, body) : 0;
    return true;
}

static struct loads *loads_gather(struct tally *tally, const struct map *map, const struct table *only,
                                  int64_t since_ms, GArray *keys)
{
    struct loads *loads = loads_new();
    if (!tally->used)
        return loads;
    follow(tally);
    struct book_query query = {map, clock_ms(), since_ms, loads, keys};
    const struct table *table;
    const struct partition *partition;
    PAGED_EACH (table, map->tables) {
        PAGED_EACH (partition, !only || table == only ? table->partitions : NULL) {
            /* For one partition at a time, so that reports pass in between. */
            g_mutex_lock(&tally->lock);
            book_consult(tally->book, &query, table, partition->id);
            g_mutex_unlock(&tally->lock);
        }
    }
    return loads;
}

struct loads *tally_loads(struct tally *tally, const struct map *map, int64_t since_ms)
{
    return loads_gather(tally, map, NULL, since_ms, NULL);
}

struct loads *tally_survey(struct tally *tally, const struct map *map, const struct table *table,
                           GArray *keys)
{
    return loads_gather(tally, map, table, 0, keys);
}
