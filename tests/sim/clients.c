/* Clients that read and write the same few keys, and record each call. A key has two rows, written together.
 */
#include "router/rows/call.h"
#include "tests/sim/world.h"

enum { CLIENTS = 4, THINK_MS = 90, PROBE_MS = 12, OLDEST_MAP = 8, PASSING_KEYS = 3 };

struct client {
    struct letter letter;
    struct clients *all;
    unsigned number;
    bool busy;
    bool bare; /* it tries once, with no request id */
    unsigned key;
    char name[8];
    uint32_t passing; /* the id of the passing table, if the call is on that, or else ANY_TABLE */
    uint64_t value;
    struct row_op ops[2];
    struct row_group group;
    struct row_request request;
    struct row_call call;
    struct history_call record;
};

struct clients {
    struct world *world;
    struct client each[CLIENTS];
    struct client prober;
    bool calm;
    bool finishing;
    unsigned read_back;
    uint64_t serial;
};

static uint64_t value_of(struct slice bytes)
{
    return bytes.len == sizeof(uint64_t) ? wire_word(&(struct wire){bytes}) : HISTORY_GARBLED;
}

static void read_take(const struct client *client, struct history_call *record)
{
    const struct row_group *group = &client->group;
    record->verb = group->stale ? HISTORY_STALE_GET : HISTORY_GET;
    record->value = group->found ? value_of(buf_slice(&group->data)) : HISTORY_ABSENT;
    record->version = group->version;
    if (client->ops->kind != ROW_LIST)
        return;
    uint64_t rows[2] = {HISTORY_ABSENT, HISTORY_ABSENT};
    struct wire in = {buf_slice(&group->data)};
    for (size_t i = 0; i < MIN(group->found, 2); i++) {
        wire_bytes(&in, 1);
        record->version = wire_number(&in, INT64_MAX);
        rows[i] = value_of(wire_bytes(&in, SIZE_MAX));
    }
    record->value = history_agreed(rows, 2);
}

static void client_record(struct client *client)
{
    struct world *world = client->all->world;
    const struct row_group *group = &client->group;
    struct history_call *record = &client->record;
    bool failed = group->verdict == ROW_FAILED, unmapped = failed && group->code == ERR_UNMAPPED;
    record->returned = world->steps;
    record->outcome = group->verdict == ROW_DONE || (unmapped && !client->request.writing) ? HISTORY_DONE
                      : failed && group->code == ERR_PRECONDITION    ? HISTORY_CONDITION_FAILED
                      : failed && group->code == ERR_OUTCOME_UNKNOWN ? HISTORY_UNKNOWN
                                                                     : HISTORY_NOT_APPLIED;
    if (group->verdict == ROW_DONE && !client->request.writing)
        read_take(client, record);
    if (group->verdict == ROW_DONE && record->verb == HISTORY_PUT)
        record->version = group->version;
    struct error error = {0};
    if (failed)
        row_group_error(group, &error);
    world_trace(world, "client %u %s: verb %d outcome %d value %" G_GUINT64_FORMAT " %s", client->number,
                client->name, record->verb, record->outcome, record->value, error.message);
    bool passing = client->passing != ANY_TABLE;
    bool dropped = passing && !map_table_by_id(world->desk.map, client->passing);
    if (client->all->calm && failed && !unmapped && !dropped && group->code != ERR_PRECONDITION)
        fail_msg("with nothing wrong, %s failed: %s", client->name, error.message);
    if (client->all->finishing && client->record.note && record->outcome != HISTORY_DONE)
        fail_msg("%s cannot be read back: %s", client->name, error.message);
    history_add(world->history,
                passing ? textf("%s of table %u", client->name, client->passing) : client->name, *record);
    world->tally.answers += record->outcome == HISTORY_DONE;
    world->tally.unknown += record->outcome == HISTORY_UNKNOWN;
    if (!passing && record->version > world->acknowledged[client->key]) {
        world->acknowledged[client->key] = record->version;
        check_durable(world, client->key);
    }
    row_request_clear(&client->request);
}

static void client_prepare(struct client *client, unsigned key, enum row_kind kind)
{
    struct world *world = client->all->world;
    bool writing = kind >= ROW_PUT, put = kind == ROW_PUT;
    const struct table *table = client->all->finishing ? NULL : world_passing_table(world);
    client->passing = table && !world_pick(world, 3) ? table->id : ANY_TABLE;
    client->key = table && client->passing == table->id ? key % PASSING_KEYS : key;
    g_snprintf(client->name, sizeof client->name, "k%u", client->key);
    client->value = htole64(++client->all->serial);
    struct slice value = slice_of(&client->value, sizeof client->value);
    uint64_t condition =
        put && client->passing == ANY_TABLE && !world_pick(world, 3) ? world->acknowledged[key] : 0;
    client->ops[0] =
        (struct row_op){kind, slice_text(writing || kind == ROW_LIST || world_pick(world, 2) ? "a" : "b"),
                        put ? value : (struct slice){0}, kind == ROW_LIST ? 2 : condition};
    client->ops[1] = (struct row_op){kind, slice_text("b"), client->ops->value};
    client->group = (struct row_group){slice_text(client->name), client->ops, writing ? 2 : 1};
    client->request = (struct row_request){slice_text(client->passing == ANY_TABLE ? "t" : "u"),
                                           client->passing,
                                           0,
                                           writing && !client->bare ? value : (struct slice){0},
                                           writing,
                                           &client->group,
                                           1};
    client->request.allow_stale = !writing && !client->all->finishing && !world_pick(world, 4);
    client->record = (struct history_call){
        put       ? HISTORY_PUT
        : writing ? HISTORY_DELETE
                  : HISTORY_GET,
        .called = world->steps, .value = put ? client->all->serial : HISTORY_ABSENT, .if_version = condition};
}

