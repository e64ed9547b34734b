/* A source's attempt, from the check to being ready. */
#include "agent/mover/sender.h"

#include "common/telemetry/log.h"

#define RETRY_MS 200
/* For an agent that is still deleting the same keys. */
#define CLEARING_MS 120000
#define CALL_MS 120000
#define OVERLOAD_REST_MS 1000

static void leg_note(struct leg leg, void *involved)
{
    uint16_t *slot = involved;
    if (!leg.to || leg.from->leader == *slot)
        *slot = NO_AGENT;
}

/* As in legs_survey(), every agent is a source of keys that are being unmapped. */
static bool is_source(const struct sender *sender, uint16_t slot)
{
    transfer_legs(sender->table, sender->transfer, leg_note, &slot);
    return slot == NO_AGENT;
}

static bool was_begun(struct sender *sender)
{
    LOCKED(&sender->mover->lock);
    GHashTableIter each;
    void *member;
    for (g_hash_table_iter_init(&each, sender->mover->parts); g_hash_table_iter_next(&each, NULL, &member);) {
        const struct part *part = member;
        if (part->side == SIDE_SOURCE && attempt_running(sender->map, part->passage) == sender->transfer)
            return true;
    }
    return false;
}

static bool is_ours(const struct sender *sender, json_t *passage)
{
    return g_str_equal(passage_agent(passage, "source"), sender->mover->options.agent);
}

static bool passage_clear(struct sender *sender, json_t *passage, json_t *obstacles, struct error *error)
{
    for (int64_t start_ms = clock_ms();;) {
        /* A target that has restarted may have another address. */
        AUTO_MAP map = mover_map(sender->mover, 0, error);
        if (map && (is_ours(sender, passage) ? passage_vet(sender->mover, map, passage, obstacles, error)
                                             : parts_await_clear(sender->mover, passage, error)))
            return true;
        int64_t patience_ms = error->code == ERR_UNAVAILABLE  ? ABSENCE_MS
                              : error->code == ERR_OVERLOADED ? CLEARING_MS
                                                              : 0;
        if (clock_ms() - start_ms >= patience_ms || !sender_sleep(sender, clock_ms() + RETRY_MS, error))
            return false;
    }
}

static bool target_call(struct sender *sender, json_t *passage, const char *verb, json_t *body,
                        struct error *error)
{
    AUTO_MAP map = mover_map(sender->mover, 0, error);
    if (!map)
        return false;
    AUTO_BUF text = {0};
    json_add(&text, body);
    g_autofree char *url = end_url(map, passage, SIDE_TARGET, verb);
    g_autoptr(CURL) curl = outbound_handle(sender->mover->outbound);
    g_autoptr(json_t) reply = call_post(curl, url, buf_slice(&text), CALL_MS, error);
    return reply || error_prefix(error, "agent %s", passage_agent(passage, "target"));
}

static bool passage_open(struct sender *sender, json_t *passage, struct error *error)
{
    struct mover *mover = sender->mover;
    json_object_set_new(json_object_get(passage, "source"), "id", json_string(mover->options.agent));
    AUTO_MAP map = mover_map(mover, 0, error);
    struct part *part = map ? journal_add(mover, map, passage, SIDE_SOURCE, error) : NULL;
    if (!part)
        return false;
    g_mutex_lock(&sender->parts_lock);
    g_ptr_array_add(sender->parts, part);
    g_mutex_unlock(&sender->parts_lock);
    if (!passage_agent(passage, "target"))
        return true;
    g_autofree char *verb = g_strconcat("apply/", part->name, NULL);
    g_autofree char *url = end_url(map, passage, SIDE_TARGET, verb);
    g_array_append_vals(sender->channels, &(struct channel){part, courier_new(mover->outbound, url)}, 1);
    return target_call(sender, passage, "open", passage, error) &&
           mover->options.driver->open(part->session, error);
}

static json_int_t end_slot(const struct sender *sender, json_t *passage, const char *end)
{
    const char *id = passage_agent(passage, end);
    return id ? map_agent_slot(sender->map, slice_text(id)) : NO_AGENT;
}

/* This agent's, and any that unmap keys. */
static json_t *passages_choose(const struct sender *sender)
{
    g_autoptr(json_t) all = passages_json(sender->map, sender->table, sender->transfer);
    json_t *chosen = json_array(), *passage;
    size_t index;
    json_array_foreach (all, index, passage) {
        json_object_update(passage, sender->attempt);
        json_object_set_new(
            passage, "leg",
            json_integer(end_slot(sender, passage, "source") << 16 | end_slot(sender, passage, "target")));
        if (is_ours(sender, passage) || !passage_agent(passage, "target"))
            json_array_append(chosen, passage);
    }
    return chosen;
}

