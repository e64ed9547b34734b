/* Exports: their exact spelling, and that any key reads back and is no formula. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <glib.h>

#include "directory/records/pinfile.h"

enum { SEEDS = 20, KEYS = 1000 };

static void assert_row(enum pinfile_format format, enum key_type type, const char *key, const char *expected)
{
    AUTO_BUF out = {0};
    pinfile_write_row(&out, format, type, slice_text(key), PINFILE_PARTITION, slice_text("3"));
    assert_string_equal(buf_text(&out), expected);
}

static void csv_spellings(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"Zürich a-b 5%", "Zürich a-b 5%,3\n"},
        {"=1+1", "'=1+1,3\n"},
        {"+x", "'+x,3\n"},
        {"-5", "'-5,3\n"},
        {"@home", "'@home,3\n"},
        {"=SUM(1,2)", "'=SUM(1%2C2),3\n"},
        {"=\"é\" 5% ", "'=%22é%22 5%25%20,3\n"},
        {"a\xff", "'%61%FF,3\n"},
        {"é\n", "'%C3%A9%0A,3\n"},
        {"\tx", "'%09x,3\n"},
        {"\rx", "'%0Dx,3\n"},
        {" =1", "'%20=1,3\n"},
        {"a;=1", "'%61%3B=1,3\n"},
        {"'=1", "\"'=1\",3\n"},
        {"a,b;c\td", "\"a,b;c\td\",3\n"},
        {"5\" disk", "\"5\"\" disk\",3\n"},
        {"a ", "\"a \",3\n"},
        {"Key", "\"Key\",3\n"},
        {"Total", "\"Total\",3\n"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_row(PINFILE_CSV, KEY_STRING, cases[i][0], cases[i][1]);
    assert_row(PINFILE_CSV, KEY_INT, "-5", "-5,3\n");
}

static void json_spellings(void **state)
{
    (void)state;
    assert_row(PINFILE_JSONL, KEY_STRING, "=\"a\"\n", "{\"key\":\"=\\\"a\\\"\\n\",\"partition\":3}\n");
    assert_row(PINFILE_JSONL, KEY_STRING, "\xff", "{\"key\":{\"base64\":\"/w==\"},\"partition\":3}\n");
    assert_row(PINFILE_JSONL, KEY_INT, "-5", "{\"key\":\"-5\",\"partition\":3}\n");
}

/* Uniform bytes would nearly always be escaped, so most keys are built from the pieces that matter. */
static void random_key(GRand *random, struct buf *key)
{
    static const char *const pieces[] = {"'",  "\"", "=",  "+", "-",   "@",   "%",     "%41",
                                         ",",  ";",  "\t", " ", "\r",  "\n",  "#",     "{",
                                         "\\", "a",  "é",  "😀", "key", "KEY", "sep=;", "\xef\xbb\xbf"};
    int shape = g_rand_int_range(random, 0, 8);
    int count = g_rand_int_range(random, 1, shape < 2 ? PARTDIR_KEY_MAX + 1 : 6);
    key->len = 0;
    for (int i = 0; i < count; i++)
        if (shape == 0 || shape == 2)
            buf_add_byte(key, g_rand_int_range(random, 0, 256));
        else
            buf_add_text(key, pieces[g_rand_int_range(random, 0, G_N_ELEMENTS(pieces))]);
    key->len = MIN(key->len, PARTDIR_KEY_MAX);
}

struct replay {
    GRand *random;
    struct buf key;
    enum pinfile_target kind;
    struct slice target;
    size_t rows;
};

static bool compare(const struct pinfile_row *row, void *context, struct error *error)
{
    struct replay *replay = context;
    random_key(replay->random, &replay->key);
    replay->rows++;
    if (slice_equal(row->key, buf_slice(&replay->key)) && slice_equal(row->target, replay->target) &&
        row->kind == replay->kind)
        return true;
    return error_set(error, ERR_INTERNAL, "%s came back as %s", quote(buf_slice(&replay->key)).text,
                     quote(row->key).text);
}

static void round_trip(guint32 seed, enum pinfile_format format, enum pinfile_target kind)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    /* An agent named "agent" makes a row as like the header as it can be. */
    struct replay replay = {random, .kind = kind,
                            .target = slice_text(kind == PINFILE_AGENT ? "agent" : "7")};
    AUTO_BUF file = {0};
    pinfile_write_header(&file, format, kind);
    for (int i = 0; i < KEYS; i++) {
        random_key(random, &replay.key);
        pinfile_write_row(&file, format, KEY_STRING, buf_slice(&replay.key), kind, replay.target);
    }
    if (!g_utf8_validate_len((const char *)file.data, file.len, NULL))
        fail_msg("seed %u: the export is not UTF-8", seed);
    if (format == PINFILE_CSV && g_regex_match_simple("[\\r\\n,;\\t][ \"]*[-=+@]", buf_text(&file), 0, 0))
        fail_msg("seed %u: a spreadsheet could find a formula", seed);

    g_rand_set_seed(random, seed);
    struct error error;
    if (!pinfile_read(buf_slice(&file), &(struct pinfile_options){0}, compare, &replay, &error))
        fail_msg("seed %u: %s", seed, error.message);
    assert_int_equal(replay.rows, KEYS);
    buf_free(&replay.key);
}

static void any_key_reads_back(void **state)
{
    (void)state;
    for (guint32 seed = 1; seed <= SEEDS; seed++) {
        round_trip(seed, PINFILE_CSV, seed % 2 ? PINFILE_PARTITION : PINFILE_AGENT);
        round_trip(seed, PINFILE_JSONL, seed % 2 ? PINFILE_PARTITION : PINFILE_AGENT);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(csv_spellings),
        cmocka_unit_test(json_spellings),
        cmocka_unit_test(any_key_reads_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
