#include "agent/store/postgres/decoder.h"

uint64_t network_number(struct wire *in, size_t bytes)
{
    struct slice taken = wire_take(in, bytes);
    uint64_t number = 0;
    for (size_t i = 0; i < taken.len; i++)
        number = number << 8 | taken.data[i];
    return number;
}

static const char *network_text(struct wire *in)
{
    size_t len = in->rest.len ? strnlen((const char *)in->rest.data, in->rest.len) : 0;
    return (const char *)wire_take(in, len + 1).data;
}

void decoder_init(struct decoder *decoder, const struct move *move)
{
    *decoder = (struct decoder){.move = move, .places = g_new(GArray *, move->catalog->count)};
    for (unsigned i = 0; i < move->catalog->count; i++)
        decoder->places[i] = g_array_new(false, false, sizeof(unsigned));
}

void decoder_clear(struct decoder *decoder)
{
    for (unsigned i = 0; decoder->places && i < decoder->move->catalog->count; i++)
        g_array_unref(decoder->places[i]);
    g_free(decoder->places);
}

static bool altered(const struct relation *relation, struct error *error)
{
    return error_set(error, ERR_CONFLICT, "the schema changed during the move: %s was altered",
                     relation->name);
}

static bool relation_read(struct decoder *decoder, struct wire *in, struct error *error)
{
    const struct catalog *catalog = decoder->move->catalog;
    const struct relation *relation = catalog_find(catalog, (int64_t)network_number(in, 4));
    /* Partitions are described too, though their changes come as the root's. */
    if (!relation)
        return true;
    network_text(in);
    network_text(in);
    wire_take(in, 1);
    if (network_number(in, 2) != relation->column_count)
        return altered(relation, error);
    GArray *places = g_array_set_size(decoder->places[relation - catalog->relations], 0);
    while (places->len < relation->column_count) {
        wire_take(in, 1);
        const char *name = network_text(in);
        wire_take(in, 8);
        unsigned column = 0;
        while (column < relation->column_count && !g_str_equal(relation->columns[column].raw, name))
            column++;
        if (column == relation->column_count)
            return altered(relation, error);
        g_array_append_val(places, column);
    }
    return true;
}

static void tuple_read(struct wire *in, const GArray *places, struct cell *cells)
{
    if (network_number(in, 2) != places->len || !places->len)
        wire_fail(in);
    for (unsigned i = 0; i < places->len; i++) {
        struct cell *cell = &cells[g_array_index(places, unsigned, i)];
        cell->kind = network_number(in, 1);
        if (cell->kind == CELL_TEXT)
            cell->text = wire_take(in, network_number(in, 4));
    }
}

static bool tenant_moves(const struct tenants *tenants, struct cell cell)
{
    struct key_room room;
    struct slice stored = cell.text;
    return cell.kind == CELL_TEXT &&
           (tenants->type == KEY_STRING || key_parse(tenants->type, cell.text, &room, &stored)) &&
           tenants_contain(tenants, stored);
}

static bool change_read(struct decoder *decoder, enum record kind, struct wire *in, struct buf *out,
                        struct error *error)
{
    const struct catalog *catalog = decoder->move->catalog;
    const struct relation *relation = catalog_find(catalog, (int64_t)network_number(in, 4));
    if (!relation)
        return error_set(error, ERR_CONFLICT, "the schema changed during the move: a table is new to it");
    size_t table = relation - catalog->relations, count = relation->column_count;
    g_autofree struct cell *cells = g_new0(struct cell, 2 * count);
    struct cell *old = cells, *new = cells;
    /* An update has the old row first only if its key changed, or the identity is the whole row. */
    bool has_old = network_number(in, 1) != 'N';
    tuple_read(in, decoder->places[table], old);
    if (has_old && kind == RECORD_UPDATE) {
        new = cells + count;
        wire_take(in, 1);
        tuple_read(in, decoder->places[table], new);
    }
    /* The fence lets no row cross the move's edge, so one tenant decides. If it is not in the message, the
     * target looks at its own row. */
    struct cell tenant = new[relation->tenant_column];
    bool unknown = tenant.kind == CELL_UNCHANGED || (kind == RECORD_DELETE && tenant.kind == CELL_NULL);
    if (in->failed || !(unknown || tenant_moves(decoder->move->tenants, tenant)))
        return true;
    wire_put_number(out, kind);
    wire_put_number(out, table);
    for (size_t i = 0; kind != RECORD_INSERT && i < count; i++)
        if (relation->columns[i].key)
            cell_put(out, old[i]);
    for (size_t i = 0; kind != RECORD_DELETE && i < count; i++)
        cell_put(out, new[i]);
    decoder->changes += !unknown;
    return true;
}

static void message_read(struct decoder *decoder, struct wire *in)
{
    wire_take(in, 1 + 8);
    const char *prefix = network_text(in);
    struct slice content = wire_take(in, network_number(in, 4));
    g_autofree char *text = g_strndup((const char *)content.data, MIN(content.len, sizeof(struct decimal)));
    uint64_t number = g_ascii_strtoull(text, NULL, 10);
    if (g_str_equal(prefix, decoder->move->tag))
        decoder->marker = number;
    else if (g_str_equal(prefix, PURGE_MESSAGE) && number == decoder->move->journal)
        decoder->purging = true;
}

bool decoder_feed(struct decoder *decoder, struct slice message, struct buf *out, struct error *error)
{
    struct wire in = {message};
    uint64_t letter = network_number(&in, 1);
    bool ok = true;
    switch (letter) {
    case 'B':
        decoder->commit_lsn = network_number(&in, 8);
        decoder->purging = false;
        break;
    case 'R':
        ok = relation_read(decoder, &in, error);
        break;
    case 'M':
        message_read(decoder, &in);
        break;
    case 'I':
        ok = change_read(decoder, RECORD_INSERT, &in, out, error);
        break;
    case 'U':
        ok = change_read(decoder, RECORD_UPDATE, &in, out, error);
        break;
    case 'D':
        ok = decoder->purging || change_read(decoder, RECORD_DELETE, &in, out, error);
        break;
    case 'T':
        return error_set(error, ERR_CONFLICT, "a table was truncated during the move");
    default: /* commits, origins and types */
        break;
    }
    return ok &&
           (!in.failed || error_set(error, ERR_CORRUPT, "cannot read pgoutput's message %c", (int)letter));
}
