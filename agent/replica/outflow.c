/* The source's side of a copy. Once the receiver has cleared the keys it is sent their writes, as a follower
 * is, and between those, chunks of what was there before. Then the two copies are compared. */
#include <inttypes.h>

#include "agent/replica/duty.h"

#define CHUNK_BYTES (512 * 1024)
/* Of all transfers to one agent. Writes share the stream, and wait behind these. */
#define LINK_CHUNK_BYTES (2 * CHUNK_BYTES)
#define CHUNKS_PER_SECOND 10 /* at least, under a bandwidth limit */
#define PATIENCE_MS 5000
/* A receiver that does not answer is waited for only while that holds no writer up. */
#define PATIENCE_BYTES (8 * 1024 * 1024)
#define POLL_MAX_MS 20

void outflow_add(struct duty *duty, uint16_t target, struct extent extent)
{
    struct outflow *outflow = g_new(struct outflow, 1);
    *outflow = (struct outflow){duty, link_of(duty->replica, target), OUT_WAITING, extent};
    outflow->answered_ms = duty->replica->now_ms;
    outflow->link->transfers++;
    g_ptr_array_add(duty->outflows, outflow);
}

void outflow_free(void *pointer)
{
    struct outflow *outflow = pointer;
    extent_clear(&outflow->extent);
    buf_free(&outflow->resume);
    g_free(outflow);
}

static struct outflow *outflow_find(const struct duty *duty, uint16_t target)
{
    for (size_t i = 0; i < duty->outflows->len && !duty->broken; i++)
        if (((struct outflow *)duty->outflows->pdata[i])->link->slot == target)
            return duty->outflows->pdata[i];
    return NULL;
}

struct outflow *outflow_feeding(const struct duty *duty, uint16_t target)
{
    struct outflow *outflow = outflow_find(duty, target);
    return outflow && outflow->stage >= OUT_COPYING ? outflow : NULL;
}

void outflow_note_writes(struct outflow *outflow, struct slice records)
{
    struct record record;
    for (struct wire in = {records}; outflow->touched && record_next(&in, &record);)
        g_hash_table_add(outflow->touched, g_bytes_new(record.key.data, record.key.len));
}

static void outflow_break(struct outflow *outflow, struct error error, bool hopeless)
{
    error_prefix(&error, "copying to %s", map_agent(outflow->duty->map, outflow->link->slot)->owner.id);
    duty_break(outflow->duty, &error, hopeless);
}

static struct piece *piece_add(struct outflow *outflow, enum piece_kind kind)
{
    return link_piece(outflow->link,
                      (struct piece_head){0, kind, duty_id(outflow->duty), outflow->duty->replica->wall_ms},
                      NULL);
}

static void compare(struct outflow *outflow)
{
    struct digest ours = outflow->ours, theirs = outflow->theirs;
    struct error error;
    if (!ours.known || !theirs.known)
        return;
    if (ours.rows == theirs.rows && ours.hash == theirs.hash) {
        outflow->stage = OUT_VERIFIED;
        return;
    }
    error_format(&error, ERR_CORRUPT, "the copy differs from the original: %" PRIu64 " rows against %" PRIu64,
                 theirs.rows, ours.rows);
    outflow_break(outflow, error, false);
}

static void on_digest(struct duty *duty, struct path path, struct digest digest, const struct error *error)
{
    struct outflow *outflow = outflow_find(duty, path.target);
    if (error) {
        duty_break(duty, error, false);
    } else if (outflow) {
        outflow->ours = digest;
        compare(outflow);
    }
}

