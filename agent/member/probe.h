/* Asking another server whether it is there. Both calls block for up to two seconds. */
#pragma once

#include "router/base/error.h"

bool probe_url_check(const char *url, struct error *error);

/* An http:// or https:// URL must answer 2xx; tcp://HOST:PORT must accept a connection. */
bool probe_health(const char *url, struct error *error);

/* Whether the agent at this address is that instance. */
bool probe_instance(const char *address, uint64_t instance);

/* An instance as /v1/health shows it. Free with g_free(). */
char *instance_text(uint64_t instance);
