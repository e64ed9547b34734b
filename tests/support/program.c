#include "tests/support/program.h"

#include <sys/wait.h>

static void program_free(void *program)
{
    process_stop(&((struct program *)program)->process, PATIENCE_MS);
    g_free(program);
}

struct program *program_start(struct scene *scene, const char *format, ...)
{
    static unsigned serial;
    FORMATTED(line, format);
    const char *folder = scene->cluster->folder;
    struct program *program = scene_defer(scene, program_free, g_new0(struct program, 1));
    program->out_path = scratch_write(folder, textf("%u.out", ++serial), "");
    program->err_path = textf("%s/%u.err", folder, serial);
    const char *argv[] = {"env", "-C", folder, "--unset=PARTDIR_TOKEN",
                          textf("PATH=%s:%s:%s", build_path("bin"), build_path("examples"), g_getenv("PATH")),
                          /* Never the default, where a real cluster may be. */
                          textf("PARTDIR_DIRECTORY=%s", scene->directory ? scene->directory->url : "none://"),
                          "bash", "-c", textf("set -eo pipefail; exec >%u.out; %s", serial, line), NULL};
    struct error error;
    if (!process_start(&program->process, (char **)argv, NULL, program->err_path, &error))
        check_fail("%s", error.message);
    return program;
}

int program_await(struct program *program)
{
    WAIT_UNTIL(process_wait(&program->process, 20));
    int status = program->process.status;
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static const char *output_read(const char *path)
{
    g_autofree char *text = file_contents(path);
    return textf("%s", text);
}

const char *program_out(const struct program *program)
{
    return output_read(program->out_path);
}

const char *program_err(const struct program *program)
{
    return output_read(program->err_path);
}

static struct program *line_run(struct scene *scene, int code, const char *line)
{
    struct program *program = program_start(scene, "%s", line);
    int got = program_await(program);
    if (got != code)
        check_fail("`%s` exited with %d, not %d:\n%s%s", line, got, code, program_out(program),
                   program_err(program));
    return program;
}

const char *program_run(struct scene *scene, int code, const char *format, ...)
{
    FORMATTED(line, format);
    return program_out(line_run(scene, code, line));
}

void program_refused(struct scene *scene, int code, const char *cause, const char *format, ...)
{
    FORMATTED(line, format);
    text_require(line, program_err(line_run(scene, code, line)), cause);
}

static void json_release(void *json)
{
    json_decref(json);
}

json_t *program_json(struct scene *scene, const char *text)
{
    json_t *json = json_loads(text, JSON_ALLOW_NUL, NULL);
    if (!json)
        check_fail("not one JSON value: %s", text);
    return scene_defer(scene, json_release, json);
}

void text_require(const char *where, const char *text, const char *part)
{
    if (!strstr(text, part))
        check_fail("%s: \"%s\" is not in:\n%s", where, part, text);
}
