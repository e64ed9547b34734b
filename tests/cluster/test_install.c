/* libpartdir as an application's build finds it. Run from the top of the source tree. */
#include "partdir.h"
#include "tests/support/program.h"
#include "tests/support/tables.h"

/* It defines a name that the library also uses inside. */
static const char program[] =
    "#include <partdir.h>\n"
    "#include <stdio.h>\n"
    "int buf_free(void) { return 0; }\n"
    "int main(int argc, char **argv) {\n"
    "    struct partdir_router *router;\n"
    "    struct partdir_table *table;\n"
    "    struct partdir_route route;\n"
    "    if (argc != 2 || partdir_open(argv[1], NULL, &router) ||\n"
    "        partdir_table(router, \"t\", &table) || partdir_route(table, \"k\", 1, &route))\n"
    "        return 1;\n"
    "    printf(\"%s %u %s\", partdir_version(), route.partition, route.owner->id);\n"
    "    partdir_close(router);\n"
    "    return buf_free();\n"
    "}\n";

#if defined(__SANITIZE_ADDRESS__)
#define COMPILER "cc -fsanitize=address,undefined"
#elif defined(__SANITIZE_THREAD__)
#define COMPILER "cc -fsanitize=thread"
#else
#define COMPILER "cc"
#endif

static void test_exports_are_those_of_the_header(void **state)
{
    struct scene *scene = scene_empty(state);
    g_autofree char *source = g_get_current_dir();
    const char *library = build_path("lib/libpartdir");
    const char *declared = program_run(
        scene, 0, "grep ^PARTDIR_API '%s/router/include/partdir.h' | grep -oP 'partdir_\\w+(?=\\()' | sort",
        source);
    REQUIRE_TEXT(declared, "partdir_route\n");
    assert_string_equal(program_run(scene, 0, "nm -j --defined-only -D '%s.so' | sort", library), declared);
    assert_string_equal(program_run(scene, 0, "nm -j --defined-only -g '%s.a' | sort", library), declared);

    const char *needed = program_run(scene, 0, "readelf -d '%s.so' | grep NEEDED", library);
    assert_false(g_regex_match_simple("zookeeper|glib|microhttpd", needed, 0, 0));
}

static void test_a_program_builds_against_the_installed_library(void **state)
{
    struct scene *scene = scene_start(state, 1);
    given_table(scene->api, "t", "{'scheme':'list','lists':[['j'],['k']]}");
    g_autofree char *source = g_get_current_dir();
    /* -o all installs what has been built, without building again. */
    program_run(
        scene, 0,
        "MAKEFLAGS= make -C '%s' -o all install BUILD='%s' PREFIX=\"$PWD\" LIBDIR=\"$PWD/lib\" DESTDIR=",
        source, build_path(""));
    scratch_write(scene->cluster->folder, "program.c", program);

    /* How to link, and how to run. */
    const char *ways[][2] = {
        {"$(pkg-config --libs partdir)", "LD_LIBRARY_PATH=lib"},
        {"lib/libpartdir.a -pthread $(pkg-config --libs $(pkg-config --print-requires-private partdir))", ""},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(ways); i++) {
        program_run(scene, 0,
                    "export PKG_CONFIG_PATH=lib/pkgconfig; " COMPILER
                    " -std=c11 -Wall -Wextra -pedantic -Werror program.c $(pkg-config --cflags partdir) %s",
                    ways[i][0]);
        assert_string_equal(program_run(scene, 0, "%s ./a.out %s", ways[i][1], scene->directory->url),
                            PARTDIR_VERSION " 1 a1");
    }
}

int main(int argc G_GNUC_UNUSED, char **argv)
{
    const struct CMUnitTest tests[] = {
        SCENE_TEST(test_exports_are_those_of_the_header),
        SCENE_TEST(test_a_program_builds_against_the_installed_library),
    };
    return scenes_run(tests, G_N_ELEMENTS(tests), 1, argv);
}
