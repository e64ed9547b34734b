/* Token files, the origin check, and an agent's claim to its id. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <glib.h>

#include "agent/member/claim.h"
#include "common/auth/auth.h"

static void tokens_give_roles(void **state)
{
    (void)state;
    struct error error;
    const char *actor;
    struct tokens *tokens =
        tokens_parse("# staff\r\n\r\n  Read\t0123456789abcdef # web\r\nadmin 0123456789abcdefg ops", &error);
    assert_non_null(tokens);
    assert_true(
        auth_check(tokens, &(struct credentials){"bearer 0123456789abcdef"}, ROLE_READ, &actor, &error));
    assert_string_equal(actor, "read");
    assert_true(
        auth_check(tokens, &(struct credentials){"Bearer 0123456789abcdefg"}, ROLE_ADMIN, &actor, &error));
    assert_string_equal(actor, "ops");
    assert_false(
        auth_check(tokens, &(struct credentials){"Bearer 0123456789abcdef"}, ROLE_WRITE, &actor, &error));
    assert_int_equal(error.code, ERR_FORBIDDEN);
    static const char *const wrong[] = {NULL, "Bearer ", "Bearer 0123456789abcde",
                                        "Bearer 0123456789abcdefgh", "0123456789abcdef"};
    for (size_t i = 0; i < G_N_ELEMENTS(wrong); i++) {
        assert_false(auth_check(tokens, &(struct credentials){wrong[i]}, ROLE_READ, &actor, &error));
        assert_int_equal(error.code, ERR_UNAUTHORIZED);
    }
    tokens_free(tokens);
}

static void token_file_errors_keep_the_secret(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"\nsecretsecretsecret read", "line 2: expected ROLE"},
        {"read secret", "line 1: a token is 16"},
        {"read secretsecretsecret\nadmin secretsecretsecret", "line 2: this token is also"},
        {"read 0123456789abcdef secret/secret", "line 1: a name"},
        {"# none yet\n", "no token"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct error error;
        assert_null(tokens_parse(cases[i][0], &error));
        assert_non_null(strstr(error.message, cases[i][1]));
        assert_null(strstr(error.message, "secret"));
    }
}

static void only_the_same_origin_needs_no_token(void **state)
{
    (void)state;
    static const struct {
        bool allowed;
        struct credentials from;
    } cases[] = {
        {true, {NULL, "127.0.0.1:7600"}},
        {true, {NULL, "LOCALHOST"}},
        {true, {NULL, "[::1]:7600", "http://[::1]:7600", "same-origin", "cors"}},
        {true, {NULL, "localhost:7600", NULL, "cross-site", "navigate"}},
        {false, {NULL, "example.com:7600", "http://example.com:7600"}},
        {false, {NULL, "127.0.0.1.example.com"}},
        {false, {NULL, "localhost:7600@example.com"}},
        {false, {NULL, "localhost:7600", "http://localhost:3000"}},
        {false, {NULL, "localhost:7600", "null"}},
        {false, {NULL, NULL, "http://localhost"}},
        {false, {NULL, "localhost:7600", NULL, "cross-site", "no-cors"}},
        {false, {NULL, "localhost:7600", "http://example.com", "cross-site", "navigate"}},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct error error;
        const char *actor;
        if (auth_check(NULL, &cases[i].from, ROLE_ADMIN, &actor, &error) != cases[i].allowed)
            fail_msg("case %zu", i);
    }
}

static void an_agent_never_takes_another_process_s_node(void **state)
{
    (void)state;
    struct claim_view view = {.session_timeout_ms = 1000};
    assert_int_equal(claim_decide(&view), CLAIM_CREATE);
    view.exists = true;
    view.held_ms = 2000;
    assert_int_equal(claim_decide(&view), CLAIM_WAIT);
    view.held_ms++;
    assert_int_equal(claim_decide(&view), CLAIM_GIVE_UP);
    assert_int_equal(claim_decide(&(struct claim_view){.exists = true, .holder_answers = true}),
                     CLAIM_GIVE_UP);
    view.same_process = true;
    assert_int_equal(claim_decide(&view), CLAIM_REPLACE);
    view.same_session = true;
    assert_int_equal(claim_decide(&view), CLAIM_UPDATE);
}

static void health_falls_after_three_failures_in_a_row(void **state)
{
    (void)state;
    struct health health = {0};
    const char *checks = "-+--+---+", *expected = "011111101";
    for (size_t i = 0; checks[i]; i++) {
        health = health_after(health, checks[i] == '+');
        assert_int_equal(health.healthy, expected[i] - '0');
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tokens_give_roles),
        cmocka_unit_test(token_file_errors_keep_the_secret),
        cmocka_unit_test(only_the_same_origin_needs_no_token),
        cmocka_unit_test(an_agent_never_takes_another_process_s_node),
        cmocka_unit_test(health_falls_after_three_failures_in_a_row),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