static void outflow_hear(struct outflow *outflow, struct slice list)
{
    struct replica *replica = outflow->duty->replica;
    struct progress progress;
    struct error error;
    bool found = false;
    for (struct wire in = {list}; !found && progress_next(&in, &progress);)
        found = duty_find(replica, progress.of) == outflow->duty;
    if (!found || progress.problem.len) {
        struct slice problem =
            found ? progress.problem : slice_text("it has restarted, or the attempt is over");
        error_format(&error, ERR_CONFLICT, "%.*s", (int)problem.len, (const char *)problem.data);
        outflow_break(outflow, error, false);
    } else if (outflow->stage == OUT_CLEARING && progress.cleared) {
        outflow->stage = OUT_COPYING;
        outflow->first_clock = replica->identity.clock;
        outflow->polls = 0;
    } else if (outflow->stage == OUT_VERIFYING && progress.digest.known) {
        outflow->theirs = progress.digest;
        compare(outflow);
    } else if (outflow->stage != OUT_COPYING) {
        int64_t pause_ms = outflow->polls++ / 2;
        outflow->link->poll_ms = MIN(outflow->link->poll_ms, replica->now_ms + MIN(pause_ms, POLL_MAX_MS));
    }
}

void outflows_hear(struct link *link, uint64_t id, struct slice progress)
{
    for (size_t i = 0; link->transfers && i < link->replica->duties->len; i++) {
        struct outflow *outflow = outflow_find(link->replica->duties->pdata[i], link->slot);
        if (outflow && outflow->stage != OUT_WAITING && !outflow->theirs.known && outflow->asked <= id)
            outflow_hear(outflow, progress);
    }
}

struct reading {
    struct task task;
    struct outflow *outflow;
    struct chunk chunk;
    bool replans;
    struct extent extent;
};

static void chunk_run(struct task *task)
{
    struct reading *reading = (struct reading *)task;
    struct chunk *chunk = &reading->chunk;
    if (reading->replans) {
        extent_build(&reading->extent, map_table_by_id(chunk->map, chunk->duty->table->id),
                     chunk->duty->transfer, chunk->path);
        chunk->extent = &reading->extent;
    }
    chunk_read(chunk);
}

/* A record that was written while the chunk was read has gone ahead of it, and must not be put back. */
static void chunk_queue(struct outflow *outflow, struct slice records, GHashTable *touched)
{
    struct piece *piece = piece_add(outflow, PIECE_CHUNK);
    outflow->chunks[0] = outflow->chunks[1];
    outflow->chunks[1] = piece->head.id;
    const uint8_t *start = records.data, *end = records.data + records.len, *at = start;
    struct record record;
    for (struct wire in = {records}; g_hash_table_size(touched) && record_next(&in, &record);
         at = in.rest.data) {
        g_autoptr(GBytes) name = g_bytes_new_static(record.key.data, record.key.len);
        if (g_hash_table_contains(touched, name)) {
            link_add(outflow->link, piece, slice_of(start, (size_t)(at - start)));
            start = in.rest.data;
        }
    }
    link_add(outflow->link, piece, slice_of(start, (size_t)(end - start)));
    outflow->link->chunk_bytes += piece->records.len;
}

static void chunk_done(struct task *task)
{
    g_autofree struct reading *reading = (struct reading *)task;
    struct outflow *outflow = reading->outflow;
    struct duty *duty = outflow->duty;
    struct chunk *chunk = &reading->chunk;
    g_autoptr(GHashTable) touched = g_steal_pointer(&outflow->touched);
    uint64_t bytes = chunk->records.len, rate = duty->transfer->rate;
    outflow->link->chunk_bytes -= chunk->bytes_max;
    if (reading->replans) {
        extent_clear(&outflow->extent);
        outflow->extent = reading->extent;
    }
    outflow->copied = chunk->last;
    duty->rows += chunk->rows;
    duty->bytes += bytes;
    if (rate)
        duty->next_chunk_ms = MAX(duty->next_chunk_ms, duty->replica->now_ms - 1000 / CHUNKS_PER_SECOND) +
                              (int64_t)((bytes * 1000 + rate / 2) / rate);
    if (!chunk->ok)
        duty_break(duty, &chunk->error, chunk->error.code == ERR_CORRUPT);
    if (bytes && !duty->ended && !duty->broken)
        chunk_queue(outflow, buf_slice(&chunk->records), touched);
    buf_free(&chunk->records);
    shared_unref(chunk->map);
    duty_unref(duty);
}

