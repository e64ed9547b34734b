/* The command line: every option that any command takes, and the words between them, as exact bytes. */
#pragma once

#include <glib.h>

#include "router/base/error.h"

/* id, name, value (NULL for a switch), the query parameter that it becomes, help.
 * Options may share a name if no command takes both. */
#define CLI_OPTIONS(X)                                                                                       \
    X(SCHEME, "scheme", "NAME", NULL, "hash, modulo, range, list or directory")                              \
    X(PARTITIONS, "partitions", "N", NULL, "How many partitions it starts with")                             \
    X(HASH, "hash", "NAME", NULL, "xxh3, md5 or fnv1a; for modulo also identity, kafka or redis")            \
    X(KEY_TYPE, "key-type", "TYPE", NULL, "string (the default), int or uuid")                               \
    X(SPLITS, "splits", "KEY,...", NULL, "Where a range table is cut, in order")                             \
    X(LIST, "list", "KEY,...", NULL, "The keys of one partition of a list table; repeat it")                 \
    X(DEFAULT, "default", "P", NULL, "The partition of keys that are in no list")                            \
    X(ASSIGN, "assign", "POLICY", NULL, "least_loaded, round_robin or random, for a directory table")        \
    X(STORE, "store", "KIND", NULL, "The kind of agent it lives on, if there are several")                   \
    X(REPLICAS, "replicas", "N", NULL, "Copies of each partition (3 on builtin agents)")                     \
    X(MIN_IN_SYNC, "min-in-sync", "M", NULL, "Copies that a write needs (2, or 1 for a single copy)")        \
    X(LABELS, "labels", "NAME=VALUE,...", NULL,                                                              \
      "What its agents must have, such as region=eu; '' for nothing")                                        \
    X(AUTO_BALANCE, "auto-balance", "on|off", NULL, "Whether it is balanced and split unasked")              \
    X(SPLIT_BYTES, "split-bytes", "BYTES", NULL,                                                             \
      "Split a partition that grows past this, such as 500M (1G)")                                           \
    X(SQL_TABLES, "sql-tables", "NAME[:COLUMN],...", NULL, "The PostgreSQL tables that move together")       \
    X(COLUMN, "column", "NAME", NULL, "The column that holds the tenant, unless a table names its own")      \
    X(MAX_PAUSE, "max-pause", "MS", NULL, "How long a move between your servers may hold writes (250)")      \
    X(REPIN, "repin", NULL, NULL, "Route misplaced tenants to the server that has their rows")               \
    X(INTERLEAVE, "interleave", NULL, NULL, "Make each server issue ids that no other does")                 \
    X(STRIDE, "stride", "N", NULL, "The step between a server's ids (default: the number of servers)")       \
    X(ONE_PARTITION, "partition", "P", NULL, "Only this partition")                                          \
    X(LOSE_WRITES, "lose-writes", NULL, NULL, "Accept the loss of the writes that this copy missed")         \
    X(TO, "to", "TARGET", NULL, "An agent's id, or a partition's number")                                    \
    X(AGENT, "agent", "ID", NULL, "The agent to move to")                                                    \
    X(PARTITION, "partition", "P", NULL, "With a key, the partition it goes to; without, the one to move")   \
    X(AT, "at", "KEY", NULL, "The first key of the upper part (default: the middle)")                        \
    X(WITH, "with", "Q", NULL, "The other partition, in place of the third argument")                        \
    X(FROM, "from", "KEY", NULL, "The first key of a range to move (default: the lowest)")                   \
    X(UNTIL, "until", "KEY", NULL, "The key that the range stops before (default: none)")                    \
    X(ROW, "row", "NAME", NULL, "Which of the key's rows (default: the one with no name)")                   \
    X(FILE, "file", "FILE", NULL, "Take the value from this file")                                           \
    X(IF_VERSION, "if-version", "VERSION", NULL, "Only if the row is at this version")                       \
    X(IF_ABSENT, "if-absent", NULL, NULL, "Only if there is no such row")                                    \
    X(REQUEST_ID, "request-id", "ID", NULL, "A write that is repeated with this id is applied once")         \
    X(STALE, "stale", NULL, "stale", "Let a follower answer if the leader is down or slow")                  \
    X(FROM_ROW, "from", "ROW", "from", "Start at this row")                                                  \
    X(TO_ROW, "to", "ROW", "to", "Stop before this row")                                                     \
    X(ROW_LIMIT, "limit", "N", NULL, "At most this many (default: all)")                                     \
    X(KEY_FIELD, "key", "FIELD", NULL, "The field or column that holds the key")                             \
    X(ROW_FIELD, "row", "FIELD", NULL, "The one that names the row, if a key has several")                   \
    X(LOAD_FORMAT, "format", "FORMAT", NULL, "csv, json or jsonl, if the file's start misleads")             \
    X(FORMAT, "format", "FORMAT", "format", "csv or jsonl")                                                  \
    X(KEY_COLUMN, "key-column", "NAME", "key_column", "The header of the keys, if it is not \"key\"")        \
    X(TARGET_COLUMN, "target-column", "NAME", "target_column", "The header of the partitions or agents")     \
    X(TARGET, "target", "KIND", "target", "Name each key's partition (the default) or agent")                \
    X(OUTPUT, "output", "FILE", NULL, "Write this file, whole or not at all")                                \
    X(TABLE, "table", "TABLE", "table", "Only about this table")                                             \
    X(KEY, "key", "KEY", "key", "Only about this key")                                                       \
    X(STATE, "state", "STATE", "state", "Only running, done, failed or cancelled")                           \
    X(BEFORE, "before", "VERSION", "before", "Only before this version")                                     \
    X(LIMIT, "limit", "N", "limit", "At most this many (100)")                                               \
    X(SINCE, "since", "VERSION", "since", "Start after this version (default: now)")                         \
    X(MIN_VERSION, "min-version", "VERSION", "min_version", "Wait for the map to reach this version")        \
    X(IF_MATCH, "if-match", "ETAG", NULL, "Only if the key still has this ETAG from lookup; * if mapped")    \
    X(IF_UNMAPPED, "if-unmapped", NULL, NULL, "Only if the key is unmapped")                                 \
    X(DRY_RUN, "dry-run", NULL, "dry_run", "Show what would happen, and change nothing")                     \
    X(NO_WAIT, "no-wait", NULL, "wait", "Give the operation's id without waiting for its end")               \
    X(RATE, "rate", "BYTES", "rate", "Copy at most this much a second, such as 500K or 20M")                 \
    X(YES, "yes", NULL, NULL, "Do not ask")                                                                  \
    X(ENCODED, "encoded", NULL, NULL, "Keys are percent-encoded, as in a%00b")                               \
    X(CANDIDATE, "key", "FIELD[+FIELD]", NULL, "A candidate key; repeat it (default: the first 32 fields)")  \
    X(QUERY, "query", "FIELD,...[:SHARE]", NULL,                                                             \
      "The fields that a query gives, FIELD.. for a range; repeat it")                                       \
    X(SCHEMES, "scheme", "NAME,...", NULL, "The schemes to compare (default: all that suit)")                \
    X(AGENT_COUNT, "agents", "N", NULL, "How many agents the table would start on (3)")                      \
    X(ONCE, "once", NULL, NULL, "Print the figures once, as when the output is no terminal")                 \
    X(TOP_LIMIT, "limit", "N", "limit", "How many partitions and keys to show (10)")                         \
    X(SORT, "sort", "FIGURE", "sort", "traffic (the default), bytes, rows, reads or writes")                 \
    X(AGENTS, "agents", "N", NULL, "How many agents to run (3)")                                             \
    X(DEV_STORE, "store", "KIND", NULL, "builtin (the default), or none for agents without rows")            \
    X(DATA, "data", "DIR", NULL, "Where data and logs are kept (~/.local/share/partdir/dev)")                \
    X(PORT, "port", "P", NULL, "The directory's port (7600); 0 picks a free one")                            \
    X(DIRECTORY, "directory", "URL[,URL]", NULL, "The cluster ($PARTDIR_DIRECTORY, or 127.0.0.1:7600)")      \
    X(JSON, "json", NULL, NULL, "Print JSON, one object to a line")                                          \
    X(VERSION, "version", NULL, NULL, "Print the version")

