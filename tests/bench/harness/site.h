/* partdir as it is measured: a ZooKeeper with default settings, a directory and live agents. */
#pragma once

#include "partdir.h"
#include "tests/bench/harness/sample.h"
#include "tests/support/cluster.h"

#define SITE_AGENTS 4
/* The default, which the fixture would replace. */
#define SITE_DIRECTORY "--balance-after-ms 10000"
/* The table that holds the sample keys. */
#define SITE_TABLE "customers"
#define SITE_KEYS "/v1/tables/" SITE_TABLE "/keys/"

struct site {
    struct ensemble *zookeeper;
    struct cluster *cluster;
    struct instance *directory;
};

/* With another site's ZooKeeper, which must outlast this site, or with its own if `host` is NULL.
 * The site has SITE_TABLE, empty. */
struct site site_start(unsigned agents, const struct site *host);
/* The same with no table, and with agents that store rows if `builtin`. */
struct site site_launch(unsigned agents, const struct site *host, bool builtin);
struct instance *site_agent(const struct site *site, unsigned index);
void site_stop(struct site *site);
/* Waits until ZooKeeper and the directory are idle. */
void site_settle(const struct site *site);
/* Fails, showing the history, if the map has changed, as it does with any partition's leader or followers. */
void site_require_version(const struct site *site, int64_t version);

/* Creates a `directory` table with SAMPLE_PARTITIONS partitions. */
void site_create(const struct site *site, const char *table);
/* Pins the sample keys from `first` up to `end` with one request, and gives the seconds it took. */
double site_import(const struct site *site, const char *table, size_t first, size_t end);
void site_require_pins(const struct site *site, const char *table, size_t count);

/* A router that has the directory's version. */
struct partdir_router *site_router(const struct site *site);
struct partdir_table *router_table(struct partdir_router *router, const char *name);
/* Fails unless each of the first `count` sample keys is pinned to its partition. */
void table_require_samples(const struct partdir_table *table, size_t count);
