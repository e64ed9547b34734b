/* Private PostgreSQL servers on loopback, and SQL for tests. Unless it says otherwise, a function is for
 * the main thread and fails the test if it cannot do its job. Texts last as long as the program. */
#pragma once

#include <libpq-fe.h>

#include "directory/cli/dev/process.h"
#include "tests/support/check.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(PGconn, PQfinish)

struct postgres {
    const char *folder;
    const char *conninfo; /* of the superuser, for the database "app" */
    const char *url;      /* the same, as an endpoint */
    uint16_t port;
    const char *settings;
    struct process process;
    PGconn *connection;
};

/* Starts a server with wal_level=logical and an empty database. `settings` is NULL or more of them, as in
 * "wal_level=replica max_wal_senders=2". */
struct postgres *postgres_start(const char *settings);
void postgres_free(struct postgres *server);

/* SIGKILL to all of its processes. */
void postgres_kill(struct postgres *server);
/* Starts it again on the same port, and waits until it has recovered. */
void postgres_revive(struct postgres *server);
/* Ends all sessions, and makes the database anew: much quicker than another server. */
void postgres_reset(struct postgres *server);

/* Runs statements, and gives the first value of the last one's result: "" if there is none. */
G_GNUC_PRINTF(2, 3) const char *postgres_run(struct postgres *server, const char *format, ...);
G_GNUC_PRINTF(2, 3) int64_t postgres_number(struct postgres *server, const char *format, ...);

/* Another session, which the caller finishes. */
PGconn *postgres_connect(const struct postgres *server);
/* Gives the SQLSTATE: "" for success, and "08006" for a lost connection. Any thread may call. */
G_GNUC_PRINTF(2, 3) const char *postgres_try(PGconn *connection, const char *format, ...);

/* How many slots, publications and unfinished moves it has. */
int64_t postgres_leftovers(struct postgres *server);
