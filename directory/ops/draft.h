/* Deciding on changes, with no I/O. The commands of one commit each see a draft that holds the earlier
 * ones. A command may be decided several times, whenever another directory commits first. */
#pragma once

#include "directory/ops/ledger.h"
#include "directory/plan/plan.h"
#include "router/codec/change.h"

struct draft {
    struct map *map;             /* its version is the one being made */
    const struct map *base;      /* as last committed */
    const struct ledger *ledger; /* likewise */
    GHashTable *registered;      /* id to struct agent, for each agent that has a session */
    int64_t wall_ms;
    GRand *random;
    uint32_t moves_max;
    struct slice prepared; /* the command's change, if it was made ahead */

    struct buf change;
    bool prepared_applied; /* then it is the whole change */
    size_t settled;        /* how much of the change is in the map */
    struct buf notes;
    uint64_t last_operation;
    GHashTable *claims;
    GHashTable *cancelled; /* ids of operations */
    bool broken;           /* a change that passed its checks did not apply, so the draft is void */
    struct error breakage;
};

struct outcome {
    bool postponed;     /* decide it again in the next commit, though this one may have made way for it */
    uint64_t operation; /* 0 if none was needed */
    bool running;
    bool failed;
    bool needs_driving; /* it goes on with decide_advance(), rather than with a report */
    bool switched;
    bool unfinished; /* some partitions still lack a copy */
    uint32_t new_partition;
    size_t moves_taken;   /* of a plan */
    uint64_t bytes_spent; /* of the budget */
    json_t *preview;      /* the steps of a dry run */
};

struct command;

/* Either fails and leaves the draft alone, or adds to it. */
typedef bool command_decide(struct draft *draft, const struct command *command, struct outcome *outcome,
                            struct error *error);

/* Each kind of command uses the fields it needs. */
struct command {
    command_decide *decide;
    bool shares_commit; /* it changes one key, which it claims */
    const char *actor;
    const char *client;
    struct slice name; /* of the table or agent */
    struct slice key;
    uint64_t id; /* of the partition or operation */
    json_t *body;
    const char *if_match;
    const char *if_none_match;
    bool dry_run;
    bool confirmed;
    bool unrecorded;
    bool automatic; /* it does not push the planner's operations aside */
    uint64_t rate;
    uint64_t parent;      /* the rebalance or drain that it is part of */
    const void *prepared; /* what a worker made of a large body */
};

#define ACTOR_AUTOMATIC "partdir"

/* Fill in the fields after `ledger` and before `change` yourself. A rehearsal, which starts no operation and
 * is never committed, needs no ledger. */
void draft_open(struct draft *draft, const struct map *base, const struct ledger *ledger);
void draft_close(struct draft *draft);

/* Applies what has been added to the change, so that the map shows it. Pointers into the map are void after.
 */
void draft_settle(struct draft *draft);
void draft_apply_prepared(struct draft *draft);

/* Adds a partition, or gives it these copies and a new term. If its leader or in-sync set changes, the
 * command must go on to call moves_admit(). */
void draft_set_copies(struct draft *draft, const struct table *table, const struct partition *partition);

/* Does nothing if the partition has these rules. */
void draft_set_rules(struct draft *draft, const struct table *table, const struct partition *partition,
                     struct rules rules);
/* A partition's rules once an operator has sent keys to it, by its number or by naming its leader. */
struct rules rules_with_keys(const struct partition *partition, bool by_agent);

/* False if the key must wait for the next commit. Two owners of a key must never share an epoch, so it
 * changes once per version; only assignments, which all agree, may repeat. */
bool draft_claim(struct draft *draft, const struct table *table, struct slice stored, bool assigning);

/* Fields that do not apply are zero. */
struct history {
    const char *action;
    const char *table;
    struct slice key;
    uint64_t operation;
    const char *detail;
};

void draft_record(struct draft *draft, const struct command *command, const struct history *entry);

/* These fail with not_found. */
const struct table *table_find(const struct map *map, struct slice name, struct error *error);
const struct partition *partition_find(const struct table *table, uint64_t id, struct error *error);
/* These fail with not_found too. */
bool agent_find(const struct map *map, struct slice id, uint16_t *slot, struct error *error);
/* A live agent of the table's store. */
bool target_find(const struct map *map, const struct table *table, struct slice id, uint16_t *slot,
                 struct error *error);
/* One that may also be given this partition, or with NULL a new one. */
bool target_find_open(const struct map *map, const struct table *table, const struct partition *partition,
                      struct slice id, uint16_t *slot, struct error *error);
/* A flag per slot for a list of ids that ends with NULL; free it with g_free(). */
bool *agents_flag(const struct map *map, const char *const *ids);
/* Fails unless enough agents are open for so many copies. */
bool agents_suffice(const struct map *map, struct demand demand, unsigned replicas, struct error *error);
/* A new, empty partition with a full set of copies. */
bool partition_place(const struct map *map, const struct table *table, uint32_t id, uint16_t leader,
                     struct partition *out, struct error *error);
/* Reads "partition" or "agent" from a body. For an agent, *partition is PARTDIR_NO_PARTITION. */
bool destination_read(const struct map *map, const struct table *table, json_t *body, uint32_t *partition,
                      uint16_t *slot, struct error *error);
/* Always false. */
bool unmapped_error(const struct table *table, struct slice key, struct error *error);
