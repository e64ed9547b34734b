/* Reading the single words of a request, wherever they stand: path, query or JSON. */
#pragma once

#include "router/base/error.h"

/* Whether name is in a list such as "agent, partition". */
bool name_is_listed(const char *list, const char *name);

/* Decimal digits alone. */
bool number_parse(struct slice text, uint64_t max, uint64_t *out);

/* The index of text among the choices; the error lists them. */
bool choice_parse(const char *what, struct slice text, const char *const *choices, size_t count, int *out,
                  struct error *error);
