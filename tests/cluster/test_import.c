/* Importing and exporting pins. */
#include "tests/support/scene.h"
#include "tests/support/tables.h"

#define TABLE "{'scheme':'directory','partitions':4}"

static struct scene *table_start(void **state)
{
    struct scene *scene = scene_start(state, 2);
    given_table(scene->api, "t", TABLE);
    return scene;
}

static void test_import_counts_and_keeps_other_pins(void **state)
{
    struct scene *scene = table_start(state);
    struct rest *api = scene->api;
    rest_ok(api, "POST /v1/tables/t/import key,partition\nstays,0\nmoves,0\nother,3\n");
    const char *second = "POST /v1/tables/t/import key,partition\nstays,0\nmoves,1\nnew,2\nnew,2\n";
    REQUIRE_SHAPE(rest_ok(api, "%s", second),
                  "{'table':'t','keys':3,'added':1,'moved':1,'unchanged':1,'state':'done'}");
    int64_t version = int_at(api->json, "version");
    REQUIRE_SHAPE(rest_ok(api, "POST /v1/tables/t/lookup {'keys':['stays','moves','new','other']}"),
                  "{'partitions':[0,1,2,3]}");

    REQUIRE_SHAPE(rest_ok(api, "%s", second), "{'unchanged':3,'operation':null}");
    assert_int_equal(instance_version(scene->directory), version);
}

static void test_files_as_people_save_them(void **state)
{
    struct rest *api = scene_start(state, 1)->api;
    const char *files[] = {
        " \xef\xbb\xbfkey,partition\r\nann,1\r\nb c,2\r\n",
        " KEY;Partition\n ann ; 1\n\n'b c';2",
        " key\tpartition\nann\t1\nb c\t2\n",
        " Tenants, spring\n\nnote,partition,key\n'x, y',1,ann\n,,\nz,2,b c\n",
        "?key_column=Tenant&target_column=Shard Tenant,Shard\nann,1\nb c,2\n",
        " {'key':'ann','partition':1}\n{'key':'b c','partition':2}\n",
        "?format=jsonl {'key':'ann','partition':1}\r\n\r\n{'key':'b c','partition':2}",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        given_table(api, textf("t%zu", i), TABLE);
        REQUIRE_SHAPE(rest_ok(api, "POST /v1/tables/t%zu/import%s", i, files[i]), "{'keys':2}");
        REQUIRE_SHAPE(rest_ok(api, "POST /v1/tables/t%zu/lookup {'keys':['ann','b c']}", i),
                      "{'partitions':[1,2]}");
    }
}

static void test_import_and_export_by_agent(void **state)
{
    struct scene *scene = table_start(state);
    struct rest *api = scene->api;
    instance_await_agent(scene->directory, cluster_agent(scene->cluster, "late", ""), true);
    rest_ok(api, "POST /v1/tables/t/import key,agent\nann,a2\nbob,late\ncat,late\n");
    REQUIRE_SHAPE(rest_ok(api, "GET /v1/tables/t/keys/ann"), "{'owner':{'id':'a2'}}");
    REQUIRE_SHAPE(json_array_get(partitions_of(api, "t"), 4), "{'leader':'late','pins':2}");

    rest_ok(api, "GET /v1/tables/t/export?target=agent");
    assert_true(g_str_has_prefix(buf_text(&api->body), "key,agent"));
    assert_non_null(strstr(buf_text(&api->body), "\nbob,late"));
}

static void test_export_imports_back(void **state)
{
    struct scene *scene = table_start(state);
    struct rest *api = scene->api;
    const char *keys[] = {"=1+1",   "@home",      "-5",           "+x",  "'quoted", "'=1",  " padded ", "a,b",
                          "a;b\tc", "say \"hi\"", "two\r\nlines", "key", "007",     "🦀", "\xff\xfe"};
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        given_pin(api, "t", keys[i], (int)i % 4);
    rest_ok(api, "PUT /v1/tables/t/keys/a%%00b {'partition':1}");
    g_autofree char *bulk = bulk_import("t", 5000, 4);
    rest_ok(api, "%s", bulk);
    const char *digest = pins_digest(api, "t");
    assert_true(g_str_has_prefix(digest, textf("%zu pins", G_N_ELEMENTS(keys) + 1 + 5000)));

    g_autoptr(Rest) source = rest_new(api->url);
    const char *formats[] = {"jsonl", "csv"};
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
        rest_ok(source, "GET /v1/tables/t/export?format=%s", formats[i]);
        assert_int_equal(g_ascii_strtoll(rest_header(source, "Partdir-Version"), NULL, 10),
                         instance_version(scene->directory));
        given_table(api, formats[i], TABLE);
        assert_int_equal(
            rest_send(api, "POST", textf("/v1/tables/%s/import", formats[i]), buf_slice(&source->body)), 200);
        assert_string_equal(pins_digest(api, formats[i]), digest);
    }
    /* A spreadsheet would take such a cell for a formula, quoted or not. */
    assert_false(
        g_regex_match_simple("^\"?[=@+]", buf_text(&source->body), G_REGEX_MULTILINE | G_REGEX_RAW, 0));
}

static void test_a_bad_file_changes_nothing(void **state)
{
    struct scene *scene = table_start(state);
    struct rest *api = scene->api;
    int64_t version = instance_version(scene->directory);
    const char *cases[][2] = {
        {"key,partition\nann,1\nbob,9\n", "line 3"},
        {"key,partition\nann,1\nbob,one\n", "line 3"},
        {"key,partition\nann,1\n,1\n", "line 3"},
        {"key,partition\nann,1\nb\xe9,1\n", "line 3"},
        {"key,partition\nann,1\n'bob,1\n", "line 3"},
        {"key,agent\nann,a1\nbob,nobody\n", "nobody"},
        {"{'key':'ann','partition':1}\n{'key':'bob'\n", "line 2"},
        {"name,shard\nann,1\n", "key"},
        {"key,partition\n", "no rows"},
        {"", "no rows"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        rest_refused(api, 400, "bad_file", cases[i][1], "POST /v1/tables/t/import %s", cases[i][0]);

    /* Large enough that it would be staged in ZooKeeper, with the fault on its last line. */
    g_autofree char *bulk = bulk_import("t", 100000, 4);
    rest_refused(api, 400, "bad_file", "100002", "%s%s,0\n", bulk, bulk_key(777));
    assert_non_null(strstr(text_at(api->json, "error.message"), " 779"));

    REQUIRE_SHAPE(rest_ok(api, "GET /v1/tables/t"), "{'pins':0}");
    assert_int_equal(instance_version(scene->directory), version);
}

int main(int argc G_GNUC_UNUSED, char **argv)
{
    const struct CMUnitTest tests[] = {
        SCENE_TEST(test_import_counts_and_keeps_other_pins), SCENE_TEST(test_files_as_people_save_them),
        SCENE_TEST(test_import_and_export_by_agent),         SCENE_TEST(test_export_imports_back),
        SCENE_TEST(test_a_bad_file_changes_nothing),
    };
    return scenes_run(tests, G_N_ELEMENTS(tests), 1, argv);
}
