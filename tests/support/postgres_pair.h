/* Two PostgreSQL servers, and the database layer driven between them with no agents. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "agent/store/postgres/database.h"
#include "tests/support/postgres.h"

struct side {
    struct postgres *server;
    struct database *database;
};

struct pair {
    struct side from, to;
    struct dataset dataset;
    struct tenants *tenants;
    struct move_order order;
    struct source *source;
    struct target *target;
    struct error error;
};

/* With `pair` in scope: a call that reports to pair->error must succeed, or fail with the code and text. */
#define DONE(call) ((call) ? (void)0 : check_fail("%s: %s: %s", G_STRLOC, #call, pair->error.message))
#define FAILS(call, wanted, text)                                                                            \
    (!(call) && pair->error.code == (wanted) && strstr(pair->error.message, text)                            \
         ? (void)0                                                                                           \
         : check_fail("%s: %s: not \"%s\" but \"%s\"", G_STRLOC, #call, text, pair->error.message))

/* Runs `schema` on both servers, emptied. `tables` is a JSON array; the tenant column is "tenant". */
struct pair *pair_start(void **state, enum key_type type, const char *tables, const char *schema);
/* The next move, of the tenants in a list such as "7 10..20 !15 30..", where ! makes an exception. */
void pair_choose(struct pair *pair, const char *list);
void pair_swap(struct pair *pair);
void pair_interleave(struct pair *pair);

/* The codes of the obstacles, with spaces between. */
const char *pair_check(struct pair *pair);
void pair_open(struct pair *pair);
/* Carries chunks over until the flow is reached. */
bool pair_pump(struct pair *pair, enum flow until);
bool pair_verify(struct pair *pair);
void pair_seal(struct pair *pair);
void pair_close(struct pair *pair);
/* These close, settle both sides twice over, and require that nothing is left behind. */
void pair_switch(struct pair *pair);
void pair_abort(struct pair *pair);
/* All steps from pair_open() to pair_switch(). */
void pair_move(struct pair *pair);

/* A hash of the rows that a FROM clause gives. */
const char *rows_digest(struct postgres *server, const char *from);

int pair_end(void **state);
#define PAIR_TEST(test) cmocka_unit_test_teardown(test, pair_end)
/* The body of main(). An argument picks the tests to run. */
int pairs_run(const struct CMUnitTest *tests, size_t count, char **argv);
