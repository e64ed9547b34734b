#include "directory/cli/commands/commands.h"

#define MANY UINT_MAX
#define OPERATION (TAKES(DRY_RUN) | TAKES(NO_WAIT) | TAKES(RATE))
#define ROW_WRITE (TAKES(ROW) | TAKES(IF_VERSION) | TAKES(REQUEST_ID) | TAKES(ENCODED))
#define KEY_CHANGE (OPERATION | TAKES(ENCODED) | TAKES(IF_MATCH))
#define KEY_MOVE (KEY_CHANGE | TAKES(IF_UNMAPPED) | TAKES(TO) | TAKES(AGENT) | TAKES(PARTITION))
#define POLICY                                                                                               \
    (TAKES(LABELS) | TAKES(AUTO_BALANCE) | TAKES(SPLIT_BYTES) | TAKES(SQL_TABLES) | TAKES(MAX_PAUSE))
#define DEFINITION                                                                                           \
    (TAKES(SCHEME) | TAKES(PARTITIONS) | TAKES(HASH) | TAKES(KEY_TYPE) | TAKES(SPLITS) | TAKES(LIST) |       \
     TAKES(DEFAULT) | TAKES(ASSIGN) | TAKES(STORE) | TAKES(REPLICAS) | TAKES(MIN_IN_SYNC) | TAKES(ENCODED) | \
     TAKES(COLUMN) | POLICY)

