/* Sweeps over time with every state that the register could be in, and lets calls take effect only when one
 * has to return (Lowe's just-in-time linearization).
 *
 * Writes of unknown outcome would double the states each. But a put that some read saw is known to have
 * taken effect by then, and the others are *spares*, which differ only in kind and so are merely counted. */
#include "tests/support/linearize.h"

#define OPEN_MAX 64
/* The ways to have spent spares grow with the history. Past this many they become one, with the least of each
 * kind: that can forgive a spare that was used twice, and never blames a good history. */
#define RIVALS_MAX 3

enum spare { SPARE_DELETE, SPARE_PUT, SPARE_PUT_IF_ABSENT, SPARE_KINDS };

/* A call that must take effect. A put also stands for its value. */
struct step {
    const struct history_call *call;
    const struct history_call *witness; /* the read that brought its deadline forward */
    int64_t deadline;
    bool required;
    bool writes;
    uint64_t version;
    struct step *value;     /* that it leaves or reads; NULL for absent */
    struct step *condition; /* the value that it expects, if it has a condition */
    bool spare_delete;      /* one that expects this value has been called */
    bool spare_put;
    unsigned slot;
};

struct state {
    const struct step *value;
    uint64_t version; /* the highest so far */
    uint64_t taken;   /* the slots of the open steps that have taken effect */
    unsigned spent[SPARE_KINDS];
    bool outdone;
    struct state *rival; /* differs only in `spent` */
};

struct event {
    int64_t time;
    bool returns;
    struct step *step;
};

struct search {
    struct step unseen;  /* the value of any spare put */
    struct step nothing; /* what a condition expects if no value has its version */
    struct step *open[OPEN_MAX];
    uint64_t slots;
    unsigned spares[SPARE_KINDS];
    GPtrArray *states;
    GHashTable *rivals;
};

#define EACH_SLOT(slot, mask)                                                                                \
    for (uint64_t left = (mask), slot; left && ((slot) = __builtin_ctzll(left), true); left &= left - 1)

static uint64_t bit(uint64_t slot)
{
    return UINT64_C(1) << slot;
}

static unsigned state_hash(const void *pointer)
{
    const struct state *state = pointer;
    return ((uintptr_t)state->value * 31 + state->taken) * UINT64_C(0x9e3779b97f4a7c15) >> 32;
}

static int state_equal(const void *left, const void *right)
{
    const struct state *a = left, *b = right;
    return a->value == b->value && a->version == b->version && a->taken == b->taken;
}

static bool spent_no_more(const struct state *a, const struct state *b)
{
    for (int kind = 0; kind < SPARE_KINDS; kind++)
        if (a->spent[kind] > b->spent[kind])
            return false;
    return true;
}

static bool step_fits(const struct step *step, const struct state *state)
{
    if (step->call->outcome == HISTORY_CONDITION_FAILED)
        return state->value != step->condition;
    if (!step->writes)
        return state->value == step->value;
    return (!step->call->if_version || state->value == step->condition) &&
           (!step->version || step->version > state->version);
}

static void state_add(struct search *search, struct state state)
{
    /* A step that changes nothing loses nothing by taking effect as soon as it can. */
    EACH_SLOT (slot, search->slots & ~state.taken)
        if (!search->open[slot]->writes && step_fits(search->open[slot], &state))
            state.taken |= bit(slot);
    state.rival = g_hash_table_lookup(search->rivals, &state);
    unsigned rivals = 0;
    for (const struct state *rival = state.rival; rival; rival = rival->rival) {
        if (spent_no_more(rival, &state))
            return;
        rivals += !rival->outdone && !spent_no_more(&state, rival);
    }
    for (struct state *rival = state.rival; rival; rival = rival->rival) {
        for (int kind = 0; rivals >= RIVALS_MAX && kind < SPARE_KINDS; kind++)
            state.spent[kind] = MIN(state.spent[kind], rival->spent[kind]);
        rival->outdone |= spent_no_more(&state, rival);
    }
    struct state *kept = g_memdup2(&state, sizeof state);
    g_ptr_array_add(search->states, kept);
    g_hash_table_add(search->rivals, kept);
}

