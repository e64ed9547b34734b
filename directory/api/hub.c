#include "directory/api/hub.h"

#include <inttypes.h>

#include "directory/api/render.h"
#include "router/base/clock.h"

#define HUB_BYTES (64 * 1024 * 1024)
#define BEAT_MS 900 /* so that, with the tick, none is later than a second */

void hub_init(struct hub *hub)
{
    *hub = (struct hub){.entries = g_new0(struct hub_entry, HUB_VERSIONS),
                        .waiting = g_hash_table_new(NULL, NULL)};
}

const struct hub_entry *hub_entry(const struct hub *hub, uint64_t version)
{
    uint64_t newest = hub->map->mark.version;
    return version <= newest && newest - version < hub->count ? &hub->entries[version % HUB_VERSIONS] : NULL;
}

static size_t entry_bytes(const struct hub_entry *entry)
{
    return g_bytes_get_size(entry->change) + g_bytes_get_size(entry->event);
}

static void oldest_drop(struct hub *hub)
{
    struct hub_entry *entry = &hub->entries[(hub->map->mark.version - --hub->count) % HUB_VERSIONS];
    hub->bytes -= entry_bytes(entry);
    g_bytes_unref(entry->header);
    g_bytes_unref(entry->change);
    g_bytes_unref(entry->event);
    *entry = (struct hub_entry){0};
}

static gboolean wake(void *stream, void *same, void *unused)
{
    (void)same, (void)unused;
    stream_wake(stream);
    return TRUE;
}

GBytes *reset_event(uint64_t version)
{
    AUTO_BUF event = {0};
    buf_printf(&event, "id: %" PRIu64 "\nevent: reset\ndata: {\"version\":%" PRIu64 "}\n\n", version,
               version);
    return buf_to_bytes(&event);
}

static bool entry_make(struct hub_entry *entry, const struct map *before, const struct map *after,
                       const struct change_frame *frame, GBytes *change)
{
    AUTO_BUF header = {0};
    AUTO_BUF event = {0};
    change_frame_put_header(&header, frame);
    render_number(&event, "id: ", after->mark.version);
    buf_add_text(&event, "\nevent: change\ndata: ");
    bool listed = render_changes(&event, before, after);
    buf_add_text(&event, "\n\n");
    if (header.failed || !(entry->event = listed ? buf_to_bytes(&event) : reset_event(after->mark.version)))
        return false;
    entry->header = buf_to_bytes(&header);
    entry->change = g_bytes_ref(change);
    return true;
}

void hub_publish(struct hub *hub, const struct map *before, const struct map *after,
                 const struct change_frame *frame, GBytes *change)
{
    struct hub_entry entry;
    bool continues = frame && entry_make(&entry, before, after, frame, change);
    g_mutex_lock(&hub->lock);
    while (hub->count &&
           (!continues || hub->count == HUB_VERSIONS || hub->bytes + entry_bytes(&entry) > HUB_BYTES))
        oldest_drop(hub);
    AUTO_MAP replaced = hub->map;
    hub->map = shared_ref(after);
    if (continues) {
        hub->entries[after->mark.version % HUB_VERSIONS] = entry;
        hub->count++;
        hub->bytes += entry_bytes(&entry);
    }
    g_hash_table_foreach_remove(hub->waiting, wake, NULL);
    g_mutex_unlock(&hub->lock);
}

void hub_tick(struct hub *hub, bool stale)
{
    g_autoptr(GMutexLocker) held = g_mutex_locker_new(&hub->lock);
    if (stale == hub->stale && clock_ms() - hub->beat_ms < BEAT_MS)
        return;
    /* One change over the limit has had its chance to go out; a snapshot serves latecomers as well. */
    if (hub->bytes > HUB_BYTES)
        oldest_drop(hub);
    hub->stale = stale;
    hub->beat++;
    hub->beat_ms = clock_ms();
    g_hash_table_foreach_remove(hub->waiting, wake, NULL);
}
