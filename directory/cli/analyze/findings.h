/* An analysis as one JSON object: what --json prints, and what the text is drawn from. */
#pragma once

#include "directory/cli/analyze/ranking.h"

/* Fails if there is nothing to recommend. */
json_t *findings_make(const struct survey *survey, const struct ranking_terms *terms, struct error *error);
