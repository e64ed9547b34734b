/* Reading every field of a file that has no named key, and that is never held whole. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "directory/records/jsonplain.h"
#include "directory/records/jsontext.h"
#include "directory/records/rowfile.h"
#include "tests/support/files.h"

static void field_show(struct slice name, enum rowfile_kind kind, struct slice text, void *shown)
{
    g_string_append_len(shown, (const char *)name.data, (gssize)name.len);
    g_string_append_c(shown, "=~?*"[kind]);
    if (text.len)
        g_string_append_len(shown, (const char *)text.data, (gssize)text.len);
    g_string_append_c(shown, ' ');
}

static bool record_show(const struct rowfile_record *record, void *shown, struct error *error G_GNUC_UNUSED)
{
    g_string_append_printf(shown, "@%zu ", record->line);
    if (record->key.len)
        g_string_append_len(shown, (const char *)record->key.data, (gssize)record->key.len);
    return true;
}

/* Each field as NAME=TEXT, then @LINE; or the error. */
static char *outcome(struct rowfile file)
{
    GString *shown = g_string_new(NULL);
    struct error error;
    file.field_context = shown;
    if (!rowfile_read(&file, record_show, shown, &error))
        g_string_printf(shown, "refused: %s", error.message);
    return g_string_free(shown, false);
}

static void assert_gives(const char *text, const char *part)
{
    g_autofree char *got = outcome((struct rowfile){slice_text(text), .visit_field = field_show});
    if (!g_str_has_prefix(got, part))
        fail_msg("<%s> gave <%s>, not <%s>", text, got, part);
}

static void header_is_found_without_a_name(void **state G_GNUC_UNUSED)
{
    assert_gives("a,b,c\n1,,\n2,x,y", "a=1 b= c= @2 a=2");
    assert_gives("Report\nMade on,Monday\n\na,b,c\n1,2,3\n4,5,6", "a=1 b=2 c=3 @5");
    assert_gives("Report,,\n# x, y, z\na,b,c\n1,2,3", "a=1 b=2 c=3 @4");
    assert_gives("a;b\r\n1,5;2,5\r\n3,5;4,5\r\n", "a=1,5 b=2,5 @2");
    assert_gives("sep=|\na|b\n'=1|\"x\ny\"", "a==1 b=x\ny @3");
    assert_gives("#\tname\n1\tAda, B", "#=1 name=Ada, B @2");
    assert_gives(",id\n0,x", "id=x @2");
    assert_gives("word\none\ntwo", "word=one @2 word=two @3");
}

static void doubtful_headers_are_refused(void **state G_GNUC_UNUSED)
{
    assert_gives("7,Ada\n8,Bo", "refused: line 1: this looks like a record");
    assert_gives("a,b\nx,y,z\nx,y\nx,y", "refused: line 1: this looks like a record");
    assert_gives("a,b\nx,y\nx,y\nx,y,z", "refused: line 4: 3 cells");
    assert_gives("a,a\n1,2", "refused: line 1: more than one column");
    assert_gives(",,\n,,\n", "refused: the file has no records");
    assert_gives("a,b\xff\n1,2", "refused: line 1: not UTF-8");
}

static void json_fields_have_paths_and_kinds(void **state G_GNUC_UNUSED)
{
    assert_gives("{\"a\":{\"b\":\"\\u00e9\",\"c\":{\"d\":-7}},\"e\":1.50,\"f\":true,\"g\":null,\"h\":[1]}",
                 "a.b=é a.c.d=-7 e~1.50 f~true g?null h*[1] @1");
    assert_gives("{\"data\":{\"items\":[{\"id\":1}]}}\n", "refused: line 1: the file is one object");
    g_autofree char *nested = outcome(
        (struct rowfile){slice_text("{\"a\":{\"b\":1}}{\"a\":{\"b\":2},\"a.b\":3}"), .key_field = "a.b"});
    assert_string_equal(nested, "@1 1@1 3");
}

static void a_stream_reads_as_the_whole_file_does(void **state G_GNUC_UNUSED)
{
    static const char *const shapes[][4] = {{"n,v\r\n", ",\"é\r\n", "\"\r\n", "0,end"},
                                            {"[{\"n\":\r\n", ",\"v\":\"é", "\"} ,\r\n{\"n\":", "0}]"}};
    const char *folder = scratch_make();
    g_autoptr(GRand) rand = g_rand_new_with_seed(1);
    g_autofree char *filler = g_strnfill(1000 * 1000, 'x');
    for (size_t shape = 0; shape < G_N_ELEMENTS(shapes); shape++) {
        g_autoptr(GString) text = g_string_new(shapes[shape][0]);
        for (int row = 0; text->len < 10 * (size_t)INFLOW_AHEAD; row++)
            g_string_append_printf(text, "%d%s%.*s%s", row, shapes[shape][1],
                                   g_rand_int_range(rand, 0, row % 1000 ? 300 : 1000 * 1000), filler,
                                   shapes[shape][2]);
        g_string_append(text, shapes[shape][3]);
        struct error error;
        g_autoptr(Inflow) inflow = inflow_open(scratch_write(folder, "rows", text->str), &error);
        g_autofree char *streamed = outcome((struct rowfile){.inflow = inflow, .visit_field = field_show});
        g_autofree char *whole = outcome((struct rowfile){slice_text(text->str), .visit_field = field_show});
        assert_true(strlen(whole) > text->len / 2);
        assert_true(g_str_equal(streamed, whole));
    }
    scratch_remove(folder);
}

static void the_quick_check_accepts_nothing_that_jansson_refuses(void **state G_GNUC_UNUSED)
{
    const char *seed =
        "{\"a\": [0,-12.50,true,null,{}],\r\n\"é\\n\":{\"b\":\"\\u00e9\\\\\",\"c\":false,\"d\":[ ]}}";
    static const char bytes[] = "{}[]\",:\\ \n\v\0-+.019eEudtn\x7f\xc3\xa9\xed\xff";
    assert_int_equal(jsonplain_length(slice_text(seed)), strlen(seed));
    g_autoptr(GRand) rand = g_rand_new_with_seed(2);
    size_t accepted = 0;
    for (int round = 0; round < 200000; round++) {
        g_autoptr(GString) text = g_string_new(seed);
        for (int edits = g_rand_int_range(rand, 1, 4); edits--;) {
            int at = g_rand_int_range(rand, 0, (int)text->len);
            g_string_erase(text, at, g_rand_boolean(rand));
            if (g_rand_boolean(rand))
                g_string_insert_c(text, at, bytes[g_rand_int_range(rand, 0, sizeof bytes - 1)]);
        }
        g_autofree void *exact = g_memdup2(text->str, text->len);
        size_t len = jsonplain_length(slice_of(exact, text->len));
        g_autoptr(json_t) parsed = len ? jsontext_parse(slice_of(exact, len), NULL) : NULL;
        if (len && (!parsed || jsontext_first(slice_of(exact, text->len)).len != len))
            fail_msg("accepted %s", text->str);
        accepted += len > 0;
    }
    assert_in_range(accepted, 10000, 190000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(header_is_found_without_a_name),
        cmocka_unit_test(doubtful_headers_are_refused),
        cmocka_unit_test(json_fields_have_paths_and_kinds),
        cmocka_unit_test(a_stream_reads_as_the_whole_file_does),
        cmocka_unit_test(the_quick_check_accepts_nothing_that_jansson_refuses),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
