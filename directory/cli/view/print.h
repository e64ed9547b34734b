/* Results go to standard output; notes and progress go to standard error. */
#pragma once

#include "directory/cli/view/grid.h"

void print_json(const json_t *value);
void print_json_text(struct slice json);
/* A row's value: exact, or on a terminal as safe lines. */
void print_value(struct slice value);
/* A line, as render_sentence() fills it. */
void print_sentence(const char *pattern, const json_t *object);
void print_grid(const struct grid *grid);
/* An array as a grid, or the line `if_empty`. */
void print_rows(const char *columns, const json_t *rows, const char *if_empty);
void print_record(const json_t *object);

/* Fails if anything written to standard output so far was lost. */
bool print_flush(struct error *error);

/* A line that may hold users' bytes. */
__attribute__((format(printf, 1, 2))) void print_note(const char *format, ...);

/* A refusal as a note, and a line for each of the obstacles with which its message ends. */
void print_obstacles(const char *message, const json_t *obstacles);

/* Draws or redraws a bar, if standard error is a terminal. */
void print_progress(const char *label, int64_t done, int64_t total, const char *detail);
/* The same for work of unknown length. */
void print_activity(const char *line);
void print_progress_end(void);