static void spare_try(struct search *search, struct state state, enum spare kind)
{
    state.value = kind == SPARE_DELETE ? NULL : &search->unseen;
    if (state.spent[kind]++ < search->spares[kind])
        state_add(search, state);
}

static void state_expand(struct search *search, const struct state *from)
{
    uint64_t waiting = search->slots & ~from->taken, lowest = UINT64_MAX;
    bool choosy = false;
    EACH_SLOT (slot, waiting) {
        const struct step *step = search->open[slot];
        if (step->writes && step->version)
            lowest = MIN(lowest, step->version);
        choosy |= step->call->if_version || (!step->writes && !step->value);
    }
    EACH_SLOT (slot, waiting) {
        const struct step *step = search->open[slot];
        if (!step->writes || step->version > lowest || !step_fits(step, from))
            continue;
        struct state next = *from;
        next.value = step->value;
        next.version = MAX(next.version, step->version);
        next.taken |= bit(slot);
        state_add(search, next);
    }
    /* A spare can always wait until some step needs it. */
    if (!choosy)
        return;
    spare_try(search, *from, SPARE_PUT);
    spare_try(search, *from, from->value ? SPARE_DELETE : SPARE_PUT_IF_ABSENT);
    /* A value never comes back, so spares that expect one need no count. */
    struct state next = *from;
    next.value = NULL;
    if (from->value && from->value->spare_delete)
        state_add(search, next);
    next.value = &search->unseen;
    if (from->value && from->value->spare_put)
        state_add(search, next);
}

/* Keeps the states in which the step has taken effect. False if there is none. */
static bool step_close(struct search *search, const struct step *step)
{
    g_autoptr(GPtrArray) before = search->states;
    GPtrArray *states = search->states = g_ptr_array_new_with_free_func(g_free);
    for (unsigned i = 0; i < before->len; i++)
        state_add(search, *(struct state *)before->pdata[i]);
    for (unsigned i = 0; i < states->len; i++) {
        const struct state *state = states->pdata[i];
        if (!state->outdone && !(state->taken & bit(step->slot)))
            state_expand(search, state);
    }
    g_hash_table_remove_all(search->rivals);
    for (unsigned i = states->len; i--;) {
        struct state *state = states->pdata[i];
        if (state->outdone || !(state->taken & bit(step->slot)))
            g_ptr_array_remove_index_fast(states, i);
        else
            state->taken &= ~bit(step->slot);
    }
    search->slots &= ~bit(step->slot);
    return states->len;
}

static void spare_open(struct search *search, const struct step *step)
{
    bool put = step->call->verb == HISTORY_PUT;
    if (!step->call->if_version)
        search->spares[put ? SPARE_PUT : SPARE_DELETE]++;
    else if (!step->condition)
        search->spares[SPARE_PUT_IF_ABSENT] += put;
    else if (put)
        step->condition->spare_put = true;
    else
        step->condition->spare_delete = true;
}

static struct violation event_apply(struct search *search, const struct event *event)
{
    struct step *step = event->step;
    if (!step->required) {
        spare_open(search, step);
    } else if (!event->returns) {
        if (search->slots == UINT64_MAX)
            return (struct violation){"too many calls at once to check", step->call, NULL, event->time};
        step->slot = __builtin_ctzll(~search->slots);
        search->slots |= bit(step->slot);
        search->open[step->slot] = step;
    } else if (!step_close(search, step)) {
        const struct step *source = step->writes ? step->condition : step->value;
        return (struct violation){"no order of the calls explains this one", step->call,
                                  step->witness || !source ? step->witness : source->call, event->time};
    }
    return (struct violation){0};
}

static int event_compare(const void *left, const void *right)
{
    const struct event *a = left, *b = right;
    return a->time != b->time ? (a->time > b->time) - (a->time < b->time) : a->returns - b->returns;
}

