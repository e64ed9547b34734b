/* The check before a move, from its source. */
#include "agent/mover/state.h"

#define JUDGE_MS 120000

char *end_url(const struct map *map, json_t *passage, enum side side, const char *verb)
{
    const char *id = passage_agent(passage, side_names[side]);
    const struct agent *agent = id ? map_agent(map, map_agent_slot(map, slice_text(id))) : NULL;
    return agent ? g_strconcat("http://", agent->owner.address, MOVER_PATH, verb, NULL) : NULL;
}

void obstacles_sign(const struct mover *mover, json_t *found, json_t *obstacles)
{
    size_t index;
    json_t *obstacle;
    json_array_foreach (found, index, obstacle)
        obstacles_add(obstacles, "agent %s: %s", mover->options.agent, json_string_value(obstacle));
}

struct hearing {
    CURL *curl;
    const char *url;
    json_t *passage;
    json_t *obstacles;
};

/* The body is the passage, a NUL, and the chunk. */
static bool target_judge(void *context, struct slice chunk, bool *clear, struct error *error)
{
    const struct hearing *hearing = context;
    AUTO_BUF body = {0};
    json_add(&body, hearing->passage);
    buf_add_byte(&body, 0);
    buf_add(&body, chunk.data, chunk.len);
    g_autoptr(json_t) reply = call_post(hearing->curl, hearing->url, buf_slice(&body), JUDGE_MS, error);
    json_array_extend(hearing->obstacles, json_object_get(reply, "obstacles"));
    *clear = !json_array_size(json_object_get(reply, "obstacles"));
    return reply || error_prefix(error, "agent %s", passage_agent(hearing->passage, "target"));
}

bool passage_vet(struct mover *mover, const struct map *map, json_t *passage, json_t *obstacles,
                 struct error *error)
{
    if (!parts_await_clear(mover, passage, error))
        return false;
    struct driver *driver = mover->options.driver;
    g_autofree char *url = end_url(map, passage, SIDE_TARGET, "judge");
    g_autoptr(CURL) curl = outbound_handle(mover->outbound);
    g_autoptr(json_t) found = json_array();
    struct session *session = driver->session_new(driver, passage, SIDE_SOURCE);
    bool ok =
        driver->check(session, target_judge, &(struct hearing){curl, url, passage, obstacles}, found, error);
    driver->session_free(session);
    obstacles_sign(mover, found, obstacles);
    return ok;
}
