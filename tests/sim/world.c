#include "tests/sim/world.h"

#include "common/bytes/bytes.h"
#include "common/rows/internal.h"
#include "common/server/server.h"

#define LOST_ONE_IN 60
#define SLOW_ONE_IN 12
#define SLOW_MS 150

/* One request on its way, or its reply. */
struct exchange {
    struct world *world;
    struct node *sender;   /* NULL for a client */
    struct letter *letter; /* NULL once nobody waits for the reply */
    struct node *receiver; /* NULL for the directory */
    const char *path;
    GBytes *body;
    struct buf reply;
    long status;
    struct parcel parcel;
    struct row_request rows;
    struct row_job job;
};

struct event {
    enum { EVENT_TASK, EVENT_TASK_DONE, EVENT_REQUEST, EVENT_REPLY } kind;
    int64_t due_ms;
    struct node *node;
    void *subject;
};

uint32_t world_pick(struct world *world, uint32_t count)
{
    return (uint32_t)g_rand_int_range(world->random, 0, (int32_t)count);
}

static bool is_lost(struct world *world)
{
    return world->faulty && !world_pick(world, LOST_ONE_IN);
}

static void schedule(struct world *world, struct event event)
{
    event.due_ms += world->now_ms + (world_pick(world, SLOW_ONE_IN) ? 0 : world_pick(world, SLOW_MS));
    g_ptr_array_add(world->events, g_memdup2(&event, sizeof event));
}

static void post(struct world *world, struct node *sender, struct letter *letter, bool echo)
{
    struct exchange *exchange = g_new(struct exchange, 1);
    *exchange = (struct exchange){world,
                                  sender,
                                  echo ? NULL : letter,
                                  letter->address ? &world->nodes[letter->address[1] - '1'] : NULL,
                                  letter->path,
                                  g_bytes_new(letter->body.data, letter->body.len)};
    schedule(world, (struct event){EVENT_REQUEST, echo ? world_pick(world, 3000) : 0, NULL, exchange});
}

void world_post(struct world *world, struct letter *letter, bool echo)
{
    post(world, NULL, letter, false);
    if (echo && is_lost(world))
        post(world, NULL, letter, true);
}

static void host_send(struct replica_host *host, struct letter *letter)
{
    post(((struct node *)host)->world, (struct node *)host, letter, false);
}

static void host_work(struct replica_host *host, struct task *task)
{
    schedule(((struct node *)host)->world, (struct event){EVENT_TASK, 0, (struct node *)host, task});
}

static void host_publish(struct replica_host *host, const struct map *map, const struct error *problem)
{
    (void)host;
    if (!map && problem->code != ERR_BEHIND)
        fail_msg("%s", problem->message);
}

static void answer(struct exchange *exchange, long status, const struct error *error)
{
    if (error) {
        buf_add_byte(&exchange->reply, '{');
        error_add(&exchange->reply, error);
        buf_add_byte(&exchange->reply, '}');
    }
    exchange->status = error ? error_status(error->code) : status;
    g_ptr_array_remove(exchange->world->exchanges, exchange);
    schedule(exchange->world, (struct event){EVENT_REPLY, 0, NULL, exchange});
}

static void parcel_done(struct parcel *parcel, struct buf *reply, const struct error *error)
{
    struct exchange *exchange = (struct exchange *)((char *)parcel - offsetof(struct exchange, parcel));
    buf_add(&exchange->reply, reply->data, reply->len);
    answer(exchange, 200, error);
}

static void job_done(struct row_job *job)
{
    struct exchange *exchange = (struct exchange *)((char *)job - offsetof(struct exchange, job));
    row_results_put(&exchange->reply, &exchange->rows);
    answer(exchange, 200, NULL);
}

void world_committed(struct world *world)
{
    if (world->desk.map->mark.version == world->maps->len)
        g_ptr_array_add(world->maps, shared_ref(world->desk.map));
}

static void directory_receive(struct exchange *exchange)
{
    struct desk *desk = &exchange->world->desk;
    g_autoptr(json_t) report =
        exchange->rows.count ? NULL : json_read_object(bytes_slice(exchange->body), &desk->error);
    assert_true(desk_commit(desk,
                            (struct command){report ? decide_report : decide_resolve, .body = report,
                                             .prepared = &exchange->rows},
                            NULL));
    world_committed(exchange->world);
    if (!report)
        rows_resolve(desk->map, &exchange->rows);
    job_done(&exchange->job);
}

/* Everything that reaches a node is followed by a round. */
static struct replica *node_enter(struct node *node)
{
    replica_set_time(node->replica, node->world->now_ms, node->world->now_ms);
    node->wake_ms = 0;
    return node->replica;
}

static void request_deliver(struct world *world, struct exchange *exchange)
{
    struct error error;
    bool writing = strcmp(exchange->path, ROWS_WRITE_PATH) == 0,
         rows = writing || strcmp(exchange->path, ROWS_READ_PATH) == 0;
    if (is_lost(world)) {
        answer(exchange, 0, NULL);
        return;
    }
    assert_true(!rows || row_request_read(bytes_slice(exchange->body), writing, &exchange->rows, &error));
    exchange->job = (struct row_job){&exchange->rows, job_done};
    exchange->parcel = (struct parcel){bytes_slice(exchange->body), parcel_done};
    g_ptr_array_add(world->exchanges, exchange);
    if (!exchange->receiver)
        directory_receive(exchange);
    else if (rows)
        replica_take_job(node_enter(exchange->receiver), &exchange->job);
    else
        replica_take_parcel(node_enter(exchange->receiver), &exchange->parcel);
}