#define CLI_OPTION_ID(id, name, value, query, help) OPT_##id,
enum cli_option { CLI_OPTIONS(CLI_OPTION_ID) OPT_COUNT };

typedef unsigned __int128 option_set;
G_STATIC_ASSERT(OPT_COUNT <= 8 * sizeof(option_set));
#define TAKES(id) ((option_set)1 << OPT_##id)

struct cli_option_spec {
    const char *name;
    const char *value;
    const char *query;
    const char *help;
};
extern const struct cli_option_spec cli_option_specs[OPT_COUNT];

/* What may be typed, and its --help. */
struct cli_syntax {
    const char *name;
    const char *usage;
    const char *summary;
    unsigned min_words, max_words;
    option_set options; /* TAKES() of each */
    const char *details;
    bool ends_with_value; /* the last possible word may be empty, and is never decoded */
};

/* Starts as {0}. */
struct arguments {
    GPtrArray *given[OPT_COUNT]; /* each value of an option, in order; NULL if it is absent */
    struct slice *words;         /* each ends with a NUL beyond its length */
    size_t word_count;
    bool separated; /* "--" came before a word that starts with a dash */
    size_t dash;    /* the place of the last word that was typed as "-", or 0 */
    GPtrArray *decoded;
    option_set accepted; /* the options of the syntax being parsed */
};

/* Takes the options before the first word, and leaves that word and the rest in argv[1] onwards.
 * Both parsers print --help and exit. */
bool arguments_parse_leading(struct arguments *args, const struct cli_syntax *syntax, int *argc, char **argv,
                             struct error *error);

/* Takes all of argv[1] onwards, and borrows the words. With --encoded all but the first are decoded. */
bool arguments_parse(struct arguments *args, const struct cli_syntax *syntax, int argc, char **argv,
                     struct error *error);

void arguments_clear(struct arguments *args);

/* The last value given ("true" for a switch), or NULL. */
const char *arguments_option(const struct arguments *args, enum cli_option option);

/* The text of a word, or NULL past the last. */
const char *arguments_word(const struct arguments *args, size_t index);

/* Whether a word stands for standard input. After "--" a dash is itself. */
bool arguments_is_dash(const struct arguments *args, size_t index);

/* Reads bytes, or bytes a second, such as 4096, 500K or 1.5MiB/s. K, M and G are powers of 1,024. */
bool arguments_bytes(const char *text, const char *option, uint64_t *out, struct error *error);

/* Appends the key that `text` stands for: itself, or with --encoded what it decodes to. */
bool arguments_key(const struct arguments *args, struct slice text, struct buf *key, struct error *error);

/* Reads a whole number from 0 to max. `what` names it in the error. */
bool arguments_number(const char *text, const char *what, uint32_t max, uint32_t *out, struct error *error);
