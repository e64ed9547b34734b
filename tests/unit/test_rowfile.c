/* Reading records to load from files as people save them. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "directory/cli/load/census.h"

#define BOM "\xef\xbb\xbf"

struct reading {
    struct census *census;
    GString *shown;
};

static bool show(const struct rowfile_record *record, void *context, struct error *error)
{
    struct reading *reading = context;
    g_string_append_printf(reading->shown, "%zu<%.*s|%.*s>%.*s", record->line, (int)record->key.len,
                           record->key.data, (int)record->row.len,
                           record->row.len ? (const char *)record->row.data : "", (int)record->value.len,
                           record->value.data);
    return census_add(record, reading->census, error);
}

/* Gives each record as LINE<KEY|ROW>VALUE, or the error. The key's field is "id". JSON is written with ' for
 * ". */
static char *outcome(const char *text, const char *row_field, enum key_type type)
{
    g_autofree char *typed = g_strdelimit(g_strdup(text), "'", '"');
    /* Without a terminator, the sanitizer sees a read past the end. */
    g_autofree void *exact = g_memdup2(typed, strlen(typed));
    struct rowfile file = {slice_of(exact, strlen(typed)), ROWFILE_DETECT, "id", row_field};
    g_autoptr(Census) census = census_new(type);
    struct reading reading = {census, g_string_new(NULL)};
    struct error error;
    if (!rowfile_read(&file, show, &reading, &error))
        g_string_printf(reading.shown, "refused: %s", error.message);
    return g_strdelimit(g_string_free(reading.shown, false), "\"", '\'');
}

static void assert_reads(const char *text, const char *row_field, const char *expected)
{
    g_autofree char *got = outcome(text, row_field, KEY_STRING);
    assert_string_equal(got, expected);
}

static void assert_refused(const char *text, const char *row_field, const char *cause)
{
    g_autofree char *got = outcome(text, row_field, KEY_STRING);
    if (!g_str_has_prefix(got, "refused: ") || !strstr(got, cause))
        fail_msg("%.200s gave <%.300s>, not an error with <%s>", text, got, cause);
}

static void json_values_keep_their_text(void **state G_GNUC_UNUSED)
{
    assert_reads(
        BOM "{'id':'a', 'n':1.10,'e':1E3}\r\n\r\n {'id':123456789012345678901234567890}\r{'ID':'\\u00e9\\''}",
        NULL,
        "1<a|>{'id':'a', "
        "'n':1.10,'e':1E3}3<123456789012345678901234567890|>{'id':123456789012345678901234567890}"
        "4<é'|>{'ID':'\\u00e9\\''}");
    assert_reads("[\n {'x':{'id':'}]\\\\'},\n  'id' : -7 },\n{'Id':0,'id':'b'}]\n[]", NULL,
                 "2<-7|>{'x':{'id':'}]\\\\'},\n  'id' : -7 }4<b|>{'Id':0,'id':'b'}");
    assert_reads("{'id':'s','at':1.50}\n" BOM "{'at':'x','\\u0069d':'s'}", "at",
                 "1<s|1.50>{'id':'s','at':1.50}2<s|x>{'at':'x','\\u0069d':'s'}");
}

static void bad_json_is_named_by_its_line(void **state G_GNUC_UNUSED)
{
    assert_refused("{'id':1}\n{'name':'x'}", NULL, "line 2: there is no field 'id' (found 'name')");
    assert_refused("{'id':1}", "at", "line 1: there is no field 'at'");
    assert_refused("{'id':''}", NULL, "line 1: the key, 'id', is empty");
    assert_refused("{'id':null}", NULL, "is 'null'; it must be a string or a whole number");
    assert_refused("{'id':1.0}", NULL, "a whole number");
    assert_refused("{'id':1,'at':[]}", "at", "a string or a number");
    assert_refused("{'id':1,'id':2}", NULL, "more than one field");
    assert_refused("{'id':1}\n{'id':2\n{'id':3}", NULL, "line 2: the record breaks on line 3");
    assert_refused("{'id':'caf\xe9'}", NULL, "not UTF-8");
    assert_refused("[{'id':1},\n{'id':2}", NULL, "line 2: expected a comma or ], but found the end");
    assert_refused("[{'id':1},\n]", NULL, "line 2: expected a JSON object");
    assert_refused("{'id':1}\n7", NULL, "line 2: expected a JSON object");
    assert_refused("{'items':[{'id':1}]}", NULL, "jq .FIELD");
    assert_refused("[]", NULL, "no records");
    assert_refused("", NULL, "no records");
}