static void letter_end(struct exchange *exchange, long status)
{
    struct letter *letter = g_steal_pointer(&exchange->letter);
    if (!letter)
        return;
    if (exchange->sender)
        node_enter(exchange->sender);
    letter->status = status;
    letter->problem = "the connection was cut";
    buf_add(&letter->reply, exchange->reply.data, exchange->reply.len);
    letter->done(letter);
}

static void event_run(struct world *world, struct event event)
{
    struct task *task = event.subject;
    struct exchange *exchange = event.subject;
    if (event.kind == EVENT_TASK) {
        task->run(task);
        schedule(world, (struct event){EVENT_TASK_DONE, 0, event.node, task});
    } else if (event.kind == EVENT_TASK_DONE) {
        node_enter(event.node);
        task->done(task);
    } else if (event.kind == EVENT_REQUEST) {
        request_deliver(world, exchange);
    } else {
        letter_end(exchange, is_lost(world) ? 0 : exchange->status);
        row_request_clear(&exchange->rows);
        g_bytes_unref(exchange->body);
        buf_free(&exchange->reply);
        g_free(exchange);
    }
}

void world_step(struct world *world)
{
    world->desk.wall_ms = world->now_ms += !world_pick(world, 3);
    struct node *node = &world->nodes[world_pick(world, NODES)];
    uint32_t behind = world->maps->len - 1 - (uint32_t)node->version;
    if (behind && !world_pick(world, 6)) {
        node->version += 1 + world_pick(world, behind);
        replica_take_map(node_enter(node), world->maps->pdata[node->version]);
    }
    if (world->now_ms >= node->wake_ms)
        node->wake_ms = replica_round(node_enter(node));
    for (uint32_t i = 0, first = world_pick(world, world->events->len + 1); i < world->events->len; i++) {
        uint32_t index = (first + i) % world->events->len;
        if (((struct event *)world->events->pdata[index])->due_ms <= world->now_ms) {
            g_autofree struct event *event = g_ptr_array_steal_index(world->events, index);
            event_run(world, *event);
            return;
        }
    }
}

bool world_is_quiet(const struct world *world)
{
    bool quiet = !world->events->len && !world->exchanges->len;
    for (size_t i = 0; i < NODES; i++)
        quiet &= world->nodes[i].version + 1 == world->maps->len && world->nodes[i].wake_ms > world->now_ms;
    return quiet;
}

static struct identity node_start(struct node *node)
{
    struct error error;
    struct identity identity;
    assert_true(identity_load(node->disk, node->id, &identity, &error));
    node->replica = replica_new(&node->host, node->disk, &identity);
    node->wake_ms = 0;
    return identity;
}

/* A replica is freed only once its tasks and letters have ended; what they write then is discarded. */
static void node_stop(struct world *world, struct node *node)
{
    disk_crash(node->disk);
    struct storage survivor = *node->disk;
    g_autofree struct storage *scratch = disk_new();
    *node->disk = *scratch;
    for (size_t i = 0; i < world->events->len;) {
        struct event *event = world->events->pdata[i];
        if (event->node == node) {
            event_run(world, *(struct event *)g_ptr_array_steal_index(world->events, i));
            g_free(event);
            continue;
        }
        if (!event->node && ((struct exchange *)event->subject)->sender == node)
            letter_end(event->subject, 0);
        i++;
    }
    for (size_t i = world->exchanges->len; i--;) {
        struct exchange *exchange = world->exchanges->pdata[i];
        if (exchange->sender == node)
            letter_end(exchange, 0);
        if (exchange->receiver == node)
            answer(exchange, 0, NULL);
    }
    replica_free(node->replica);
    disk_free(g_memdup2(node->disk, sizeof *node->disk));
    *node->disk = survivor;
}

void world_crash(struct world *world, struct node *node)
{
    node_stop(world, node);
    node_start(node);
    /* Its saved map may be older than the one it had. */
    node->version -= world_pick(world, MIN((uint32_t)node->version - NODES, 8) + 1);
    replica_take_map(node_enter(node), world->maps->pdata[node->version]);
}

void world_open(struct world *world, uint32_t seed)
{
    *world = (struct world){.random = g_rand_new_with_seed(seed),
                            g_ptr_array_new_with_free_func((GDestroyNotify)shared_unref),
                            .events = g_ptr_array_new(),
                            g_ptr_array_new(),
                            1000,
                            true};
    desk_open(&world->desk, 0);
    world_committed(world);
    for (size_t i = 0; i < NODES; i++) {
        struct node *node = &world->nodes[i];
        *node = (struct node){{host_work, host_send, host_publish},
                              world,
                              {'a', (char)('1' + i)},
                              disk_new(),
                              .version = NODES};
        desk_register(&world->desk, &(struct agent){{node->id, node->id, .live = true},
                                                    STORE_BUILTIN,
                                                    WEIGHT_UNIT,
                                                    node_start(node).disk});
        world_committed(world);
    }
}

void world_close(struct world *world)
{
    for (size_t i = 0; i < NODES; i++) {
        node_stop(world, &world->nodes[i]);
        disk_free(world->nodes[i].disk);
    }
    g_ptr_array_unref(world->events);
    g_ptr_array_unref(world->exchanges);
    g_ptr_array_unref(world->maps);
    g_rand_free(world->random);
    desk_close(&world->desk);
}
