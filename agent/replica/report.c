/* Asking a directory to change the copies of partitions: when agents lose each other, when one has caught up,
 * and when this one is stopping. A report names no partition, so its size does not depend on how many there
 * are. */
#include "agent/replica/duty.h"

#define REPEAT_MS 100
#define REPORT_MS 1000
#define AWAIT_COPIES_MS 10000
/* A copy that has only just started may not have been heard yet. */
#define LISTEN_MS 1000
#define HAND_OVER_MS 2000
/* For routers to hear of the hand-over, so that no request is on its way here when the port closes. */
#define LINGER_MS 300

static void report_done(struct letter *letter)
{
    struct replica *replica = OWNER_OF(letter, struct replica, report);
    replica->reporting = false;
    if (letter->status == 200)
        replica->directory_ms = replica->now_ms;
}

enum plea {
    PLEA_CUT = 1,
    PLEA_JOINED = 2,
    PLEA_VOID = 4,
    PLEA_VOID_ALL = 8,
    PLEA_PROBE = 16,
    PLEA_LEAVING = 32
};

static unsigned link_pleas(const struct link *link)
{
    uint64_t term = link->kin.behind_term;
    unsigned pleas = link->kin.bound && link->seen.cut ? PLEA_CUT : 0;
    if (term && term <= link->replica->asked_before)
        return pleas | PLEA_VOID_ALL;
    if (!catchup_is_asked(link))
        return pleas | (link->catchup.stage == CATCHUP_LEVEL ? PLEA_PROBE : 0);
    if (link->seen.cut || link->seen.stamp.leaving)
        return pleas | PLEA_VOID;
    return pleas | (link->catchup.stage == CATCHUP_DONE ? PLEA_JOINED : 0);
}

static json_t *report_new(struct replica *replica, unsigned pleas)
{
    json_t *joined = json_array(), *voided = json_array();
    for (size_t i = 0; i < replica->links->len; i++) {
        const struct link *link = replica->links->pdata[i];
        unsigned own = link_pleas(link);
        if (own & (PLEA_JOINED | PLEA_VOID))
            json_array_append_new(own & PLEA_JOINED ? joined : voided,
                                  json_pack("{s:s,s:I}", "agent",
                                            map_agent(replica->map, link->slot)->owner.id, "version",
                                            (json_int_t)link->bond.asked));
    }
    if (pleas & PLEA_VOID_ALL)
        json_array_append_new(voided, json_pack("{s:I}", "version", (json_int_t)replica->asked_before));
    return json_pack("{s:s,s:I,s:o,s:o,s:o,s:b}", "agent", replica->identity.agent, "version",
                     (json_int_t)replica->map->mark.version, "views", pulse_views(replica->pulse), "joined",
                     joined, "void", voided, "leaving", (pleas & PLEA_LEAVING) != 0);
}

void report_tend(struct replica *replica)
{
    unsigned pleas = replica->departure == DEPARTURE_HANDS_OVER && !replica->writes_wait ? PLEA_LEAVING : 0;
    for (size_t i = 0; i < replica->links->len; i++)
        pleas |= link_pleas(replica->links->pdata[i]);
    if (!pleas || replica->reporting || replica->failed)
        return;
    uint64_t causes = (pulse_news(replica->pulse) + replica->newest_term) * 2 * PLEA_LEAVING + pleas;
    if (causes == replica->reported && replica->now_ms < replica->report_ms) {
        replica_wake_by(replica, replica->report_ms);
        return;
    }
    g_autoptr(json_t) report = report_new(replica, pleas);
    letter_clear(&replica->report);
    replica->report = (struct letter){NULL, COPIES_PATH, .timeout_ms = REPORT_MS, .done = report_done};
    json_add(&replica->report.body, report);
    replica->reporting = true;
    replica->reported = causes;
    replica->report_ms = replica->now_ms + REPEAT_MS;
    replica->host->send(replica->host, &replica->report);
}

static void departure_enter(struct replica *replica, enum departure stage, int64_t limit_ms)
{
    replica->departure = stage;
    replica->departure_ms = replica->now_ms + limit_ms;
    replica_wake_by(replica, replica->now_ms);
}

void replica_leave(struct replica *replica)
{
    departure_enter(replica, DEPARTURE_AWAITS_COPIES, AWAIT_COPIES_MS);
}

enum departure replica_departure(const struct replica *replica)
{
    return replica->departure;
}

/* Its sources have to hear that it is stopping, and one may have promised already. */
static bool is_receiving(const struct replica *replica)
{
    for (size_t i = 0; i < replica->duties->len; i++)
        if (((const struct duty *)replica->duties->pdata[i])->inflows->len)
            return true;
    return false;
}

void departure_tend(struct replica *replica)
{
    if (replica->departure == STAYING || replica->departure == DEPARTED)
        return;
    bool awaited = false, bound = false, overdue = replica->now_ms >= replica->departure_ms;
    bool listening = replica->departure_ms - replica->now_ms > AWAIT_COPIES_MS - LISTEN_MS;
    for (size_t i = 0; replica->running && i < replica->links->len; i++) {
        const struct link *link = replica->links->pdata[i];
        awaited |= link->kin.awaited && (listening || (!link->seen.cut && !link->seen.stamp.leaving));
        bound |= link->kin.bound && !link->seen.cut;
    }
    bool in_time = replica->now_ms < replica->hand_over_ms;
    if (replica->departure == DEPARTURE_AWAITS_COPIES && (!awaited || overdue)) {
        replica->hand_over_ms = replica->now_ms + HAND_OVER_MS;
        departure_enter(replica, bound || is_receiving(replica) ? DEPARTURE_HANDS_OVER : DEPARTED,
                        HAND_OVER_MS);
    } else if (replica->departure == DEPARTURE_HANDS_OVER && !(bound && in_time)) {
        departure_enter(replica, DEPARTURE_LINGERS, LINGER_MS);
    } else if (replica->departure == DEPARTURE_LINGERS && bound && in_time) {
        /* It is still registered, so it may have been given a new partition. */
        departure_enter(replica, DEPARTURE_HANDS_OVER, replica->hand_over_ms - replica->now_ms);
    } else if (replica->departure == DEPARTURE_LINGERS && overdue) {
        replica->departure = DEPARTED;
    }
    replica_wake_by(replica, replica->departure_ms);
}
