/* A table definition as users write it, checked and put in normal form. */
#pragma once

#include "common/json/json.h"
#include "directory/ops/pinset.h"
#include "directory/ops/settings.h"
#include "router/map/map.h"

#define CHANGEABLE_FIELDS "replicas, min_in_sync, labels, auto_balance, split_bytes, " SETTINGS_FIELDS

struct table_spec {
    struct definition def; /* its counts of copies are 0 if not given */
    bool store_given;
    uint32_t partitions; /* 0: one for each live agent */
    uint32_t fallback;   /* a list table's default, or PARTDIR_NO_PARTITION */
    struct buf splits;   /* stored keys, each with its length before it */
    struct pinset lists;
    json_t *policy; /* the body, for policy_parse() */
};

/* Reads "replicas" and "min_in_sync", each as 0 if it is not given. */
bool redundancy_parse(json_t *body, struct redundancy *out, struct error *error);

/* Changes the policy by "labels", "auto_balance" and "split_bytes", where they are given. New labels are in
 * *labels, to g_free(). */
bool policy_parse(json_t *body, struct policy *policy, char **labels, struct error *error);

/* Clear the spec afterwards, whatever the result. */
bool spec_parse(struct slice name, json_t *body, uint64_t cluster, struct table_spec *out,
                struct error *error);
/* Appends the keys of the lists as pin entries. */
void spec_put_lists(const struct table_spec *spec, struct buf *entries);
void spec_clear(struct table_spec *spec);