static void every_cut_of_an_array_is_refused(void **state G_GNUC_UNUSED)
{
    const char *whole = "[{'id':'a\\'\\\\','x':[1,{'y':'é'}]},{'id':2}]";
    for (size_t len = 1; len < strlen(whole); len++) {
        g_autofree char *cut = g_strndup(whole, len);
        assert_refused(cut, NULL, "line 1");
    }
}

static void values_stop_at_one_mebibyte(void **state G_GNUC_UNUSED)
{
    g_autofree char *filler = g_strnfill(PARTDIR_VALUE_MAX - strlen("{'id':1,'v':''}"), 'x');
    g_autofree char *fits = g_strdup_printf("{'id':1,'v':'%s'}\n", filler),
                    *got = outcome(fits, NULL, KEY_STRING);
    assert_int_equal(strlen(got), strlen("1<1|>") + PARTDIR_VALUE_MAX);
    g_autofree char *over = g_strdup_printf("\n{'id':1,'v':'%sx'}", filler);
    assert_refused(over, NULL, "line 2: the value is larger than 1 MiB");
    g_autofree char *far_over = g_strdup_printf("{'id':1,'v':'%s%s'}", filler, filler);
    assert_refused(far_over, NULL, "larger than 1 MiB");
    g_autofree char *csv = g_strdup_printf("id,v\n1,%s", filler);
    assert_refused(csv, NULL, "line 2: the value is 1048578 bytes");
}

static void csv_rows_become_objects_of_strings(void **state G_GNUC_UNUSED)
{
    assert_reads(
        BOM "Staff\r\n\r\nName;ID;Note\r\n'Lovelace; A';007;'a\nb'\r\n;;\r\nName;ID;Note\r\n Bo ;8", NULL,
        "4<007|>{'Name':'Lovelace; A','ID':'007','Note':'a\\nb'}8<8|>{'Name':'Bo','ID':'8','Note':''}");
    assert_reads(",id,,at\n0,s,,1\n", "at", "2<s|1>{'':'0','id':'s','at':'1'}");
    assert_reads("id\nid\n'Total'", NULL, "2<id|>{'id':'id'}3<Total|>{'id':'Total'}");
}

static void csv_that_would_lose_cells_is_refused(void **state G_GNUC_UNUSED)
{
    assert_refused("name,age\nAda,36", NULL, "line 1: there is no column 'id' (found 'name', 'age')");
    assert_refused("id,a,a\n1,2,3", NULL, "more than one column is named 'a'");
    assert_refused("id,,,z\n1,2,3,4", NULL, "line 2: column 3 has a cell but no name");
    assert_refused("id,a\n1,2,3", NULL, "line 2: 3 cells");
    assert_refused("id,a\n1,\nEnd of report", NULL, "line 3: 'End of report' is one cell");
    assert_refused("// export\n{'id':1}", NULL, "was read as CSV");
    assert_refused("id,a\n,2", NULL, "line 2: the key");
    assert_refused("id,a\n1,", "a", "line 2: the row");
    assert_refused("1,x\nid,a\nz,y", NULL, "line 1: this looks like a record");
    assert_refused("id,a\n1,x\na,id\ny,2", NULL, "line 3: a header with its columns in another order");
    assert_refused("id,n\na,1\nTotal,1\n", NULL, "line 3: this looks like a total");
}

static void records_may_not_overwrite_each_other(void **state G_GNUC_UNUSED)
{
    assert_refused("id,n\na,1\nb,1\na,2", NULL, "line 4: this would overwrite the record on line 2");
    assert_refused("id,n,m\na,1,1\na,1,2", "n", "key 'a' and row '1'");
    assert_reads("id,n\nab,c\na,bc\nab,c", "n",
                 "2<ab|c>{'id':'ab','n':'c'}3<a|bc>{'id':'a','n':'bc'}4<ab|c>{'id':'ab','n':'c'}");
    g_autofree char *same_int = outcome("id\n7\n007", NULL, KEY_INT),
                    *no_int = outcome("id\n7\nx", NULL, KEY_INT);
    assert_non_null(strstr(same_int, "line 3: this would overwrite the record on line 2"));
    assert_non_null(strstr(no_int, "line 3: key 'x' is not an int"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(json_values_keep_their_text),
        cmocka_unit_test(bad_json_is_named_by_its_line),
        cmocka_unit_test(every_cut_of_an_array_is_refused),
        cmocka_unit_test(values_stop_at_one_mebibyte),
        cmocka_unit_test(csv_rows_become_objects_of_strings),
        cmocka_unit_test(csv_that_would_lose_cells_is_refused),
        cmocka_unit_test(records_may_not_overwrite_each_other),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
