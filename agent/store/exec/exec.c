#include "agent/store/exec/exec.h"

#include "agent/store/exec/folder.h"
#include "agent/store/exec/hook.h"
#include "router/base/clock.h"

#define HOOK_FORMAT 1
/* Between rounds of catching up, while the move waits for other sources or rests after a hold. */
#define CATCH_UP_REST_MS 1000

struct exec_driver {
    struct driver driver;
    char *program;
    int64_t timeout_ms;
    char *folder;
};

struct exec_session {
    struct session session;
    atomic_bool cancelled;
    struct headway headway;
    int64_t level_ms;
    int64_t held_until_ms; /* the deadline of the hold; 0 if there is none */
};

static bool note_write(struct driver *driver, const char *name, const char *text, struct error *error)
{
    return folder_write(((struct exec_driver *)driver)->folder, name, text, error);
}

static bool notes_read(struct driver *driver, json_t *notes, struct error *error)
{
    return folder_read(((struct exec_driver *)driver)->folder, notes, error);
}

static struct session *session_new(struct driver *driver, json_t *passage, enum side side)
{
    struct exec_session *it = g_new(struct exec_session, 1);
    *it = (struct exec_session){{driver, passage, side}};
    return &it->session;
}

static struct exec_session *own(struct session *session)
{
    return (struct exec_session *)session;
}

static void session_free(struct session *session)
{
    g_free(session);
}

static void session_cancel(struct session *session)
{
    own(session)->cancelled = true;
}

static void session_close(struct session *session)
{
    own(session)->held_until_ms = 0;
}

static void input_write(struct session *session, const char *step, struct buf *out)
{
    g_autoptr(json_t) input =
        json_pack("{s:i,s:s,s:s,s:b}", "format", HOOK_FORMAT, "step", step, "side", side_names[session->side],
                  "fenced", own(session)->held_until_ms != 0);
    for (const char *const *name = (const char *const[]){"table", "source", "target", "keys", "ranges",
                                                         "except", "attempt", "rate", NULL};
         *name; name++) {
        json_t *value = json_object_get(session->passage, *name);
        json_object_set(input, *name, value ? value : json_null());
    }
    json_add(out, input);
    buf_add_byte(out, '\n');
}

/* Gives what the hook printed, if that is a JSON object, and otherwise an empty one; NULL if it failed. */
static json_t *step_ask(struct session *session, const char *step, struct error *error)
{
    const struct exec_driver *driver = (const struct exec_driver *)session->driver;
    struct exec_session *it = own(session);
    AUTO_BUF input = {0};
    AUTO_BUF output = {0};
    input_write(session, step, &input);
    struct hook_run run = {driver->program, step, buf_slice(&input),
                           it->held_until_ms ? it->held_until_ms : clock_ms() + driver->timeout_ms,
                           &it->cancelled};
    if ((input.failed && !error_no_memory(error)) || !hook_run(&run, &output, error)) {
        if (run.late && it->held_until_ms)
            error_format(error, ERR_OVERLOADED, "%s; if it needs longer, raise the table's max_pause",
                         error->message);
        return NULL;
    }
    json_t *answer = json_read_object(buf_slice(&output), &(struct error){0});
    return answer ? answer : json_object();
}

static bool step_run(struct session *session, const char *step, struct error *error)
{
    g_autoptr(json_t) answer = step_ask(session, step, error);
    return answer;
}

static bool side_check(struct session *session, struct slice chunk, json_t *obstacles, struct error *error)
{
    (void)chunk;
    g_autoptr(json_t) answer = step_ask(session, "check", error);
    size_t index;
    json_t *obstacle;
    json_array_foreach (json_object_get(answer, "obstacles"), index, obstacle)
        obstacles_add(obstacles, "%.500s",
                      json_is_string(obstacle) ? json_string_value(obstacle) : "the hook objects");
    if (!answer && error->code == ERR_CONFLICT)
        obstacles_add(obstacles, "%s", error->message);
    return answer || error->code == ERR_CONFLICT;
}

static bool source_check(struct session *session, chunk_judge *judge, void *context, json_t *obstacles,
                         struct error *error)
{
    bool clear;
    return side_check(session, (struct slice){0}, obstacles, error) &&
           (!passage_agent(session->passage, "target") || judge(context, (struct slice){0}, &clear, error));
}

static bool session_open(struct session *session, struct error *error)
{
    return session->side == SIDE_SOURCE || step_run(session, "prepare", error);
}

/* The hook takes the rows across by itself, so there are no chunks. */
static bool rows_carry(struct session *session, struct buf *chunk, struct headway *headway,
                       struct error *error)
{
    struct exec_session *it = own(session);
    struct headway *now = &it->headway;
    chunk->len = 0;
    bool copying = now->pace == PACE_COPYING;
    if (it->held_until_ms || now->pace < PACE_LEVEL || clock_ms() >= it->level_ms + CATCH_UP_REST_MS) {
        g_autoptr(json_t) answer = step_ask(session, copying ? "copy" : "catch_up", error);
        if (!answer)
            return false;
        now->rows += MAX(passage_number(answer, "rows"), 0);
        now->bytes += MAX(passage_number(answer, "bytes"), 0);
        bool more = json_is_true(json_object_get(answer, "more"));
        now->pace = copying && more ? PACE_COPYING : copying || more ? PACE_FOLLOWING : PACE_LEVEL;
        it->level_ms = clock_ms();
    }
    *headway = *now;
    if (!it->held_until_ms || now->pace != PACE_LEVEL)
        return true;
    headway->pace = PACE_SEALED;
    return step_run(session, "verify", error);
}

static bool writes_fence(struct session *session, int64_t deadline_ms, struct error *error)
{
    own(session)->held_until_ms = deadline_ms;
    return step_run(session, "fence", error);
}

static bool writes_unfence(struct session *session, struct error *error)
{
    own(session)->held_until_ms = 0;
    return step_run(session, "unfence", error);
}

static bool keys_activate(struct session *session, struct error *error)
{
    return step_run(session, "activate", error);
}

static bool keys_drop(struct session *session, struct error *error)
{
    return step_run(session, "drop", error);
}

static bool keys_abort(struct session *session, struct error *error)
{
    return step_run(session, "abort", error);
}

static bool keys_keep(struct session *session, struct error *error)
{
    return step_run(session, session->side == SIDE_SOURCE ? "unfence" : "activate", error);
}

static bool keys_forget(struct session *session, struct error *error)
{
    return step_run(session, "forget", error);
}

struct driver *exec_driver(const char *program, int64_t timeout_ms, const char *data, struct error *error)
{
    static const struct driver calls = {
        .note = note_write,
        .notes = notes_read,
        .session_new = session_new,
        .session_free = session_free,
        .cancel = session_cancel,
        .check = source_check,
        .judge = side_check,
        .open = session_open,
        .read = rows_carry,
        .fence = writes_fence,
        .unfence = writes_unfence,
        .close = session_close,
        .activate = keys_activate,
        .drop = keys_drop,
        .abort = keys_abort,
        .keep = keys_keep,
        .forget = keys_forget,
    };
    g_autofree char *path = g_find_program_in_path(program);
    g_autofree char *folder = g_build_filename(data, "journal", NULL);
    if (!path)
        error_format(error, ERR_BAD_REQUEST, "--hook: %s is not a program that can be run", program);
    if (!path || !folder_claim(folder, error))
        return NULL;
    struct exec_driver driver = {calls, g_steal_pointer(&path), timeout_ms, g_steal_pointer(&folder)};
    return g_memdup2(&driver, sizeof driver);
}
