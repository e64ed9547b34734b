#include "directory/ops/ledger.h"

#include "router/base/wire.h"

static const unsigned kept[NOTE_LAST_OPERATION] = {
    [NOTE_CHANGE] = 10000, [NOTE_ASSIGNMENT] = 10000, [NOTE_RUNNING] = UINT_MAX, [NOTE_ENDED] = 1000};

struct ledger {
    GQueue notes[NOTE_LAST_OPERATION]; /* by kind, oldest first */
    uint64_t last_operation;
};

void note_put(struct buf *out, enum note_kind kind, uint64_t id, struct slice json)
{
    wire_put_number(out, kind);
    wire_put_number(out, id);
    wire_put_bytes(out, json);
}

json_t *note_json(const struct note *note)
{
    return json_loadb(note->json, note->len, JSON_ALLOW_NUL, NULL);
}

struct ledger *ledger_new(void)
{
    return g_new0(struct ledger, 1);
}

void ledger_free(struct ledger *ledger)
{
    for (size_t kind = 0; ledger && kind < G_N_ELEMENTS(ledger->notes); kind++)
        g_queue_clear_full(&ledger->notes[kind], g_atomic_rc_box_release);
    g_free(ledger);
}

static GList *link_find(const GQueue *notes, uint64_t id)
{
    GList *link = notes->tail;
    while (link && ((struct note *)link->data)->id != id)
        link = link->prev;
    return link;
}

static void note_keep(struct ledger *ledger, enum note_kind kind, uint64_t id, struct slice json)
{
    GList *earlier = kind >= NOTE_RUNNING ? link_find(&ledger->notes[NOTE_RUNNING], id) : NULL;
    if (earlier) {
        g_atomic_rc_box_release(earlier->data);
        g_queue_delete_link(&ledger->notes[NOTE_RUNNING], earlier);
    }
    struct note *note = g_atomic_rc_box_alloc(sizeof *note + json.len);
    *note = (struct note){id, json.len};
    memcpy(note->json, json.data, json.len);
    g_queue_push_tail(&ledger->notes[kind], note);
    if (ledger->notes[kind].length > kept[kind])
        g_atomic_rc_box_release(g_queue_pop_head(&ledger->notes[kind]));
}

bool ledger_apply(struct ledger *ledger, struct slice notes, struct error *error)
{
    for (struct wire in = {notes}; in.rest.len;) {
        enum note_kind kind = wire_number(&in, NOTE_LAST_OPERATION);
        uint64_t id = wire_number(&in, INT64_MAX);
        struct slice json = wire_bytes(&in, SIZE_MAX);
        if (in.failed || !kind)
            return error_set(error, ERR_CORRUPT, "a note in the log is malformed");
        if (kind >= NOTE_RUNNING)
            ledger->last_operation = MAX(ledger->last_operation, id);
        if (kind != NOTE_LAST_OPERATION)
            note_keep(ledger, kind, id, json);
    }
    return true;
}

void ledger_dump(const struct ledger *ledger, struct buf *out)
{
    for (enum note_kind kind = NOTE_CHANGE; kind < NOTE_LAST_OPERATION; kind++) {
        for (const GList *link = ledger->notes[kind].head; link; link = link->next) {
            const struct note *note = link->data;
            note_put(out, kind, note->id, slice_of(note->json, note->len));
        }
    }
    note_put(out, NOTE_LAST_OPERATION, ledger->last_operation, (struct slice){0});
}

uint64_t ledger_last_operation(const struct ledger *ledger)
{
    return ledger->last_operation;
}

json_t *ledger_operation(const struct ledger *ledger, uint64_t id, bool *running)
{
    const GList *link = link_find(&ledger->notes[NOTE_RUNNING], id);
    *running = link;
    link = link ? link : link_find(&ledger->notes[NOTE_ENDED], id);
    return link ? note_json(link->data) : NULL;
}

static void list_add(void *note, void *list)
{
    g_ptr_array_add(list, g_atomic_rc_box_acquire(note));
}

static int note_compare(const void *left, const void *right)
{
    const struct note *a = *(const struct note *const *)left, *b = *(const struct note *const *)right;
    return (a->id > b->id) - (a->id < b->id);
}

GPtrArray *ledger_list(const struct ledger *ledger, enum ledger_part part)
{
    GPtrArray *list = g_ptr_array_new_with_free_func(g_atomic_rc_box_release);
    enum note_kind first = part == LEDGER_HISTORY ? NOTE_CHANGE : NOTE_RUNNING;
    for (enum note_kind kind = first; kind <= first + (part != LEDGER_RUNNING); kind++)
        g_queue_foreach((GQueue *)&ledger->notes[kind], list_add, list);
    g_ptr_array_sort(list, note_compare);
    return list;
}
