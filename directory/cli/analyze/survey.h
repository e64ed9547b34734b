/* One pass over a file: finds its fields, and gives each row's keys to the candidates. */
#pragma once

#include "directory/cli/analyze/candidate.h"
#include "directory/records/rowfile.h"

enum { SURVEY_CANDIDATES = 32, SURVEY_NAMES = 4096 };

typedef struct survey {
    struct amount total;
    size_t title_lines;
    GPtrArray *candidates;
    GPtrArray *names; /* of the first SURVEY_NAMES fields, in the file's order */
    size_t left_out;  /* those of them that came after the last candidate, when no key was named */
} Survey;

struct survey_request {
    char *const *keys; /* each FIELD or FIELD+FIELD...; with none, every field is a candidate */
    size_t key_count;
    const struct fixtures *fixtures;                             /* must outlast the survey */
    void (*progress)(const struct rowfile *file, uint64_t rows); /* may be NULL */
};

/* NULL if the file is bad, or lacks a field that a key names. */
struct survey *survey_take(struct rowfile file, const struct survey_request *request, struct error *error);
void survey_free(struct survey *survey);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Survey, survey_free)

/* The file's spelling of a field. If there is none, NULL and an error that lists the fields. */
const char *survey_field(const struct survey *survey, const char *wanted, struct error *error);
