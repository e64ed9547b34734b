#include "tests/support/copies.h"

#include <inttypes.h>

struct scene *copies_start(struct scene *scene, size_t agent_count, const char *directory_flags,
                           const char *definition)
{
    scene_fill(scene, agent_count, directory_flags, BUILTIN);
    given_table(scene->api, "t", definition);
    return scene;
}

json_t *copies_of(struct scene *scene, const char *key)
{
    int64_t id = partition_of(scene->api, "t", key);
    return shape_find(partitions_of(scene->api, "t"), "{'id':%" PRId64 "}", id);
}

struct instance *copy_at(struct scene *scene, const char *key, const char *place)
{
    return scene->agents[text_at(copies_of(scene, key), place)[1] - '1'];
}

enum standing copy_standing(struct scene *scene, const char *key, const struct instance *agent)
{
    json_t *partition = copies_of(scene, key);
    if (g_str_equal(text_at(partition, "leader"), agent->id))
        return COPY_LEADER;
    if (shape_count(value_at(partition, "followers"), "'%s'", agent->id))
        return COPY_FOLLOWER;
    return shape_count(value_at(partition, "behind"), "'%s'", agent->id) ? COPY_BEHIND : COPY_NONE;
}

struct instance *copy_lacking(struct scene *scene, const char *key)
{
    for (size_t i = 0; i < scene->agent_count; i++)
        if (copy_standing(scene, key, scene->agents[i]) == COPY_NONE)
            return scene->agents[i];
    check_fail("every agent has a copy of key %s", key);
}

void copies_await(struct scene *scene, const char *state)
{
    for (int64_t deadline_ms = clock_ms() + PATIENCE_MS;;) {
        json_t *partitions = partitions_of(scene->api, "t");
        if (shape_count(partitions, "{'state':'%s'}", state) == json_array_size(partitions))
            return;
        check_pause(deadline_ms, textf("%s partitions in %s", state, buf_text(&scene->api->body)));
    }
}

void copy_lead(struct scene *scene, const char *key, const struct instance *agent)
{
    /* A copy that has just come back can be found wanting between the two requests. */
    for (int64_t deadline_ms = clock_ms() + PATIENCE_MS;;) {
        copies_await(scene, "healthy");
        if (rest_try(scene->api, "POST /v1/tables/t/partitions/%" PRId64 "/move {'agent':'%s'}",
                     partition_of(scene->api, "t", key), agent->id) == 200)
            return;
        check_pause(deadline_ms, textf("%s to lead: %s", agent->id, buf_text(&scene->api->body)));
    }
}

void copies_verify(struct scene *scene, const char *key, unsigned rows)
{
    copies_await(scene, "healthy");
    int64_t verified = 0;
    for (size_t i = 0; i < scene->agent_count; i++) {
        if (copy_standing(scene, key, scene->agents[i]) == COPY_NONE)
            continue;
        copy_lead(scene, key, scene->agents[i]);
        stock_verify_at(scene->api, "t", key, rows, scene->agents[i]->id);
        verified++;
    }
    assert_int_equal(verified, int_at(rest_ok(scene->api, "GET /v1/tables/t"), "replicas"));
}

void copies_await_freed(struct scene *scene, const char *key)
{
    for (size_t i = 0; i < scene->agent_count; i++)
        WAIT_UNTIL(stock_is_on(scene->agents[i]) ==
                   (copy_standing(scene, key, scene->agents[i]) != COPY_NONE));
}

struct rest *directly(const struct instance *agent)
{
    agent->api->header = NO_FORWARDING;
    return agent->api;
}
