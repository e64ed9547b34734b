/* The figures of GET /v1/load as the tables of partdir top. */
#pragma once

#include "common/json/json.h"

/* Leaves out the last rows of the longest tables until it takes at most `height` lines, if it can.
 * `hot_spots` is an array, or NULL. */
void board_render(GString *out, const json_t *load, const json_t *hot_spots, size_t height);