/* For a field that the herald reads. */
static void field_set(struct sender *sender, json_t **field, json_t *value)
{
    LOCKED(&sender->mover->lock);
    *field = json_incref(value);
}

static bool passages_open(struct sender *sender, struct error *error)
{
    g_autoptr(json_t) passages = passages_choose(sender);
    g_autoptr(json_t) obstacles = json_array();
    g_autoptr(json_t) targets = json_array();
    size_t index;
    json_t *passage;
    json_array_foreach (passages, index, passage)
        json_array_append(targets, json_object_get(json_object_get(passage, "target"), "id"));
    field_set(sender, &sender->targets, targets);
    json_array_foreach (passages, index, passage)
        if (!passage_clear(sender, passage, obstacles, error))
            return false;
    if (json_array_size(obstacles)) {
        field_set(sender, &sender->obstacles, obstacles);
        g_autofree char *text = obstacles_text(obstacles);
        return error_set(error, ERR_CONFLICT, "%s", text);
    }
    json_array_foreach (passages, index, passage)
        if (!passage_open(sender, passage, error))
            return false;
    return true;
}

/* The directory will raise the floor of both ends, which must by then have proof of this attempt. */
static bool copies_prove(struct sender *sender, struct error *error)
{
    for (size_t i = 0; i < sender->channels->len; i++) {
        struct session *session = sender_channel(sender, i)->part->session;
        if ((session->driver->verify && !session->driver->verify(session, error)) ||
            !channels_pump(sender, PACE_LEVEL, 0, error) ||
            !target_call(sender, session->passage, "prove", sender->attempt, error))
            return false;
    }
    return journal_advance(sender->mover, sender->map, sender->transfer->attempt, error) &&
           channels_pump(sender, PACE_LEVEL, 0, error);
}

static bool attempt_run(struct sender *sender, struct error *error)
{
    if (was_begun(sender))
        return error_set(error, ERR_UNAVAILABLE, "it was restarted");
    if (!passages_open(sender, error))
        return false;
    sender->rate_from_ms = clock_ms();
    return channels_pump(sender, PACE_LEVEL, 0, error) && copies_prove(sender, error) &&
           sender_close(sender, error);
}

static void failure_announce(struct sender *sender, const struct error *failure)
{
    struct error over;
    if (!sender_sleep(sender, clock_ms() + (failure->code == ERR_OVERLOADED ? OVERLOAD_REST_MS : 0), &over))
        return;
    bool passing = failure->code == ERR_UNAVAILABLE || failure->code == ERR_OVERLOADED ||
                   failure->code == ERR_CORRUPT || failure->code == ERR_NO_MEMORY;
    log_warn("an attempt to move keys of table %s has failed: %s", sender->table->def.name, failure->message);
    herald_announce(sender, passing ? REPORT_BROKEN : REPORT_FAILED, failure);
}

static void parts_yield(struct sender *sender)
{
    for (size_t i = 0; i < sender->channels->len; i++) {
        struct channel *channel = sender_channel(sender, i);
        courier_free(channel->courier);
        buf_free(&channel->chunk);
    }
    LOCKED(&sender->parts_lock);
    while (sender->parts->len) {
        struct part *part = g_ptr_array_steal_index(sender->parts, 0);
        part->session->driver->close(part->session);
        part_yield(part);
    }
}

static void sender_run(void *context)
{
    g_autofree struct sender *sender = context;
    if (is_source(sender, map_agent_slot(sender->map, slice_text(sender->mover->options.agent)))) {
        GThread *herald = g_thread_new("herald", herald_run, sender);
        struct error error;
        bool ok = attempt_run(sender, &error);
        parts_yield(sender);
        if (!ok)
            failure_announce(sender, &error);
        g_thread_join(herald);
    }
    g_mutex_clear(&sender->parts_lock);
    g_ptr_array_unref(sender->parts);
    g_array_unref(sender->channels);
    json_decref(sender->attempt);
    json_decref(sender->obstacles);
    json_decref(sender->targets);
    shared_unref(sender->map);
}

void sender_start(struct mover *mover, const struct map *map, const struct table *table,
                  const struct transfer *transfer)
{
    json_t *attempt = json_pack("{s:o,s:o,s:i,s:I,s:I}", "table", layout_json(table), "cluster",
                                word_json(map->mark.cluster), "transfer", transfer->id, "attempt",
                                (json_int_t)transfer->attempt, "rate", (json_int_t)transfer->rate);
    struct sender *sender = g_new(struct sender, 1);
    *sender = (struct sender){mover,
                              shared_ref(map),
                              table,
                              transfer,
                              attempt,
                              g_ptr_array_new(),
                              g_array_new(FALSE, TRUE, sizeof(struct channel)),
                              .told = true};
    workers_submit(mover->senders, sender_run, sender);
}