static happening client_begin, client_step;

static void client_answered(struct letter *letter)
{
    struct client *client = (struct client *)letter;
    struct row_send *send = client->call.sends;
    send->transmissions = strcmp(letter->problem, REFUSED) != 0;
    send->reply = letter->reply;
    row_call_answered(send, letter->status, letter->problem);
    client_step(client->all->world, NULL, client);
}

static void client_step(struct world *world, struct node *unused, void *subject)
{
    (void)unused;
    struct client *client = subject;
    /* Often an old map, which sends the request to a former owner. */
    uint32_t age = world_pick(world, 3)
                       ? 0
                       : world_pick(world, MIN(world->maps->len - world->node_count - 1, OLDEST_MAP));
    enum row_step step =
        row_call_step(&client->call, world->maps->pdata[world->maps->len - 1 - age], world->now_ms);
    if (step == ROW_STEP_PAUSE) {
        world_at(world, client->call.resume_ms - world->now_ms, client_step, NULL, client);
    } else if (step == ROW_STEP_END) {
        client_record(client);
        client->busy = false;
        world_at(world, client->all->finishing ? 0 : world_pick(world, THINK_MS), client_begin, NULL, client);
    } else {
        const struct row_send *send = client->call.sends;
        client->letter = (struct letter){*send->address ? send->address : NULL,
                                         client->request.writing ? ROWS_WRITE_PATH : ROWS_READ_PATH,
                                         send->body, .timeout_ms = send->timeout_ms, .done = client_answered};
        network_post(world, NULL, &client->letter);
    }
}

static void client_begin(struct world *world, struct node *unused, void *subject)
{
    (void)unused;
    struct client *client = subject;
    struct clients *all = client->all;
    if (all->finishing && (all->read_back == KEYS || client != &all->prober))
        return;
    /* Keys come into use one by one, so that some are assigned in the middle of a move. */
    unsigned key = all->finishing
                       ? all->read_back++
                       : (7 * world_pick(world, MIN(3 + (uint32_t)world->now_ms / 250, KEYS))) % KEYS;
    enum row_kind kind =
        (enum row_kind[]){ROW_GET, ROW_LIST, ROW_PUT, ROW_PUT, ROW_PUT, ROW_DELETE}[world_pick(world, 6)];
    if (kind == ROW_DELETE && key < FIRST_DELETED_KEY)
        kind = ROW_PUT;
    /* Unmapping forgets a key's request ids, so where that can happen the key has one writer. */
    if (all->finishing ||
        (key >= FIRST_DELETED_KEY && !world_table(world)->spans && key % CLIENTS != client->number))
        kind = ROW_LIST;
    client->bare = !world_pick(world, 3);
    client->busy = true;
    client_prepare(client, key, kind);
    client->record.note = all->finishing ? "reading back" : NULL;
    client->call = (struct row_call){&client->request, world->now_ms + ROW_TIMEOUT_MS};
    client_step(world, NULL, client);
}

/* Asks any agent, deposed or not, for a key that it thinks it can answer at once. */
static void probe(struct world *world, struct node *unused, void *subject)
{
    (void)unused;
    struct client *client = subject;
    if (client->all->finishing)
        return;
    world_at(world, 1 + world_pick(world, PROBE_MS), probe, NULL, client);
    struct node *node = &world->nodes[world_pick(world, world->node_count)];
    if (!node->replica || node->survivor || node->frozen_ms > world->now_ms)
        return;
    client_prepare(client, world_pick(world, KEYS), ROW_GET);
    if (replica_read(node->replica, &client->request, true, node_clock(node)) &&
        client->group.verdict == ROW_DONE) {
        world_trace(world, "%s answers at once", node->id);
        client_record(client);
    } else {
        row_request_clear(&client->request);
    }
}

struct clients *clients_start(struct world *world, bool calm)
{
    struct clients *all = g_new(struct clients, 1);
    *all = (struct clients){world, .prober = {.all = all, CLIENTS}, calm};
    for (unsigned i = 0; i < CLIENTS; i++) {
        all->each[i] = (struct client){.all = all, i};
        world_soon(world, client_begin, NULL, &all->each[i]);
    }
    world_soon(world, probe, NULL, &all->prober);
    return all;
}

void clients_rest(struct clients *clients)
{
    clients->finishing = true;
    clients->read_back = KEYS;
}

void clients_read_back(struct clients *clients)
{
    clients->read_back = 0;
    client_begin(clients->world, NULL, &clients->prober);
}

bool clients_are_busy(const struct clients *clients)
{
    bool busy = clients->read_back < KEYS || clients->prober.busy;
    for (size_t i = 0; i < CLIENTS; i++)
        busy |= clients->each[i].busy;
    return busy;
}
