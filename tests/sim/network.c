/* Requests and replies, which may be slow, lost, cut off or repeated. */
#include "common/bytes/bytes.h"
#include "common/rows/internal.h"
#include "common/server/server.h"
#include "tests/sim/world.h"

#define LOST_ONE_IN 150
#define LATE_MS 3000

struct exchange {
    struct world *world;
    unsigned index;        /* among the world's */
    struct node *sender;   /* NULL for a client */
    struct letter *letter; /* NULL once nobody waits for the reply */
    struct node *receiver; /* NULL for the directory */
    bool held;             /* by the receiver */
    bool refused;          /* before anything was sent */
    int64_t deadline_ms;
    const char *path;
    GBytes *body;
    struct buf reply;
    long status;
    struct parcel parcel;
    struct row_request rows;
    struct row_job job;
    unsigned refs;
};

static void exchange_unref(struct exchange *exchange)
{
    if (--exchange->refs)
        return;
    GPtrArray *all = exchange->world->exchanges;
    ((struct exchange *)all->pdata[all->len - 1])->index = exchange->index;
    g_ptr_array_remove_index_fast(all, exchange->index);
    row_request_clear(&exchange->rows);
    g_bytes_unref(exchange->body);
    buf_free(&exchange->reply);
    g_free(exchange);
}

bool network_reaches(const struct world *world, unsigned from, unsigned to)
{
    return world->now_ms >= world->cut_ms[from][to] && (to != DIRECTORY || world->now_ms >= world->outage_ms);
}

/* Clients reach every agent, even one that is cut off from the rest. */
static bool is_cut(const struct exchange *exchange)
{
    const struct world *world = exchange->world;
    if (!exchange->sender)
        return !exchange->receiver && world->now_ms < world->outage_ms;
    return !network_reaches(world, exchange->sender->index,
                            exchange->receiver ? exchange->receiver->index : DIRECTORY);
}

static bool is_lost(struct world *world)
{
    return world->lossy && !world_pick(world, LOST_ONE_IN);
}

static void letter_end(struct exchange *exchange, long status)
{
    struct letter *letter = g_steal_pointer(&exchange->letter);
    struct node *sender = exchange->sender;
    if (!letter)
        return;
    letter->status = status;
    letter->problem = exchange->refused ? REFUSED : "the connection was cut";
    if (status)
        buf_set(&letter->reply, buf_slice(&exchange->reply));
    if (sender && strcmp(exchange->path, BEAT_PATH) == 0) {
        pulse_answered(replica_pulse(sender->replica), letter, node_clock(sender));
        return;
    }
    if (sender)
        node_enter(sender);
    letter->done(letter);
}

static void give_up(struct world *world, struct node *node, void *exchange)
{
    (void)world, (void)node;
    letter_end(exchange, 0);
    exchange_unref(exchange);
}

static void time_out(struct exchange *exchange)
{
    exchange->refs++;
    world_at(exchange->world, MAX(exchange->deadline_ms - exchange->world->now_ms, 0), give_up,
             exchange->sender, exchange);
}

static void reply_deliver(struct world *world, struct node *node, void *subject)
{
    (void)node;
    struct exchange *exchange = subject;
    if (exchange->status && is_cut(exchange))
        time_out(exchange);
    else
        letter_end(exchange, is_lost(world) ? 0 : exchange->status);
    exchange_unref(exchange);
}

static void answer(struct exchange *exchange, long status, const struct error *error)
{
    if (error) {
        exchange->reply.len = 0;
        buf_add_byte(&exchange->reply, '{');
        error_add(&exchange->reply, error);
        buf_add_byte(&exchange->reply, '}');
    }
    bool dead = exchange->receiver && exchange->receiver->survivor;
    exchange->status = dead ? 0 : error ? error_status(error->code) : status;
    exchange->held = false;
    world_soon(exchange->world, reply_deliver, exchange->sender, exchange);
}

static void parcel_done(struct parcel *parcel, struct buf *reply, const struct error *error)
{
    struct exchange *exchange = OWNER_OF(parcel, struct exchange, parcel);
    if (!error)
        buf_set(&exchange->reply, buf_slice(reply));
    answer(exchange, 200, error);
}

static void job_done(struct row_job *job)
{
    struct exchange *exchange = OWNER_OF(job, struct exchange, job);
    row_results_put(&exchange->reply, &exchange->rows);
    answer(exchange, 200, NULL);
}

static unsigned leaders_changed(const struct table *before, const struct table *after)
{
    const struct partition *partition;
    unsigned count = 0;
    PAGED_EACH (partition, before->partitions)
        count += table_partition(after, partition->id) &&
                 table_partition(after, partition->id)->leader != partition->leader;
    return count;
}

