/* The CLI's decisions and rendering, without a cluster. */
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stddef.h>
#include <sys/wait.h>

#include <cmocka.h>

#include "directory/cli/commands/commands.h"
#include "directory/cli/commands/destination.h"
#include "directory/cli/dev/restart.h"
#include "directory/cli/http/call.h"
#include "directory/cli/http/events.h"
#include "directory/cli/view/grid.h"
#include "directory/cli/view/render.h"

static void assert_rendered(void (*render)(GString *, const json_t *), const char *json, const char *expected)
{
    g_autoptr(json_t) value = json_loads(json, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
    g_autoptr(GString) text = g_string_new(NULL);
    render(text, value);
    assert_string_equal(text->str, expected);
}

static void values_are_safe_on_a_terminal(void **state G_GNUC_UNUSED)
{
    assert_rendered(render_value, "\"é\\u001b[2J\\u0000\\u009b\"", "é\\x1b[2J\\x00\\xc2\\x9b");
    assert_rendered(render_value, "{\"base64\":\"Yf8=\"}", "a\\xff");
    assert_rendered(render_value, "[9007199254740993,0.5,true,null,[]]", "9007199254740993, 0.5, yes, -, -");
    assert_rendered(render_value, "[{\"from\":null,\"to\":\"b\"},{\"from\":\"d\",\"to\":null}]",
                    "(..., b), [d, ...)");
    assert_rendered(render_json, "\"é\\u007f\\u009b\\n\"", "\"é\\u007f\\u009b\\n\"");
}

static void grid_of_rows(GString *out, const json_t *rows)
{
    g_autoptr(Grid) grid = grid_new("key zone? agent=owner.id note?");
    for (size_t i = 0; i < json_array_size(rows); i++)
        grid_add(grid, json_array_get(rows, i));
    grid_render(grid, out);
}

static void columns_align_by_display_width(void **state G_GNUC_UNUSED)
{
    assert_rendered(grid_of_rows,
                    "[{\"key\":\"東京🦉\",\"owner\":{\"id\":\"a1\"}},{\"key\":\"e\\u0301\",\"note\":1,"
                    "\"zone\":null}]",
                    "KEY     AGENT  NOTE\n"
                    "東京🦉  a1     -\n"
                    "e\u0301       -      1\n");
    assert_rendered(grid_of_rows, "[]", "");
}

static void a_change_is_resent_only_if_it_surely_failed(void **state G_GNUC_UNUSED)
{
    static const struct {
        bool sent;
        long status;
        enum error_code code;
        enum call_outcome read, change;
    } cases[] = {
        {false, 0, ERR_UNAVAILABLE, CALL_TRY_NEXT, CALL_TRY_NEXT},
        {true, 0, ERR_UNAVAILABLE, CALL_TRY_NEXT, CALL_UNCERTAIN},
        {true, 503, ERR_OVERLOADED, CALL_TRY_NEXT, CALL_TRY_NEXT},
        {true, 502, ERR_UNAVAILABLE, CALL_TRY_NEXT, CALL_UNCERTAIN},
        {true, 200, ERR_UNAVAILABLE, CALL_TRY_NEXT, CALL_UNCERTAIN},
        {true, 404, ERR_UNAVAILABLE, CALL_TRY_NEXT, CALL_TRY_NEXT},
        {true, 409, ERR_CONFLICT, CALL_FAILED, CALL_FAILED},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        assert_int_equal(call_judge(false, cases[i].sent, cases[i].status, cases[i].code), cases[i].read);
        assert_int_equal(call_judge(true, cases[i].sent, cases[i].status, cases[i].code), cases[i].change);
    }
    assert_int_equal(call_judge(true, true, 503, ERR_TOO_FEW_COPIES), CALL_FAILED);
    assert_int_equal(call_judge(true, true, 504, ERR_OUTCOME_UNKNOWN), CALL_UNCERTAIN);
}

static void assert_move_means(const char *line, const char *expected)
{
    static const char *const kinds[] = {"agent", "partition", "number"};
    g_auto(GStrv) words = g_strsplit(line, " ", -1);
    guint count = g_strv_length(words);
    g_autofree char **argv = g_memdup2(words, (count + 1) * sizeof *words);
    static const char *const subjects[] = {"key", "keys", "input", "range", "partition"};
    const struct cli_command *move = cli_commands;
    while (!g_str_equal(move->syntax.name, "move"))
        move++;
    struct arguments args = {0};
    struct destination to;
    struct error result;
    if (arguments_parse(&args, &move->syntax, (int)count, argv, &result) &&
        destination_parse(&args, &to, &result)) {
        const char *last =
            to.key_count ? arguments_word(&args, to.key_count)
                         : arguments_option(&args, to.subject == SUBJECT_RANGE ? OPT_FROM : OPT_PARTITION);
        g_snprintf(result.message, sizeof result.message, "%s %s to %s %s", subjects[to.subject], last,
                   kinds[to.kind], to.name);
    }
    arguments_clear(&args);
    if (!g_str_has_prefix(result.message, expected))
        fail_msg("%s: %s", line, result.message);
}

static void spellings_of_a_move(void **state G_GNUC_UNUSED)
{
    assert_move_means("move t k --agent 7", "key k to agent 7");
    assert_move_means("move t -5 --partition=3", "key -5 to partition 3");
    assert_move_means("move --to a2 t -- --to", "key --to to agent a2");
    assert_move_means("move t -- -- 3", "key -- to number 3");
    assert_move_means("move t a%2Cb+ 3a --encoded", "key a,b+ to agent 3a");
    assert_move_means("move t --partition 3 --to 7", "partition 3 to agent 7");
    assert_move_means("move t k", "give one place");
    assert_move_means("move t k --partition 3 --to a2", "give one place");
    assert_move_means("move t --to a2", "name a key");
    assert_move_means("move t --partition 3 --to a2 --if-match x",
                      "--if-match and --if-unmapped apply to a single key");
    assert_move_means("move t -k a2", "unknown option \"-k\"");
    assert_move_means("move t 5% a2 --encoded", "\"5%\" is not percent-encoded");
    assert_move_means("move t k a2 a3", "give one place for the keys");
    assert_move_means("move t j k --to a2", "keys k to agent a2");
    assert_move_means("move t - a2", "input - to agent a2");
    assert_move_means("move t --to a2 -- -", "key - to agent a2");
    assert_move_means("move t --from m --until p --partition 3", "range m to partition 3");
    assert_move_means("move t --from m --to p --agent a2", "give one place for the range");
    assert_move_means("move t k --from m --to a2", "give either keys or a range");
}

static void rates_take_suffixes(void **state G_GNUC_UNUSED)
{
    static const struct {
        const char *text;
        uint64_t bytes;
    } good[] = {{"0", 0},          {"4096", 4096},         {"500k", 512000},
                {"1.5M", 1572864}, {"2GiB/s", 2147483648}, {"9B", 9}};
    static const char *const bad[] = {"", "M", "-1", "1,5M", "1e3", "5T", "0.5", "2000G", "10Mbit"};
    struct error error;
    uint64_t rate;
    for (size_t i = 0; i < G_N_ELEMENTS(good); i++) {
        assert_true(arguments_bytes(good[i].text, "--rate", &rate, &error));
        assert_int_equal(rate, good[i].bytes);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(bad); i++)
        assert_false(arguments_bytes(bad[i], "--rate", &rate, &error));
}

static void events_end_at_a_blank_line(void **state G_GNUC_UNUSED)
{
    static const char *const lines[] = {
        ": hello\n", "\n",        "id: 4\n", "event: change\r\n", "data:a\n", "data: b\n",
        "\r\n",      "data: c\n", "\n",      "data: cut off\n"};
    struct sse_reader reader = {0};
    AUTO_BUF seen = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(lines); i++)
        if (sse_reader_feed(&reader, slice_text(lines[i])))
            buf_printf(&seen, "%s=%s;", buf_text(&reader.name), buf_text(&reader.data));
    sse_reader_clear(&reader);
    assert_string_equal(buf_text(&seen), "change=a\nb;=c;");
}

