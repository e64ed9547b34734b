/* etcd through its HTTP gateway, with default settings. On loopback only. */
#pragma once

#include "tests/bench/harness/herd.h"
#include "tests/bench/peers/peer.h"

/* Its reads skip the quorum, as a directory's lookups do. */
extern const struct dialect etcd_rows;

/* Starts a cluster of these members, and waits until it has a leader. It is empty if etcd is not installed.
 */
struct herd etcds_start(struct peer *members, size_t count);
/* The port of the member that leads now. */
uint16_t etcds_leader(const struct herd *herd);
