/* Reading pins from files as people save them. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <glib.h>

#include "directory/records/pinfile.h"

#define BOM "\xef\xbb\xbf"
#define BYTES(literal) slice_of(literal, sizeof(literal) - 1)
#define OPTIONS(...) (&(struct pinfile_options){__VA_ARGS__})

/* Pins are shown as LINE[KEY]KIND[TARGET], where KIND is p, a or ? for either. */
#define assert_pins(file, pins, ...) assert_string_equal(outcome(BYTES(file), OPTIONS(__VA_ARGS__)), pins)
#define assert_refused(file, part, ...) refused(BYTES(file), OPTIONS(__VA_ARGS__), part)

static bool show(const struct pinfile_row *row, void *out, struct error *error)
{
    if (slice_equal(row->key, slice_text("poison")))
        return error_set(error, ERR_CONFLICT, "not this one");
    buf_printf(out, "%zu[%.*s]%c[%.*s]", row->line, (int)row->key.len, row->key.data, "pa?"[row->kind],
               (int)row -> target.len, row->target.data);
    return true;
}

static const char *outcome(struct slice file, const struct pinfile_options *options)
{
    static char text[1024];
    /* An exact copy lets the sanitizer see a read past the end. */
    g_autofree void *copy = g_memdup2(file.data, file.len);
    AUTO_BUF pins = {0};
    struct error error;
    if (pinfile_read(slice_of(copy, file.len), options, show, &pins, &error))
        g_strlcpy(text, buf_text(&pins), sizeof text);
    else
        g_snprintf(text, sizeof text, "%s: %s", error_name(error.code), error.message);
    return text;
}

static void refused(struct slice file, const struct pinfile_options *options, const char *part)
{
    const char *text = outcome(file, options);
    if (!g_str_has_prefix(text, "bad_file: ") || !strstr(text, part))
        fail_msg("%s gave <%s>, not an error with <%s>", quote(file).text, text, part);
}

static void line_ends_and_separators(void **state)
{
    (void)state;
    const char *pins = "2[a]p[1]3[b]p[2]";
    assert_pins("key,partition\na,1\nb,2\n", pins);
    assert_pins(BOM "key,partition\r\na,1\r\nb,2\r\n", pins);
    assert_pins("key,partition\ra,1\rb,2\r", pins);
    assert_pins("key,partition\na,1\r\nb,2", pins);
    assert_pins(BOM "\"key\",\"partition\"\n\"a\",\"1\"\n\"b\",\"2\"", pins);
    assert_pins("key;agent\na,b;a1\n", "2[a,b]a[a1]");
    assert_pins("key\tnote\tagent\n a;b,c \t\t\"a1\"\n", "2[a;b,c]a[a1]");
    assert_pins(BOM "sep=;\r\nkey;partition\r\na;1\r\n", "3[a]p[1]");
    assert_pins("sep=|\nkey|partition\na,b|1\n", "3[a,b]p[1]");
}

static void quotes_and_padding(void **state)
{
    (void)state;
    assert_pins("key,partition\n  a b\t, 1 \n \" c \" ,2\n", "2[a b]p[1]3[ c ]p[2]");
    assert_pins("key,partition\n\"a\r\n\nb\",1\n\"say \"\"hi\"\"\",2\n", "2[a\r\n\nb]p[1]5[say \"hi\"]p[2]");
    assert_pins("key,partition\n007,1\n#a,2\n", "2[007]p[1]3[#a]p[2]");
}

static void escaped_keys(void **state)
{
    (void)state;
    assert_pins("key,partition\n'=SUM(1%2c2),1\n'%61%FF,2\n", "2[=SUM(1,2)]p[1]3[a\xff]p[2]");
    assert_pins("key,partition\n\"'=a%2C\",1\n'tis%20,2\n',3\n=1,4",
                "2['=a%2C]p[1]3['tis%20]p[2]4[']p[3]5[=1]p[4]");
    assert_pins("note,partition,key\n \"\"\"x\"\",\n\" , 1 , \"'@a\"\n\"\",2, '@a", "2['@a]p[1]4[@a]p[2]");
    assert_refused("key,partition\n'-5%,1\n", "line 2: in the escaped key \"'-5%\"");
    assert_refused("partition,key\n1,'%6", "line 2: in the escaped key");
}

static void titles_and_blank_rows(void **state)
{
    (void)state;
    assert_pins("Pins; the \"new\" ones, all\n# by ops,3\n\n,,\nkey,partition\n\n , \na,1\n,,,,\n",
                "8[a]p[1]");
    assert_pins("\"Unclosed title\nkey;partition\na;1\n", "3[a]p[1]");
    assert_pins("[draft]\nkey,partition\na,1\n", "3[a]p[1]");
    assert_pins("Exported,2024-05-01\nkey,agent\na,a1\n", "3[a]a[a1]");
    assert_pins("# rows,1\nkey,partition\na,1\n", "3[a]p[1]");
    assert_refused("a,1\nb,2\nkey,partition\nz,3\n", "line 2: this looks like a pin");
    assert_refused("a,db-1\nkey,agent\nz,db-2\n", "line 1: this looks like a pin");
}