static void chunk_start(struct outflow *outflow)
{
    struct duty *duty = outflow->duty;
    struct replica *replica = duty->replica;
    uint64_t rate = duty->transfer->rate;
    struct reading *reading = g_new(struct reading, 1);
    *reading = (struct reading){{chunk_run, chunk_done},
                                outflow,
                                {duty_ref(duty),
                                 shared_ref(replica->map),
                                 {replica->slot, outflow->link->slot},
                                 &outflow->extent,
                                 scan_open(duty, &outflow->extent),
                                 outflow->first_clock,
                                 rate ? MIN(rate / CHUNKS_PER_SECOND, CHUNK_BYTES) : CHUNK_BYTES,
                                 &outflow->resume}};
    /* Keys that were assigned since the plan may have rows from before the receiver was sent the writes. */
    reading->replans = duty_grows(duty) && !outflow->resume.len;
    outflow->link->chunk_bytes += reading->chunk.bytes_max;
    outflow->touched =
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
    replica->host->work(replica->host, &reading->task);
}

/* In turn, so that a small transfer does not wait for large ones to end. */
static bool turn_take(struct outflow *outflow)
{
    struct link *link = outflow->link;
    const GPtrArray *duties = link->replica->duties;
    if (!outflow->ticket)
        outflow->ticket = ++link->tickets;
    if (link->chunk_bytes > LINK_CHUNK_BYTES)
        return false;
    for (size_t i = 0; i < duties->len; i++) {
        const struct outflow *other = outflow_find(duties->pdata[i], link->slot);
        if (other && other->ticket && other->ticket < outflow->ticket)
            return false;
    }
    outflow->ticket = 0;
    return true;
}

/* False if the receiver is given up. */
static bool receiver_check(struct outflow *outflow)
{
    const struct link *link = outflow->link;
    int64_t now_ms = link->replica->now_ms;
    if (link->seen.heard && link->seen.stamp.full && outflow->stage <= OUT_COPYING) {
        outflow_break(outflow, (struct error){ERR_DISK_FULL, "its disk is full"}, true);
        return false;
    }
    if (!link->seen.cut && !link->failing_since_ms)
        outflow->answered_ms = now_ms;
    bool urgent = outflow->duty->stage != DUTY_COPYING || link->bytes > PATIENCE_BYTES;
    if (!(urgent && link->seen.cut) && now_ms - outflow->answered_ms < PATIENCE_MS)
        return true;
    outflow_break(outflow,
                  link->failing_since_ms ? link->problem
                                         : (struct error){ERR_UNAVAILABLE, "it does not answer"},
                  false);
    return false;
}

void outflow_tend(struct outflow *outflow)
{
    struct duty *duty = outflow->duty;
    struct replica *replica = duty->replica;
    if (duty->broken || !receiver_check(outflow))
        return;
    if (outflow->stage == OUT_WAITING && outflow->link->seen.heard) {
        outflow->stage = OUT_CLEARING;
        outflow->asked = piece_add(outflow, PIECE_CLEAR)->head.id;
    }
    /* One chunk is read while another is on its way. */
    if (outflow->stage != OUT_COPYING || outflow->touched || !link_has(outflow->link, outflow->chunks[0]))
        return;
    if (replica->now_ms < duty->next_chunk_ms) {
        outflow->ticket = 0;
        replica_wake_by(replica, duty->next_chunk_ms);
    } else if (!outflow->copied) {
        if (turn_take(outflow))
            chunk_start(outflow);
    } else {
        outflow->stage = OUT_VERIFYING;
        outflow->asked = piece_add(outflow, PIECE_VERIFY)->head.id;
        digest_start(duty, (struct path){replica->slot, outflow->link->slot}, &outflow->extent,
                     replica->wall_ms, on_digest);
    }
}
