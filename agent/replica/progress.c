/* A source's reports to the directory. */
#include "agent/replica/duty.h"
#include "common/telemetry/log.h"

#define PROGRESS_MS 500
#define STILL_READY_MS 2000
#define RETRY_MS 100
#define REPORT_MS 4000

static void report_done(struct letter *letter)
{
    struct duty *duty = OWNER_OF(letter, struct duty, report);
    duty->reporting = false;
    if (letter->status != 200)
        duty->report_ms = duty->replica->now_ms + RETRY_MS;
    else if (duty->reported == REPORT_DRAINED)
        duty->heard_drained = true;
    else if (duty->reported == REPORT_READY && !duty->heard_drained)
        duty->pause_ms = 0; /* a directory is back, so another pause is worth it */
    duty_unref(duty);
}

static json_t *report_new(const struct duty *duty, enum report_state state)
{
    json_t *targets = json_array();
    for (size_t i = 0; i < duty->outflows->len; i++) {
        const struct outflow *outflow = duty->outflows->pdata[i];
        json_array_append_new(targets, json_string(map_agent(duty->map, outflow->link->slot)->owner.id));
    }
    g_autofree char *problem = g_utf8_make_valid(duty->trouble.message, -1);
    uint64_t total = duty->stage == DUTY_PROMISED ? duty->bytes
                     : duty->bytes_total          ? MAX(duty->bytes, duty->bytes_total)
                                                  : 0;
    return json_pack(
        "{s:I,s:I,s:I,s:s,s:s,s:s,s:o,s:I,s:I,s:I}", "table", (json_int_t)duty->table->id, "transfer",
        (json_int_t)duty->transfer->id, "attempt", (json_int_t)duty->transfer->attempt, "agent",
        duty->replica->identity.agent, "state", report_states[state], "problem", problem, "targets", targets,
        "rows", (json_int_t)duty->rows, "bytes", (json_int_t)duty->bytes, "bytes_total", (json_int_t)total);
}

void duty_report(struct duty *duty, enum report_state state)
{
    struct replica *replica = duty->replica;
    if (duty->reporting)
        return;
    if (replica->now_ms < duty->report_ms && state == duty->reported) {
        replica_wake_by(replica, duty->report_ms);
        return;
    }
    if (*duty->trouble.message && state != duty->reported)
        log_warn("table %s: transfer %u is %s: %s", duty->table->def.name, duty->transfer->id,
                 report_states[state], duty->trouble.message);
    g_autoptr(json_t) report = report_new(duty, state);
    letter_clear(&duty->report);
    duty->report = (struct letter){NULL, REPORT_PATH, .timeout_ms = REPORT_MS, .done = report_done};
    json_add(&duty->report.body, report);
    duty->reporting = true;
    duty->reported = state;
    duty->report_ms = replica->now_ms + (state == REPORT_COPYING ? PROGRESS_MS : STILL_READY_MS);
    replica->host->send(replica->host, &duty_ref(duty)->report);
}