/* Ties a read to the put that it saw. Gives what is wrong, or NULL. */
static const char *read_link(struct step *read, struct step *put)
{
    const struct history_call *call = read->call;
    read->value = put;
    if (!put)
        return call->value == HISTORY_GARBLED ? "a read saw garbled or torn rows"
                                              : "a read saw a value that nobody wrote";
    if (!put->writes)
        return "a read saw a write that was refused";
    if (call->returned < put->call->called)
        return "a read saw a write that had not been called";
    if (call->version && put->version && call->version != put->version)
        return "one write has two versions";
    put->version = MAX(put->version, call->version);
    put->required = true;
    if (call->returned < put->deadline) {
        put->deadline = call->returned;
        put->witness = call;
    }
    return NULL;
}

static struct violation values_link(struct step *steps, size_t count)
{
    g_autoptr(GHashTable) puts = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (struct step *step = steps; step < steps + count; step++) {
        if (step->call->verb != HISTORY_PUT)
            continue;
        step->value = step;
        if (!g_hash_table_insert(puts, (void *)&step->call->value, step))
            return (struct violation){"two puts have one value", step->call, NULL, step->call->called};
    }
    for (struct step *step = steps; step < steps + count; step++) {
        const struct history_call *call = step->call;
        if (call->verb >= HISTORY_PUT || call->outcome != HISTORY_DONE || call->value == HISTORY_ABSENT)
            continue;
        const char *reason = read_link(step, g_hash_table_lookup(puts, &call->value));
        if (reason)
            return (struct violation){reason, call, step->value ? step->value->call : NULL, call->returned};
    }
    return (struct violation){0};
}

static void conditions_link(struct search *search, struct step *steps, size_t count)
{
    g_autoptr(GHashTable) versions = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (struct step *step = steps; step < steps + count; step++)
        if (step->version)
            g_hash_table_insert(versions, &step->version, step);
    for (struct step *step = steps; step < steps + count; step++) {
        if (!step->call->if_version || step->call->if_version == HISTORY_IF_ABSENT)
            continue;
        struct step *put = g_hash_table_lookup(versions, &step->call->if_version);
        step->condition = put ? put : &search->nothing;
    }
}

static struct step step_of(const struct history_call *call)
{
    bool done = call->outcome == HISTORY_DONE, unknown = call->outcome == HISTORY_UNKNOWN;
    return (struct step){.call = call,
                         .deadline = unknown ? INT64_MAX : call->returned,
                         .required = call->verb != HISTORY_STALE_GET &&
                                     (done || call->outcome == HISTORY_CONDITION_FAILED),
                         .writes = call->verb >= HISTORY_PUT && (done || unknown),
                         .version = call->verb == HISTORY_PUT && done ? call->version : 0};
}

struct violation linearize(const struct history_call *calls, size_t count)
{
    g_autofree struct step *steps = g_new(struct step, count);
    for (size_t i = 0; i < count; i++)
        steps[i] = step_of(&calls[i]);
    struct violation violation = values_link(steps, count);
    if (violation.reason)
        return violation;
    struct search search = {.states = g_ptr_array_new_with_free_func(g_free),
                            .rivals = g_hash_table_new(state_hash, state_equal)};
    conditions_link(&search, steps, count);

    g_autoptr(GArray) events = g_array_new(false, false, sizeof(struct event));
    for (struct step *step = steps; step < steps + count; step++) {
        struct event ends[] = {{step->call->called, false, step}, {step->deadline, true, step}};
        g_array_append_vals(events, ends, step->required ? 2 : step->writes);
    }
    g_array_sort(events, event_compare);
    g_ptr_array_add(search.states, g_new0(struct state, 1));
    for (unsigned i = 0; i < events->len && !violation.reason; i++)
        violation = event_apply(&search, &g_array_index(events, struct event, i));
    g_ptr_array_unref(search.states);
    g_hash_table_unref(search.rivals);
    return violation;
}