static void failures_back_off_and_then_give_up(void **state G_GNUC_UNUSED)
{
    struct restart_case crash = {.status = W_EXITCODE(0, SIGSEGV), .ran_ms = 10, .agent = true};
    unsigned failures = 0;
    int delay_ms;
    assert_int_equal(restart_decide(&crash, &failures, &delay_ms), RESTART_NEVER);
    crash.cluster_ready = true;
    failures = 0;
    for (int expected_ms = 500; expected_ms <= 4000; expected_ms *= 2) {
        assert_int_equal(restart_decide(&crash, &failures, &delay_ms), RESTART_SOON);
        assert_int_equal(delay_ms, expected_ms);
    }
    assert_int_equal(restart_decide(&crash, &failures, &delay_ms), RESTART_NEVER);
    crash.ran_ms = 60000;
    assert_int_equal(restart_decide(&crash, &failures, &delay_ms), RESTART_SOON);
    assert_int_equal(delay_ms, 500);
}

static void a_child_that_the_user_stops_always_returns(void **state G_GNUC_UNUSED)
{
    unsigned failures = 0;
    int delay_ms;
    for (int i = 0; i < 20; i++) {
        struct restart_case stop = {W_EXITCODE(0, i % 3 ? SIGKILL : 0), 10, i % 2, true};
        assert_int_equal(restart_decide(&stop, &failures, &delay_ms),
                         stop.agent ? RESTART_AFTER_FAILOVER : RESTART_SOON);
        assert_int_equal(delay_ms > RESTART_SESSION_MS + RESTART_GRACE_MS, stop.agent);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_are_safe_on_a_terminal),
        cmocka_unit_test(columns_align_by_display_width),
        cmocka_unit_test(a_change_is_resent_only_if_it_surely_failed),
        cmocka_unit_test(spellings_of_a_move),
        cmocka_unit_test(rates_take_suffixes),
        cmocka_unit_test(events_end_at_a_blank_line),
        cmocka_unit_test(failures_back_off_and_then_give_up),
        cmocka_unit_test(a_child_that_the_user_stops_always_returns),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