static void total_row(void **state)
{
    (void)state;
    assert_refused("key,partition\na,1\nb,2\nTotal,3\n", "line 4: this is the total");
    assert_pins("key,partition\na,1\nb,2\n\"Total\",3\ntotal,1\n",
                "2[a]p[1]3[b]p[2]4[Total]p[3]5[total]p[1]");
}

static void columns(void **state)
{
    (void)state;
    assert_pins(",\"two\nlines\", PARTITION ,\" Key \",note\n0,x,1,a\n", "3[a]p[1]");
    assert_pins("Tenant,Shard,key\na,1,x\n", "2[a]?[1]", .key_column = "tenant", .target_column = "SHARD");
    assert_pins("SCHLÜSSEL;agent\na;a1\n", "2[a]a[a1]", .key_column = "Schlüssel");
    assert_pins("key,partition,agent\na,1,a1\n", "2[a]a[a1]", .target_column = "Agent");
    assert_pins("agent,partition\na,1\n", "2[a]p[1]", .key_column = "agent");
}

static void repeated_header(void **state)
{
    (void)state;
    assert_pins("key,agent\na,a1\n" BOM "\"Key\",\"Agent\"\nb,a2\nkey, agent\n", "2[a]a[a1]4[b]a[a2]");
    assert_pins("key,agent\nkey,a1\n\"key\",agent\n", "2[key]a[a1]3[key]a[agent]");
}

static void missing_header(void **state)
{
    (void)state;
    assert_pins("Tenants, as of Monday, May 3\ntenant;shard\na;1\n",
                "bad_file: line 2: the header has no \"key\" column and no \"partition\" or \"agent\" column "
                "(found \"tenant\", \"shard\"); name others with --key-column and --target-column "
                "(key_column and target_column over HTTP)");
    assert_refused("a,1\nb,2\n", "(found \"a\", \"1\")");
    assert_refused("key\na\n", "has no \"partition\" or \"agent\" column (found \"key\")");
    assert_refused("key,partition\na,1\n", "has no \"shard\" column", .target_column = "shard");
    assert_refused("key,partition\na,1\n", "has no \"k\\xff\" column", .key_column = "k\xff");
    assert_refused("\"unclosed\n", "(found none)");
}

static void ambiguity(void **state)
{
    (void)state;
    assert_refused("title\nkey,KEY,partition\na,b,1\n", "line 2: more than one column is named \"key\"");
    assert_refused("key,agent,agent\na,b,c\n", "line 1: more than one column is named \"agent\"");
    assert_refused("key,partition,agent\na,1,a1\n", "line 1: there are both");
    assert_refused("key,partition\na,1\n", "both the key and the target", .target_column = "Key");
    assert_refused("key,partition\na,1\nAcme, Inc,2\n", "line 3: 3 cells, but the header has 2");
    assert_refused("key,partition,\na,5,2\n", "line 2: 3 cells, but the header has 2");
    assert_refused("key,partition\n\"a,1\nb,2\n", "line 2: a quote is not closed");
    assert_refused("key,partition\n\"a,1\n\"b\",2\n",
                   "line 2: a quote is not closed before the one on line 3");
    assert_refused("key,partition\n5\" disk,1\n", "line 2: a stray quote");
    assert_refused("key,partition\n\"\",1\n", "line 2: the key is empty");
    assert_refused("key,partition\na,1\nb\n", "line 3: column \"partition\" is empty for key \"b\"");
}

static void no_rows(void **state)
{
    (void)state;
    assert_refused("", "no rows");
    assert_refused(BOM " \r\n", "no rows", .format = PINFILE_JSONL);
    assert_refused("key,partition\n,\nkey,partition\n", "no rows");
}

static void other_kinds_of_file(void **state)
{
    (void)state;
    assert_refused("PK\x03\x04\x14\0", "save the sheet as CSV");
    assert_refused("\xd0\xcf\x11\xe0\xa1", ".xls workbook");
    assert_refused("\x1f\x8b\x08\0", "gunzip");
    assert_refused("\xff\xfek\0", "is UTF-16");
    assert_refused("\xfe\xff\0k", "is UTF-16");
    assert_refused("k\0e\0y\0", "line 1: not UTF-8 text (a NUL byte, as in UTF-16)");
    assert_refused("key,partition\na,1\nZ\xfcrich,2\n", "line 3: not UTF-8");
    assert_refused("key,partition\n\"a\n\xed\xa0\x80\",2\n", "line 3: not UTF-8");
    assert_refused("{\"key\":\"a\",\"agent\":\"b\"}\n{\"key\":\"\xc3", "line 2: not UTF-8");
    assert_refused("[{\"key\":\"a\",\"partition\":1}]", "jq -c '.[]'");
    assert_refused("\n[\n  {\n", "jq -c '.[]'");
    assert_refused("{\n  \"key\": \"a\",\n  \"partition\": 1\n}\n", "line 1: the JSON does not end");
}

