/* A queue among directories that compete to commit. It is only advice: the head's version keeps commits
 * safe. A ticket is the version at which it was taken, so tickets sort by age; the time it asks for; and its
 * holder. */
#include "directory/maplog/log.h"
#include "router/base/clock.h"

/* A holder that takes longer than its ticket asks for is taken to be frozen. */
#define PATIENCE_MS 3000
#define PATIENCE_MAX_MS 60000

static int64_t patience_of(const char *ticket)
{
    const char *asked = strchr(ticket, '-');
    return asked ? CLAMP(g_ascii_strtoll(asked + 1, NULL, 10), PATIENCE_MS, PATIENCE_MAX_MS) : PATIENCE_MS;
}

bool turns_refresh(struct maplog *log, struct error *error)
{
    struct turns *turns = &log->turns;
    AUTO_ZK_OP list = zk_op(ZK_LIST, TURNS_PATH);
    list.watch = true;
    if (!zk_ok(zk_run(log->zk, &list, 1), list.path, error))
        return false;
    int64_t *seen_ms = g_new(int64_t, g_strv_length(list.names) + 1);
    for (size_t i = 0; list.names[i]; i++) {
        seen_ms[i] = clock_ms();
        for (size_t old = 0; turns->tickets && turns->tickets[old]; old++)
            if (strcmp(turns->tickets[old], list.names[i]) == 0)
                seen_ms[i] = turns->seen_ms[old];
    }
    g_free(turns->seen_ms);
    turns->seen_ms = seen_ms;
    g_strfreev(turns->tickets);
    turns->tickets = g_steal_pointer(&list.names);
    /* The list, not our memory, says what we hold: a request whose reply was lost may have gone through. */
    *turns->mine = 0;
    for (char **ticket = turns->tickets; *ticket && !*turns->mine; ticket++)
        if (g_str_has_suffix(*ticket, log->name))
            g_strlcpy(turns->mine, *ticket, sizeof turns->mine);
    return true;
}

bool turn_is_ours(struct maplog *log)
{
    const struct turns *turns = &log->turns;
    for (size_t i = 0; turns->tickets[i] && strcmp(turns->tickets[i], turns->mine) != 0; i++)
        if (!g_str_has_suffix(turns->tickets[i], log->name) &&
            clock_ms() - turns->seen_ms[i] < patience_of(turns->tickets[i]))
            return false;
    return true;
}

bool turn_request(struct maplog *log, int64_t needed_ms, struct error *error)
{
    struct turns *turns = &log->turns;
    if (*turns->mine)
        return true;
    g_snprintf(turns->mine, sizeof turns->mine, "%016" PRIx64 "-%" PRId64 "-%s", log_map(log)->mark.version,
               PATIENCE_MS + 2 * needed_ms, log->name);
    struct zk_op create = zk_op(ZK_EPHEMERAL, TURNS_PATH "/%s", turns->mine);
    return zk_ok(zk_run(log->zk, &create, 1), create.path, error);
}

bool turn_lost(struct maplog *log, int64_t wasted_ms, struct error *error)
{
    /* Losing with a ticket in hand means that the others no longer honour it. */
    return turn_release(log, error) && turn_request(log, wasted_ms, error);
}

bool turn_release(struct maplog *log, struct error *error)
{
    struct turns *turns = &log->turns;
    if (!*turns->mine)
        return true;
    struct zk_op delete = zk_op(ZK_DELETE, TURNS_PATH "/%s", turns->mine);
    *turns->mine = 0;
    int rc = zk_run(log->zk, &delete, 1);
    return rc == ZNONODE || zk_ok(rc, delete.path, error);
}
