/* A message is a header and then records. Its reply is the target's digest, once it has one. */
#include "agent/replica/state.h"

void message_header_put(struct buf *out, const struct message_header *header)
{
    const uint64_t fields[] = {DATA_FORMAT,     header->table,  header->transfer,
                               header->attempt, header->source, header->map_version,
                               header->number,  header->clock,  (uint64_t)header->verify_wall_ms};
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
        wire_put_number(out, fields[i]);
}

bool message_header_read(struct wire *in, struct message_header *out, struct error *error)
{
    if (wire_number(in, UINT32_MAX) != DATA_FORMAT)
        return error_set(error, ERR_UNSUPPORTED, "this agent takes copies of data format %d", DATA_FORMAT);
    out->table = wire_number(in, TABLE_ID_MAX);
    out->transfer = wire_number(in, UINT32_MAX);
    out->attempt = wire_number(in, VERSION_MAX);
    out->source = wire_number(in, AGENTS_MAX);
    out->map_version = wire_number(in, VERSION_MAX);
    out->number = wire_number(in, INT64_MAX);
    out->clock = wire_number(in, INT64_MAX / 2);
    out->verify_wall_ms = (int64_t)wire_number(in, INT64_MAX);
    return !in->failed || error_set(error, ERR_BAD_REQUEST, "the copy's header is malformed");
}

void digest_put(struct buf *out, struct digest digest)
{
    if (digest.known) {
        wire_put_number(out, digest.rows);
        wire_put_word(out, digest.hash);
    }
}

struct digest digest_read(struct slice reply)
{
    struct wire in = {reply};
    struct digest digest = {.rows = wire_number(&in, INT64_MAX)};
    digest.hash = wire_word(&in);
    digest.known = !in.failed;
    return digest;
}