// clang-format off
const struct cli_command cli_commands[] = {
    {{"dev", "", "Run a cluster on this machine", 0, 0,
      TAKES(AGENTS) | TAKES(DEV_STORE) | TAKES(DATA) | TAKES(PORT),
      "Runs ZooKeeper, a directory and agents on loopback until Ctrl-C, and restarts any that ends.\n"
      "Tables and rows are kept between runs."},
     command_dev, .local = true},
    {{"status", "", "Show the directories, agents, tables and running operations"},
     command_status},
    {{"agents", "", "List the agents", 0, 0, TAKES(MIN_VERSION)},
     cli_run_plain, .method = "GET", .path = "/v1/agents",
     .list = "agents", .columns = AGENT_COLUMNS, .sentence = "No agents."},
    {{"forget", "AGENT", "Forget an agent that has been drained and stopped", 1, 1},
     cli_run_plain, .method = "DELETE", .path = "/v1/agents/*",
     .sentence = "Forgot agent {agent} (version {version})."},
    {{"reset", "AGENT", "Accept that an agent has lost its data folder", 1, 1, TAKES(YES),
      "For an agent that runs on an empty or outdated folder, and is not live for that reason.\n"
      "It then serves what that folder holds; its other rows are lost for good. Asks first."},
     command_reset, .method = "POST", .path = "/v1/agents/*/reset",
     .sentence = "Agent {agent} now serves what its data folder holds (version {version})."},

    {{"tables", "", "List the tables", 0, 0, TAKES(MIN_VERSION)},
     cli_run_plain, .method = "GET", .path = "/v1/tables",
     .list = "tables", .columns = TABLE_COLUMNS, .sentence = "No tables."},
    {{"create", "TABLE [DEFINITION]", "Create a table", 1, 2, DEFINITION,
      "DEFINITION is JSON, a file of JSON, or - for standard input; options override its fields.\n"
      "The scheme is hash unless --splits, --list, --assign or --sql-tables implies another.\n"
      "Builtin agents keep three copies; with fewer than three agents, pass --replicas.\n\n"
      "  partdir create users --partitions 64\n"
      "  partdir create words --splits g,n,t\n"
      "  partdir create countries --list NO,SE,DK --list DE,AT --default 0\n"
      "  partdir create shop --key-type int --sql-tables orders,tenants:id --column tenant_id\n"
      "  partdir create tenants '{\"scheme\":\"directory\",\"partitions\":8}'"},
     command_create, .method = "PUT", .path = "/v1/tables/*",
     .sentence = "Table {name} is ready: scheme {scheme}, partitions {partitions} (version {version})."},
    {{"describe", "TABLE", "Show a table's definition and partitions", 1, 1, TAKES(MIN_VERSION)},
     command_describe, .method = "GET", .path = "/v1/tables/*"},
    {{"partitions", "TABLE", "List a table's partitions", 1, 1, TAKES(MIN_VERSION)},
     cli_run_plain, .method = "GET", .path = "/v1/tables/*/partitions",
     .list = "partitions", .columns = PARTITION_COLUMNS, .sentence = "No partitions."},
    {{"drop", "TABLE", "Drop a table, its pins and its rows", 1, 1, TAKES(YES),
      "Asks first if the table has pins or rows."},
     command_drop, .method = "DELETE", .path = "/v1/tables/*",
     .sentence = "Dropped table {table} (version {version})."},
    {{"replicas", "TABLE N", "Change how many copies of each partition a table keeps", 2, 2, TAKES(MIN_IN_SYNC),
      "Copies are added or dropped in the background; `partdir partitions TABLE` shows them.\n\n"
      "  partdir replicas tenants 5 --min-in-sync 3"},
     command_replicas, .method = "PATCH", .path = "/v1/tables/*",
     .sentence = "Table {name} now has replicas {replicas}, min_in_sync {min_in_sync} (version {version})."},
    {{"configure", "TABLE", "Change where a table or partition may live, and how it is balanced and moved", 1, 1,
      POLICY | TAKES(ONE_PARTITION),
      "A partition takes only --labels, which hold beside the table's.\n\n"
      "  partdir configure tenants --labels region=eu\n"
      "  partdir configure countries --partition 1 --labels region=eu\n"
      "  partdir configure shop --sql-tables orders,invoices,tenants:id   the whole new list\n"
      "  partdir configure tenants --auto-balance off"},
     command_configure, .method = "PATCH", .path = "/v1/tables/*"},
   
{{"promote", "TABLE PARTITION AGENT", "Let a copy that is behind lead an unavailable partition", 3, 3,
      TAKES(LOSE_WRITES),
      "For when every in-sync copy is gone for good. Without --lose-writes it only says what may be lost.\n"
      "Make sure that the old leader has stopped.\n\n"
      "  partdir promote tenants 3 a2 --lose-writes"},
     command_promote, .method = "POST", .path = "/v1/tables/*/partitions/*/promote",
     .sentence = "Promoted the copy of partition {partition} of {table} (version {version})."},

    {{"put", "TABLE KEY [VALUE]", "Store a row", 2, 3, ROW_WRITE | TAKES(FILE) | TAKES(IF_ABSENT),
      "With no VALUE, or with -, reads it from standard input. Exits with 6 if a condition does not hold.\n\n"
      "  partdir put users ada '{\"born\":1815}'\n"
      "  partdir put users ada --row portrait --file ada.png", .ends_with_value = true},
     command_put, .method = "PUT"},
    {{"get", "TABLE KEY", "Print a row's value", 2, 2, TAKES(ROW) | TAKES(STALE) | TAKES(ENCODED),
      "A pipe or file gets the exact bytes. --json adds the row's version."},
     command_get, .method = "GET"},
    {{"delete", "TABLE KEY", "Delete a row", 2, 2, ROW_WRITE,
      "The key's other rows stay."},
     command_delete, .method = "DELETE"},
    {{"rows", "TABLE KEY", "List a key's rows in order", 2, 2,
      TAKES(FROM_ROW) | TAKES(TO_ROW) | TAKES(ROW_LIMIT) | TAKES(STALE) | TAKES(ENCODED),
      "  partdir rows readings sensor-7 --from 2027-01-01 --to 2027-02-01"},
     command_rows},
    {{"load", "TABLE FILE", "Store the records of a JSON Lines, JSON or CSV file as rows", 2, 2,
      TAKES(KEY_FIELD) | TAKES(ROW_FIELD) | TAKES(LOAD_FORMAT) | TAKES(DRY_RUN),
      "Checks the whole file before it writes. FILE may be - for standard input.\n\n"
      "  partdir load users users.jsonl --key id\n"
      "  partdir load readings readings.csv --key sensor --row time"},
     command_load},

    {{"lookup", "TABLE [KEY...]", "Find the owners of keys", 1, MANY, TAKES(ENCODED) | TAKES(MIN_VERSION),
      "With no key, or with -, reads one key from each line of standard input.\n"
      "Exits with 3 if any is unmapped. Put -- before keys that look like options.\n\n"
      "  partdir lookup tenants acme globex\n"
      "  partdir lookup tenants --json < keys.txt"},
     command_lookup, .method = "GET"},
    {{"assign", "TABLE KEY...", "Give unmapped keys of a directory table a partition", 2, MANY, TAKES(ENCODED),
      "A key that is mapped stays where it is."},
     command_assign, .method = "POST"},
    {{"move", "TABLE [KEY...]", "Move keys, a range or a whole partition, with their rows", 1, MANY,
      KEY_MOVE | TAKES(FROM) | TAKES(UNTIL),
      "A key is pinned where it goes. With no key or range, --partition names the partition to move.\n\n"
      "  partdir move tenants acme --to a2                a key to an agent\n"
      "  partdir move tenants acme globex --partition 3   keys to a partition\n"
      "  partdir move tenants - --to a2 < keys.txt        a key from each line\n"
      "  partdir move words --from m --until p --to a2    a range of a range table\n"
      "  partdir move tenants --partition 3 --to a2       a whole partition to an agent"},
     command_move},
    {{"pin", "TABLE KEY...", "Pin keys to an agent or a partition", 2, MANY, KEY_MOVE,
      "  partdir pin tenants acme --agent a2 --if-unmapped"},
     command_move},
    {{"unpin", "TABLE KEY", "Let the table's scheme place a key again", 2, 2, KEY_CHANGE},
     command_unpin, .method = "DELETE", .path = "/v1/tables/*/keys/*"},
    {{"mark", "TABLE KEY MARK", "Mark a key read_only or offline for maintenance", 3, 3, TAKES(ENCODED),
      "The built-in store then refuses the key's writes, or its reads too. With any other store\n"
      "the mark is advice, which applications read from the route.\n\n"
      "  partdir mark tenants acme read_only"},
     command_mark, .method = "PUT", .path = "/v1/tables/*/marks/*",
     .sentence = "Key \"{key}\" of {table} is marked {mark} (version {version})."},
    {{"unmark", "TABLE KEY", "Remove a key's mark", 2, 2, TAKES(ENCODED)},
     cli_run_plain, .method = "DELETE", .path = "/v1/tables/*/marks/*",
     .sentence = "Key \"{key}\" of {table} has no mark (version {version})."},
    {{"marks", "TABLE", "List a table's marked keys", 1, 1, TAKES(MIN_VERSION)},
     cli_run_plain, .method = "GET", .path = "/v1/tables/*/marks",
     .list = "marks", .columns = "key mark", .sentence = "No marks."},
    {{"split", "TABLE PARTITION", "Give the upper part of a partition to a new one", 2, 2,
      OPERATION | TAKES(AT) | TAKES(ENCODED),
      "  partdir split words 2 --at p"},
     command_split, .method = "POST", .path = "/v1/tables/*/partitions/*/split",
     .sentence = "Split partition {partition}; the new one is {new_partition} (version {version})."},
    {{"merge", "TABLE P Q", "Give all of partition Q to partition P", 2, 3, OPERATION | TAKES(WITH)},
     command_merge, .method = "POST", .path = "/v1/tables/*/partitions/*/merge",
     .sentence = "Merged into partition {partition} of {table} (version {version})."},

    {{"import", "TABLE FILE", "Pin every key in a CSV or JSON Lines file", 2, 2,
      OPERATION | TAKES(FORMAT) | TAKES(KEY_COLUMN) | TAKES(TARGET_COLUMN),
      "All or nothing; other pins stay. FILE may be - for standard input.\n"
      "The columns are key and partition, or key and agent.\n\n"
      "  partdir import tenants tenants.csv --key-column Customer --target-column Server"},
     command_import, .method = "POST", .path = "/v1/tables/*/import"},
    {{"adopt", "TABLE", "Map the tenants that are already on a postgres table's servers", 1, 1,
      TAKES(DRY_RUN) | TAKES(REPIN),
      "Pins each unmapped tenant to the server that has its rows, in one commit, and touches no row.\n"
      "Tenants on two servers, or not where the map says, are listed and left; it then exits with 1."},
     command_adopt, .path = "/v1/tables/*/adopt"},
    {{"sequences", "TABLE", "Show or interleave the sequences behind a postgres table's ids", 1, 1,
      TAKES(INTERLEAVE) | TAKES(STRIDE) | TAKES(DRY_RUN),
      "Interleave them before the first move, and again after adding a server. Existing ids stay.\n"
      "It refuses an INCREMENT that is neither 1 nor its own, as ids may be taken in blocks."},
     command_sequences, .path = "/v1/tables/*/sequences"},
    {{"export", "TABLE", "Write a table's pins as CSV or JSON Lines", 1, 1,
      TAKES(FORMAT) | TAKES(TARGET) | TAKES(OUTPUT) | TAKES(MIN_VERSION),
      "  partdir export tenants --output tenants.csv"},
     command_export, .method = "GET", .path = "/v1/tables/*/export"},

    {{"rebalance", "", "Even out copies, leaders, bytes and traffic", 0, 0, OPERATION,
      "--dry-run shows each move, its reason and the skew before and after."},
     command_rebalance, .method = "POST", .path = "/v1/rebalance"},
    {{"drain", "AGENT", "Cordon an agent, and move everything off it", 1, 1, OPERATION,
      "It is refused if too few agents would be left. Afterwards, stop the agent and forget it.\n"
 "It stays cordoned, also if the drain is cancelled or fails."},
     command_rebalance, .method = "POST", .path = "/v1/agents/*/drain"},
    {{"cordon", "AGENT", "Give an agent nothing new", 1, 1},
     cli_run_plain, .method = "POST", .path = "/v1/agents/*/cordon",
     .sentence = "Agent {agent} is cordoned (version {version})."},
    {{"uncordon", "AGENT", "Let an agent be given partitions again", 1, 1},
     cli_run_plain, .method = "DELETE", .path = "/v1/agents/*/cordon",
     .sentence = "Agent {agent} is no longer cordoned (version {version})."},
    {{"pause", "", "Stop automatic balancing, splitting and replacing of agents", 0, 0, 0,
      "Followers still take over from a leader that fails."},
     cli_run_plain, .method = "POST", .path = "/v1/pause",
     .sentence = "Automatic work is paused (version {version}); `partdir resume` starts it again."},
    {{"resume", "", "Start automatic work again"},
     cli_run_plain, .method = "DELETE", .path = "/v1/pause",
     .sentence = "Automatic work goes on (version {version})."},
    {{"release", "TABLE", "Let automatic balancing move what operators have placed", 1, 1, TAKES(ONE_PARTITION)},
     command_release, .method = "POST", .path = "/v1/tables/*/release",
     .sentence = "Automatic balancing may move it (version {version})."},
    {{"balance", "", "Show the skew, the hot spots and what automatic balancing would do"},
     command_balance},
   
{{"top", "", "Show the load on agents, partitions and keys", 0, 0,
      TAKES(TABLE) | TAKES(SORT) | TAKES(TOP_LIMIT) | TAKES(ONCE),
      "On a terminal it goes on until Ctrl-C. Skew is the busiest agent's load over the mean."},
     command_top, .method = "GET", .path = "/v1/load"},
    {{"analyze", "FILE", "Compare partition keys and schemes on a sample of your rows", 1, 1,
      TAKES(CANDIDATE) | TAKES(QUERY) | TAKES(SCHEMES) | TAKES(AGENT_COUNT) | TAKES(PARTITIONS) | TAKES(LOAD_FORMAT),
      "Reads CSV, JSON or JSON Lines, and needs no cluster. FILE may be - for standard input.\n\n"
      "  partdir analyze orders.csv\n"
      "  partdir analyze orders.csv --key customer --key country+day --query customer:90 --query day..:10"},
     command_analyze, .local = true},

   
{{"operations", "[ID]", "List operations, newest first, or show one", 0, 1,
      TAKES(TABLE) | TAKES(STATE) | TAKES(LIMIT)},
     command_operations, .method = "GET", .path = "/v1/operations",
     .list = "operations", .columns = OPERATION_COLUMNS, .sentence = "No operations."},
    {{"wait", "ID", "Follow an operation to its end", 1, 1, 0,
      "Exits with 1 if it failed or was cancelled."},
     command_wait},
    {{"cancel", "ID", "Cancel the steps of an operation that have not run", 1, 1},
     cli_run_plain, .method = "DELETE", .path = "/v1/operations/*",
     .sentence = "Operation {id} ({kind}) is {state}; steps done: {steps_done} of {steps_total}."},
    {{"history", "", "Show who changed what, newest first", 0, 0,
      TAKES(TABLE) | TAKES(KEY) | TAKES(BEFORE) | TAKES(LIMIT) | TAKES(ENCODED),
      "  partdir history --table tenants --key acme"},
     cli_run_plain, .method = "GET", .path = "/v1/history", .list = "history",
     .columns = "version time actor client? action table? key? operation? detail", .sentence = "No changes."},
    {{"watch", "", "Print each change of the map until Ctrl-C", 0, 0, TAKES(SINCE),
      "After losing a directory it goes on from the last version that it printed."},
     command_watch, .method = "GET", .path = "/v1/watch"},
    {{NULL}},
};
// clang-format on
