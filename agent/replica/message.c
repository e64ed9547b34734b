#include "agent/replica/message.h"

#include <glib.h>

#include "agent/store/builtin/layout.h"
#include "router/map/map.h"

void stamp_put(struct buf *out, const struct stamp *stamp)
{
    const uint64_t fields[] = {DATA_FORMAT,    stamp->slot,   stamp->run,  stamp->base, stamp->sequence,
                               stamp->version, stamp->gained, stamp->term, stamp->full, stamp->leaving};
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
        wire_put_number(out, fields[i]);
    wire_put_word(out, stamp->cluster);
    wire_put_word(out, stamp->disk);
}

bool stamp_read(struct wire *in, struct stamp *out, struct error *error)
{
    if (wire_number(in, UINT32_MAX) != DATA_FORMAT)
        return error_set(error, ERR_UNSUPPORTED, "this agent speaks data format %d", DATA_FORMAT);
    out->slot = wire_number(in, AGENTS_MAX - 1);
    out->run = wire_number(in, INT64_MAX);
    out->base = wire_number(in, INT64_MAX);
    out->sequence = wire_number(in, INT64_MAX);
    out->version = wire_number(in, VERSION_MAX);
    out->gained = wire_number(in, VERSION_MAX);
    out->term = wire_number(in, VERSION_MAX);
    out->full = wire_number(in, true);
    out->leaving = wire_number(in, true);
    out->cluster = wire_word(in);
    out->disk = wire_word(in);
    return !in->failed || error_set(error, ERR_BAD_REQUEST, "the message is malformed");
}

void header_put(struct buf *out, const struct header *header)
{
    stamp_put(out, &header->stamp);
    wire_put_number(out, header->to_run);
    wire_put_number(out, header->number);
    wire_put_number(out, header->clock);
    wire_put_number(out, header->level);
    wire_put_bytes(out, header->open);
}

bool header_read(struct wire *in, struct header *out, struct error *error)
{
    if (!stamp_read(in, &out->stamp, error))
        return false;
    out->to_run = wire_number(in, INT64_MAX);
    out->number = wire_number(in, INT64_MAX);
    out->clock = wire_number(in, INT64_MAX / 2);
    out->level = wire_number(in, true);
    out->open = wire_bytes(in, SIZE_MAX);
    return !in->failed || error_set(error, ERR_BAD_REQUEST, "the message's header is malformed");
}

static void attempt_put(struct buf *out, struct attempt_id id)
{
    wire_put_number(out, id.table);
    wire_put_number(out, id.transfer);
    wire_put_number(out, id.attempt);
}

static struct attempt_id attempt_read(struct wire *in)
{
    struct attempt_id id = {wire_number(in, TABLE_ID_MAX)};
    id.transfer = wire_number(in, UINT32_MAX);
    id.attempt = wire_number(in, VERSION_MAX);
    return id;
}

void piece_put(struct buf *out, const struct piece_head *head, struct slice records)
{
    wire_put_number(out, head->id);
    wire_put_number(out, head->kind);
    attempt_put(out, head->of);
    wire_put_number(out, (uint64_t)head->cutoff_wall_ms);
    wire_put_bytes(out, records);
}

bool piece_next(struct wire *in, struct piece_head *head, struct slice *records)
{
    if (!in->rest.len)
        return false;
    head->id = wire_number(in, INT64_MAX);
    head->kind = wire_number(in, PIECE_VERIFY);
    head->of = attempt_read(in);
    head->cutoff_wall_ms = (int64_t)wire_number(in, INT64_MAX);
    *records = wire_bytes(in, SIZE_MAX);
    return !in->failed;
}

void progress_put(struct buf *out, const struct progress *progress)
{
    attempt_put(out, progress->of);
    wire_put_number(out, progress->cleared);
    wire_put_number(out, progress->digest.known);
    wire_put_number(out, progress->digest.rows);
    wire_put_word(out, progress->digest.hash);
    wire_put_bytes(out, progress->problem);
}

bool progress_next(struct wire *in, struct progress *out)
{
    if (!in->rest.len)
        return false;
    *out = (struct progress){attempt_read(in)};
    out->cleared = wire_number(in, true);
    out->digest.known = wire_number(in, true);
    out->digest.rows = wire_number(in, INT64_MAX);
    out->digest.hash = wire_word(in);
    out->problem = wire_bytes(in, PARTDIR_MESSAGE_MAX);
    return !in->failed;
}
