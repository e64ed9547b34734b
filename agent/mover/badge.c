#include "agent/mover/badge.h"

json_t *note_read(const char *text, struct error *error)
{
    g_autoptr(json_t) note = json_read_object(slice_text(text ? text : ""), error);
    if (note && passage_number(note, "format") == NOTE_FORMAT)
        return g_steal_pointer(&note);
    error_format(error, ERR_UNSUPPORTED, "partdir's notes in the store are damaged, or not of format %d",
                 NOTE_FORMAT);
    return NULL;
}

json_t *badge_json(const struct badge *badge, const char *agent)
{
    return json_pack("{s:s,s:o,s:o,s:I,s:o,s:I,s:o,s:I}", "agent", agent, "disk", word_json(badge->disk),
                     "cluster", word_json(badge->floor.cluster), "version", (json_int_t)badge->floor.version,
                     "hash", word_json(badge->floor.hash), "signed", (json_int_t)badge->signature.version,
                     "writer", word_json(badge->signature.writer), "proven", (json_int_t)badge->proven);
}

bool badge_read(json_t *note, const char *agent, struct badge *out, struct error *error)
{
    const char *holder = json_string_value(json_object_get(note, "agent"));
    *out = (struct badge){word_at(note, "disk"),
                          {word_at(note, "cluster"), passage_number(note, "version"), word_at(note, "hash")},
                          {passage_number(note, "signed"), word_at(note, "writer")},
                          passage_number(note, "proven")};
    return g_strcmp0(holder, agent) == 0 ||
           error_set(error, ERR_CONFLICT, "the store belongs to agent %s, not \"%s\"",
                     quote(slice_text(holder ? holder : "")).text, agent);
}

/* Zero if the map keeps none that old. */
static struct signature signature_at(const struct map *map, uint64_t version)
{
    struct signature last = {0};
    for (uint32_t i = 0; map->lineage && i < map->lineage->count && map->lineage->at[i].version <= version;
         i++)
        last = map->lineage->at[i];
    return last;
}

void badge_advance(struct badge *badge, const struct map *map)
{
    if (map->mark.version < badge->floor.version)
        return;
    badge->floor = map->mark;
    badge->signature = signature_at(map, map->mark.version);
}

bool badge_admits(const struct badge *badge, const struct map *map, struct error *error)
{
    if (!badge->floor.cluster)
        return true;
    struct signature offered = signature_at(map, badge->floor.version);
    return mark_follows(badge->floor, map->mark, error) &&
           (!offered.version ||
            (offered.version == badge->signature.version && offered.writer == badge->signature.writer) ||
            error_set(error, ERR_FOREIGN_MAP,
                      "its map has forked from the one that the store last acted on"));
}

bool badge_is_outdated(const struct badge *badge, const struct map *map, const char *agent)
{
    uint16_t slot = map_agent_slot(map, slice_text(agent));
    return slot != NO_AGENT && map_agent(map, slot)->disk == badge->disk &&
           map->agents->at[slot].floor > badge->proven;
}

bool badge_is_sound(const struct badge *badge, const struct map *map, const char *agent, struct error *error)
{
    const struct agent *known = map_agent(map, map_agent_slot(map, slice_text(agent)));
    if (!known || !known->disk)
        return error_set(error, ERR_BEHIND, "agent %s is not in the map yet", agent);
    return (known->disk == badge->disk && !badge_is_outdated(badge, map, agent)) ||
           error_set(error, ERR_UNAVAILABLE,
                     "agent %s has another or an older store than the one that holds its keys; bring that "
                     "back, or accept this one with: partdir reset %s",
                     agent, agent);
}