static void directory_receive(struct exchange *exchange)
{
    struct world *world = exchange->world;
    struct desk *desk = &world->desk;
    const struct table *before = world_table(world);
    bool copies = strcmp(exchange->path, COPIES_PATH) == 0;
    g_autoptr(json_t) report =
        exchange->rows.count ? NULL : json_read_object(bytes_slice(exchange->body), &desk->error);
    if (report)
        world_trace(world, "report %.*s", (int)bytes_slice(exchange->body).len,
                    (const char *)bytes_slice(exchange->body).data);
    /* No disk here corrupts anything. The comparison saves the rows, but would hide the fault. */
    const char *problem = json_string_value(json_object_get(report, "problem"));
    if (problem && strstr(problem, "differs from the original"))
        fail_msg("%s", problem);
    bool ok = desk_commit(desk,
                          (struct command){copies   ? decide_copies
                                           : report ? decide_report
                                                    : decide_resolve,
                                           .body = report, .prepared = &exchange->rows},
                          NULL);
    world_committed(world);
    if (!ok && report)
        fail_msg("%s", desk->error.message);
    world->tally.failovers += copies && leaders_changed(before, world_table(world));
    world->tally.moves += desk->outcome.switched;
    if (!ok) {
        answer(exchange, 0, &(struct error){ERR_UNAVAILABLE, "no agent is live to take a new key"});
        return;
    }
    if (!report)
        rows_resolve(desk->map, &exchange->rows);
    job_done(&exchange->job);
}

static void node_receive(struct exchange *exchange, struct node *node)
{
    struct error error;
    if (strcmp(exchange->path, BEAT_PATH) == 0)
        answer(exchange, 200,
               pulse_receive(replica_pulse(node->replica), exchange->parcel.body, &exchange->reply,
                             node_clock(node), &error)
                   ? NULL
                   : &error);
    else if (!exchange->rows.count)
        replica_take_parcel(node_enter(node), &exchange->parcel);
    else if (!exchange->rows.writing && replica_read(node->replica, &exchange->rows, true, node_clock(node)))
        job_done(&exchange->job);
    else
        replica_take_job(node_enter(node), &exchange->job);
}

static void request_deliver(struct world *world, struct node *node, void *subject)
{
    struct exchange *exchange = subject;
    struct error error;
    bool writing = strcmp(exchange->path, ROWS_WRITE_PATH) == 0,
         rows = writing || strcmp(exchange->path, ROWS_READ_PATH) == 0;
    /* Half of the cuts refuse, and half say nothing. */
    if (is_cut(exchange) && !world->cuts_refuse && exchange->sender &&
        exchange->sender->life % 2 == exchange->sender->index % 2) {
        time_out(exchange);
        exchange_unref(exchange);
        return;
    }
    exchange->refused = node && !node->replica;
    if (exchange->refused || is_cut(exchange) || is_lost(world) || (node && node->survivor)) {
        answer(exchange, 0, NULL);
        return;
    }
    assert_true(!rows || row_request_read(bytes_slice(exchange->body), writing, &exchange->rows, &error));
    exchange->job = (struct row_job){&exchange->rows, job_done};
    exchange->parcel = (struct parcel){bytes_slice(exchange->body), parcel_done};
    exchange->held = true;
    if (node)
        node_receive(exchange, node);
    else
        directory_receive(exchange);
}

static struct exchange *exchange_new(struct world *world, struct node *sender, const struct letter *letter)
{
    struct exchange *exchange = g_new(struct exchange, 1);
    *exchange =
        (struct exchange){world,
                          world->exchanges->len,
                          sender,
                          .receiver = letter->address ? &world->nodes[letter->address[1] - '1'] : NULL,
                          .deadline_ms = world->now_ms + letter->timeout_ms,
                          letter->path,
                          g_bytes_new(letter->body.data, letter->body.len),
                          .refs = 1};
    g_ptr_array_add(world->exchanges, exchange);
    return exchange;
}

void network_post(struct world *world, struct node *sender, struct letter *letter)
{
    struct exchange *exchange = exchange_new(world, sender, letter);
    exchange->letter = letter;
    if (sender && sender->survivor) {
        answer(exchange, 0, NULL);
        return;
    }
    if (exchange->receiver && exchange->receiver->frozen_ms > exchange->deadline_ms)
        time_out(exchange);
    /* Unmapping a key forgets its request ids, so where that can happen no client's request comes late. */
    bool late = is_lost(world) && (sender || world_table(world)->spans);
    if (late)
        world_at(world, world_pick(world, LATE_MS), request_deliver, exchange->receiver,
                 exchange_new(world, sender, letter));
    if (late && (!sender || world_pick(world, 2)))
        answer(exchange, 0, NULL);
    else if (world->bytes_per_ms)
        world_at(world, 1 + (int64_t)letter->body.len / world->bytes_per_ms, request_deliver,
                 exchange->receiver, exchange);
    else
        world_soon(world, request_deliver, exchange->receiver, exchange);
}

void network_drop(struct world *world, struct node *node)
{
    for (size_t i = 0; i < world->exchanges->len; i++) {
        struct exchange *exchange = world->exchanges->pdata[i];
        if (exchange->sender == node && strcmp(exchange->path, BEAT_PATH) == 0)
            exchange->letter = NULL;
        if (exchange->sender == node)
            letter_end(exchange, 0);
        if (exchange->receiver == node && exchange->held)
            answer(exchange, 0, NULL);
    }
}

void network_close(struct world *world)
{
    while (world->exchanges->len) {
        struct exchange *exchange = world->exchanges->pdata[0];
        exchange->refs = 1;
        exchange_unref(exchange);
    }
    g_ptr_array_unref(world->exchanges);
}
