#include "router/codec/snapshot.h"

#include "router/codec/change.h"

#define PART_BYTES (128 * 1024)

static uint64_t checksum_extend(uint64_t checksum, struct slice body)
{
    return XXH3_64bits_withSeed(body.data, body.len, checksum);
}

static void write_transfer(const struct table *table, const struct transfer *transfer, struct buf *out)
{
    AUTO_BUF keys = {0};
    const struct shard *shard;
    PAGED_EACH (shard, transfer->keys.shards)
        buf_add(&keys, shard->entries, shard_entries(shard).len);
    change_transfer(out, table->id, transfer, buf_slice(&keys));
    out->failed |= keys.failed;
}

static void write_table(const struct table *table, struct buf *out)
{
    const struct partition *partition;
    change_table(out, table->id, &table->def, table->next_partition);
    PAGED_EACH (partition, table->partitions) {
        change_partition(out, table->id, partition);
        if (!rules_equal(partition->rules, (struct rules){0}))
            change_rules(out, table->id, partition->id, partition->rules);
    }
    if (table->spans)
        change_spans(out, table->id, table->spans->at, table->spans->count);
    change_assign_cursor(out, table->id, table->assign_cursor);
    for (uint32_t i = 0; i < table_transfer_count(table); i++)
        write_transfer(table, table->transfers->at[i], out);
    change_next_transfer(out, table->id, table->next_transfer);
}

/* Appends the next few records and moves on. */
static void write_records(struct snapshot_writer *writer, struct buf *out)
{
    const struct map *map = writer->map;
    const struct table *table = paged_next(map->tables, &writer->table);
    const struct shard *shard;
    if (writer->stage == SNAPSHOT_AGENTS) {
        for (uint32_t i = 0; map->lineage && i < map->lineage->count; i++)
            change_signature(out, map->lineage->at[i]);
        for (uint16_t slot = 0; slot < map->agents->count; slot++) {
            if (map_agent(map, slot)) {
                change_agent(out, slot, map_agent(map, slot));
                change_agent_floor(out, slot, map->agents->at[slot].floor);
            }
            if (map->agents->at[slot].cordoned)
                change_agent_cordon(out, slot, true);
        }
        writer->stage = SNAPSHOT_TABLE;
    } else if (!table) {
        change_next_table(out, map->next_table);
        change_pause(out, map->paused);
        writer->stage = SNAPSHOT_END;
    } else if (writer->stage == SNAPSHOT_TABLE) {
        write_table(table, out);
        writer->stage = SNAPSHOT_PINS;
        writer->shard = 0;
    } else if (writer->stage == SNAPSHOT_PINS && (shard = paged_next(table->pins.shards, &writer->shard))) {
        change_pins(out, table->id, table->pins.count, shard_entries(shard));
        writer->shard++;
    } else if (writer->stage == SNAPSHOT_PINS && table->marks.count) {
        writer->stage = SNAPSHOT_MARKS;
        writer->shard = 0;
    } else if ((shard = paged_next(table->marks.shards, &writer->shard))) {
        change_key_marks(out, table->id, shard_entries(shard));
        writer->shard++;
    } else {
        writer->stage = SNAPSHOT_TABLE;
        writer->table++;
    }
}

bool snapshot_write(struct snapshot_writer *writer, struct buf *out)
{
    size_t start;
    switch (writer->stage) {
    case SNAPSHOT_DONE:
        return false;
    case SNAPSHOT_BEGIN:
        start = frame_begin(out, FRAME_BEGIN);
        mark_put(out, writer->map->mark);
        writer->stage = SNAPSHOT_AGENTS;
        break;
    case SNAPSHOT_END:
        start = frame_begin(out, FRAME_END);
        wire_put_word(out, writer->checksum);
        writer->stage = SNAPSHOT_DONE;
        break;
    default:
        start = frame_begin(out, FRAME_PART);
        while (writer->stage != SNAPSHOT_END && out->len - start < PART_BYTES)
            write_records(writer, out);
    }
    frame_end(out, start);
    if (!out->failed)
        writer->checksum = checksum_extend(writer->checksum, slice_of(out->data + start, out->len - start));
    return true;
}

bool snapshot_read(const struct frame *frame, void *context, struct error *error)
{
    struct snapshot_reader *reader = context;
    struct wire in = {frame->body};
    uint64_t expected = reader->checksum;
    reader->checksum = checksum_extend(reader->checksum, frame->body);

    if (frame->kind == FRAME_BEGIN && !reader->draft) {
        struct mark mark;
        return mark_read(&in, &mark, error) &&
               ((reader->draft = map_new(reader->roster, mark)) || error_no_memory(error));
    }
    if (!reader->draft || reader->complete || (frame->kind != FRAME_PART && frame->kind != FRAME_END))
        return error_set(error, ERR_CORRUPT, "this is not a partdir map");
    if (frame->kind == FRAME_PART)
        return change_apply(reader->draft, frame->body, true, error);
    reader->complete = wire_word(&in) == expected && !in.failed;
    return reader->complete || error_set(error, ERR_CORRUPT, "the snapshot's checksum does not match");
}

struct map *snapshot_finish(struct snapshot_reader *reader)
{
    struct map *map = reader->complete ? reader->draft : NULL;
    if (!map)
        shared_unref(reader->draft);
    *reader = (struct snapshot_reader){reader->roster};
    return map;
}
