/* Shell commands as a user would type them, with the built programs on PATH. For the main thread only. */
#pragma once

#include "tests/support/files.h"
#include "tests/support/scene.h"

struct program {
    struct process process;
    const char *out_path, *err_path;
};

/* Runs the line with bash in the cluster's folder, with PARTDIR_DIRECTORY naming the scene's directory,
 * if it has one. Begin with `exec` to signal the command itself. It is stopped when the test ends. */
G_GNUC_PRINTF(2, 3) struct program *program_start(struct scene *scene, const char *format, ...);

/* Waits until it ends, and gives the exit code. */
int program_await(struct program *program);

/* What it has written so far. The text lasts as long as the test program. */
const char *program_out(const struct program *program);
const char *program_err(const struct program *program);

/* Runs a line to its end, requires the exit code, and gives its standard output. */
G_GNUC_PRINTF(3, 4) const char *program_run(struct scene *scene, int code, const char *format, ...);

/* Runs a line to its end, and requires the exit code and `cause` in its standard error. */
G_GNUC_PRINTF(4, 5)
void program_refused(struct scene *scene, int code, const char *cause, const char *format, ...);

/* Parses one line of output. It lasts until the test ends. */
json_t *program_json(struct scene *scene, const char *text);

void text_require(const char *where, const char *text, const char *part);
#define REQUIRE_TEXT(text, ...) text_require(G_STRLOC, text, textf(__VA_ARGS__))

/* Short forms, where `scene` is in scope. */
#define OK(...) program_run(scene, 0, __VA_ARGS__)
#define JSON(...) program_json(scene, OK(__VA_ARGS__))
#define REFUSED(code, cause, ...) program_refused(scene, code, cause, __VA_ARGS__)
/* Runs a command on a terminal, whose two outputs arrive as one. */
#define ON_TERMINAL(command) "script -qec '" command "' /dev/null"