static void json_lines(void **state)
{
    (void)state;
    assert_pins(BOM "{\"key\":\" a\",\"partition\":3,\"x\":[]}\r\n\r\n" BOM
                    " {\"Agent\":\"a1\",\"KEY\":\"'=b\"}",
                "1[ a]p[3]3['=b]a[a1]");
    assert_pins("{\"key\":-9223372036854775808,\"partition\":\"0\",\"agent\":null}",
                "1[-9223372036854775808]p[0]");
    assert_pins("{\"key\":9007199254740993,\"partition\":0}", "1[9007199254740993]p[0]");
    assert_pins("{\"key\":{\"base64\":\"/w==\"},\"partition\":1}", "1[\xff]p[1]");
    assert_pins("{\"id\":7,\"db\":2}", "1[7]?[2]", .key_column = "id", .target_column = "db");
}

static void bad_json_lines(void **state)
{
    (void)state;
    assert_refused("{\"key\":\"a\",\"partition\":1}\n{key:1}", "line 2: malformed JSON");
    assert_refused("{\"key\":\"a\",\"partition\":1}\n7", "line 2: expected an object");
    assert_refused("{\"key\":\"a\",\"key\":\"b\",\"partition\":1}", "duplicate");
    assert_refused("{\"key\":\"a\",\"Key\":\"b\",\"partition\":1}", "more than one field");
    assert_refused("{\"key\":\"a\",\"agent\":\"b\",\"partition\":1}", "line 1: there are both");
    assert_refused("{\"id\":1,\"partition\":1}", "line 1: no \"key\" field (found \"id\", \"partition\")");
    assert_refused("{\"key\":1e3,\"partition\":1}", "the key must be a string, or a whole number");
    assert_refused("{\"key\":9223372036854775808,\"partition\":1}", "write it as a string");
    assert_refused("{\"key\":\"a\",\"partition\":true}", "the partition or agent must be");
    assert_refused("{\"key\":\"a\",\"agent\":\"\"}", "the partition or agent is empty");
    assert_refused("{\"key\":{\"base64\":\"\"},\"partition\":1}", "the key is empty");
    assert_refused("{\"key\":{\"base64\":\"/w\"},\"partition\":1}", "padded base64");
}

static void given_format_wins(void **state)
{
    (void)state;
    assert_pins("{title}\nkey,partition\na,1\n", "3[a]p[1]", .format = PINFILE_CSV);
    assert_refused("key,partition\na,1\n", "line 1: malformed JSON", .format = PINFILE_JSONL);
}

static void failed_visit_keeps_its_code(void **state)
{
    (void)state;
    assert_pins("key,partition\na,1\npoison,2\n\"", "conflict: line 3: not this one");
    assert_pins("\n{\"key\":\"poison\",\"partition\":1}", "conflict: line 2: not this one");
}

static void refused_long(const char *head, const char *piece, size_t times, const char *tail,
                         const char *part)
{
    AUTO_BUF file = {0};
    buf_add_text(&file, head);
    for (size_t i = 0; i < times; i++)
        buf_add_text(&file, piece);
    buf_add_text(&file, tail);
    refused(buf_slice(&file), OPTIONS(PINFILE_DETECT), part);
}

static void bounds(void **state)
{
    (void)state;
    refused_long("key,partition\n", "x", 1 << 20, ",1\n", "line 2: longer than 1 MiB");
    refused_long("{\"key\":\"", "x", 1 << 20, "\"}", "line 1: longer than 1 MiB");
    refused_long("key,partition\n\"", "a,1\n", 1 << 18, "\",1", "line 2: a quote is not closed within 1 MiB");
    refused_long("key,partition\na,1", ",", 20000, "\n", "line 2: more than 16384 cells");
    refused_long("", "a title\n", 10000, "key,partition\na,1\n", "line 1: the header has no");
    refused_long("", "a column,", 1000, "\n", "...); name others with --key-column");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(line_ends_and_separators),
        cmocka_unit_test(quotes_and_padding),
        cmocka_unit_test(escaped_keys),
        cmocka_unit_test(titles_and_blank_rows),
        cmocka_unit_test(total_row),
        cmocka_unit_test(columns),
        cmocka_unit_test(repeated_header),
        cmocka_unit_test(missing_header),
        cmocka_unit_test(ambiguity),
        cmocka_unit_test(no_rows),
        cmocka_unit_test(other_kinds_of_file),
        cmocka_unit_test(json_lines),
        cmocka_unit_test(bad_json_lines),
        cmocka_unit_test(given_format_wins),
        cmocka_unit_test(failed_visit_keeps_its_code),
        cmocka_unit_test(bounds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
