/* The receiver's side of a copy. */
#include "agent/replica/duty.h"

static struct inflow *inflow_find(const struct duty *duty, uint16_t source)
{
    for (size_t i = 0; i < duty->inflows->len; i++)
        if (g_array_index(duty->inflows, struct inflow, i).source == source)
            return &g_array_index(duty->inflows, struct inflow, i);
    return NULL;
}

static void on_digest(struct duty *duty, struct path path, struct digest digest, const struct error *error)
{
    struct inflow *inflow = inflow_find(duty, path.source);
    if (inflow)
        inflow->digest = digest;
    if (inflow && error)
        inflow->trouble = *error;
}

static void on_cleared(struct duty *duty, uint16_t source)
{
    struct replica *replica = duty->replica;
    struct inflow *inflow = inflow_find(duty, source);
    replica->identity.proven = MAX(replica->identity.proven, duty->transfer->attempt);
    if (inflow)
        inflow->cleared = replica_flush(replica, true);
}

/* With no inflow, this agent has restarted since it cleared. The source gives up on hearing that. */
void inflow_take(struct duty *duty, uint16_t source, const struct piece_head *head)
{
    const struct inflow *inflow = inflow_find(duty, source);
    if (head->kind == PIECE_CLEAR && !inflow) {
        g_array_append_vals(duty->inflows, &(struct inflow){source}, 1);
        purge_duty(duty, source, on_cleared);
    }
    if (head->kind == PIECE_VERIFY && inflow && inflow->cleared && replica_flush(duty->replica, true))
        digest_start(duty, (struct path){source, duty->replica->slot}, &duty->extent, head->cutoff_wall_ms,
                     on_digest);
}

void inflows_describe(const struct replica *replica, uint16_t source, struct buf *out)
{
    for (size_t i = 0; i < replica->duties->len; i++) {
        const struct duty *duty = replica->duties->pdata[i];
        const struct inflow *inflow = inflow_find(duty, source);
        if (inflow)
            progress_put(out, &(struct progress){duty_id(duty), inflow->cleared, inflow->digest,
                                                 slice_text(inflow->trouble.message)});
    }
}
