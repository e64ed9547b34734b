#include "agent/store/builtin/identity.h"

#include <glib.h>
#include <inttypes.h>

#include "agent/store/builtin/layout.h"
#include "common/registration/registration.h"

#define IDENTITY_KEY META_KEY(META_IDENTITY)

void identity_put(struct buf *batch, const struct identity *identity)
{
    AUTO_BUF value = {0};
    wire_put_number(&value, DATA_FORMAT);
    wire_put_text(&value, identity->agent);
    wire_put_word(&value, identity->disk);
    wire_put_word(&value, identity->floor.cluster);
    wire_put_number(&value, identity->floor.version);
    wire_put_word(&value, identity->floor.hash);
    wire_put_number(&value, identity->proven);
    wire_put_number(&value, identity->clock);
    wire_put_word(&value, identity->former_disk);
    wire_put_number(&value, identity->run);
    wire_put_number(&value, identity->sequence);
    wire_put_number(&value, identity->asked);
    record_put(batch, RECORD_PUT, IDENTITY_KEY, buf_slice(&value));
    batch->failed |= value.failed;
}

static bool identity_read(struct slice value, struct identity *out, struct error *error)
{
    struct wire in = {value};
    uint64_t format = wire_number(&in, UINT32_MAX);
    if (format != DATA_FORMAT)
        return error_set(error, ERR_UNSUPPORTED,
                         "it has data format %" PRIu64 "; this release reads format %d", format, DATA_FORMAT);
    struct slice agent = wire_bytes(&in, NAME_MAX_LEN);
    if (!slice_equal(agent, slice_text(out->agent)))
        return error_set(error, ERR_CONFLICT, "it belongs to agent %s, not \"%s\"", quote(agent).text,
                         out->agent);
    out->disk = wire_word(&in);
    out->floor.cluster = wire_word(&in);
    out->floor.version = wire_number(&in, VERSION_MAX);
    out->floor.hash = wire_word(&in);
    out->proven = wire_number(&in, VERSION_MAX);
    out->clock = wire_number(&in, INT64_MAX);
    out->former_disk = wire_word(&in);
    out->run = wire_number(&in, INT64_MAX);
    out->sequence = wire_number(&in, INT64_MAX);
    out->asked = wire_number(&in, VERSION_MAX);
    return !in.failed || error_set(error, ERR_CORRUPT, "its identity is malformed");
}

bool identity_load(struct storage *storage, const char *agent, struct identity *out, struct error *error)
{
    *out = (struct identity){.disk = random_id() | 1};
    g_strlcpy(out->agent, agent, sizeof out->agent);
    AUTO_BUF bytes = {0};
    enum storage_result result = storage_get(storage, IDENTITY_KEY, true, &bytes, error);
    if (result != STORAGE_MISSING)
        return result == STORAGE_FOUND && identity_read(buf_slice(&bytes), out, error);
    struct record record;
    struct cursor *cursor = cursor_open(storage, slice_text("\xff\xff\xff\xff\xff"));
    bool used = cursor_seek(cursor, slice_text(""), &record);
    if (!cursor_close(cursor, error))
        return false;
    if (used)
        return error_set(error, ERR_CONFLICT, "it holds a database that is not partdir's");
    identity_put(&bytes, out);
    return storage_write(storage, buf_slice(&bytes), true, error);
}

bool identity_admits(const struct identity *identity, const struct map *map, struct error *error)
{
    return !identity->floor.cluster || mark_follows(identity->floor, map->mark, error) ||
           error_prefix(error, "agent %s refuses the directory, for the sake of its data folder",
                        identity->agent);
}

bool identity_is_outdated(const struct identity *identity, const struct map *map)
{
    uint16_t slot = map_agent_slot(map, slice_text(identity->agent));
    return slot != NO_AGENT && map_agent(map, slot)->disk == identity->disk &&
           map->agents->at[slot].floor > identity->proven;
}

void identity_renew(struct identity *identity, int64_t wall_ms)
{
    identity->former_disk = identity->disk;
    identity->disk = XXH3_64bits_withSeed(&wall_ms, sizeof wall_ms, identity->disk) | 1;
}

bool identity_is_sound(const struct identity *identity, const struct map *map, struct error *error)
{
    uint16_t slot = map_agent_slot(map, slice_text(identity->agent));
    if (slot == NO_AGENT)
        return error_set(error, ERR_BEHIND, "agent %s is not in the map yet", identity->agent);
    uint64_t known = map_agent(map, slot)->disk;
    return known == identity->disk ||
           error_set(
               error, ERR_UNAVAILABLE,
               "agent %s has %s data folder than the one that holds its rows; bring that back, or give the "
               "rows up with: partdir reset %s",
               identity->agent, known == identity->former_disk ? "an older" : "another", identity->agent);
}
