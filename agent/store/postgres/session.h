/* A connection whose every wait can be cancelled, and statements on it. */
#pragma once

#include <libpq-fe.h>

#include "agent/store/postgres/database.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(PGresult, PQclear)

struct database {
    char *conninfo;
    bool replication;
    int cancelled;       /* an eventfd, shared with its siblings */
    int64_t deadline_ms; /* 0 for none */
    PGconn *connection;
};

/* Defines `name` as the text of a file in this folder. */
#define SQL_FILE(name, file)                                                                                 \
    __asm__(".pushsection .rodata\n" #name ": .incbin \"agent/store/postgres/" file "\"\n.byte 0\n"          \
            ".popsection");                                                                                  \
    extern __attribute__((visibility("hidden"))) const char name[] /* NOLINT(bugprone-macro-parentheses) */

/* Another handle on the same database, which is cancelled with this one. */
struct database *session_sibling(const struct database *database, bool replication);
/* Connects if need be. Nothing else does, so that no job goes on in a session that it did not begin in. */
bool session_ready(struct database *database, struct error *error);
void session_drop(struct database *database);

/* Sends what is queued, and takes in what arrives next, if anything does before `until_ms` (0 for no end). */
bool session_wait(struct database *database, int64_t until_ms, struct error *error);
/* Waits for libpq's next result, which may be NULL. */
bool session_next(struct database *database, PGresult **result, struct error *error);
/* Sets the error from a failed result, or from the connection if that is NULL, and is false. */
bool session_fail(struct database *database, const PGresult *result, struct error *error);
/* The last result of what was sent, or the start of a COPY. An error rolls the transaction back. */
PGresult *session_result(struct database *database, struct error *error);

/* With no parameters the text may hold several statements, which run as one transaction. */
bool sql_send(struct database *database, const char *const *words, size_t count, struct error *error);
PGresult *sql_rows(struct database *database, const char *const *words, size_t count, struct error *error);
bool sql_done(PGresult *result);
/* NOLINTNEXTLINE(bugprone-suspicious-missing-comma) */
#define SQL_WORDS(...) (const char *[]){__VA_ARGS__}, sizeof((const char *[]){__VA_ARGS__}) / sizeof(char *)
/* (database, error, statement, parameters...) */
#define SQL_SEND(database, error, ...) sql_send(database, SQL_WORDS(__VA_ARGS__), error)
#define SQL_ROWS(database, error, ...) sql_rows(database, SQL_WORDS(__VA_ARGS__), error)
#define SQL_RUN(...) sql_done(SQL_ROWS(__VA_ARGS__))
/* Formats the text, from parts that are already quoted. */
G_GNUC_PRINTF(3, 4) PGresult *sql_rowsf(struct database *, struct error *, const char *format, ...);
#define SQL_RUNF(...) sql_done(sql_rowsf(__VA_ARGS__))
/* Commits if `ok`, and otherwise rolls back and keeps the error. */
bool sql_end(struct database *database, bool ok, struct error *error);

static inline bool sql_true(const PGresult *rows, int row, int column)
{
    return *PQgetvalue(rows, row, column) == 't';
}

static inline int64_t sql_int(const PGresult *rows, int row, int column)
{
    return g_ascii_strtoll(PQgetvalue(rows, row, column), NULL, 10);
}

/* A number as a parameter: `decimal(n).text`. */
struct decimal {
    char text[24];
};
struct decimal decimal(uint64_t number);

/* After a lock timeout: adds to the error the oldest holder of a lock in pg_locks that meets `condition`. */
void session_blame(struct database *database, const char *condition, struct error *error);
