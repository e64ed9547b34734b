#include "directory/load/relay.h"

#include "common/bytes/bytes.h"
#include "common/registration/registration.h"

#define TIMEOUT_MS 2000
/* For each directory, so that one that hangs costs little and does not crowd out the rest. */
#define SENDS_MAX 64

struct recipient {
    unsigned sends;
    bool missed;
};

struct relay {
    struct maplog *log;
    struct outbound *outbound;

    GMutex lock; /* guards the rest, and each recipient */
    GHashTable *peers;
    GHashTable *recipients; /* by the names in `peers` */
    uint64_t audience;
};

struct passing {
    struct relay *relay;
    struct recipient *recipient;
    GBytes *body;
    struct buf reply;
};

struct relay *relay_new(struct maplog *log, struct outbound *outbound)
{
    struct relay *relay = g_new0(struct relay, 1);
    *relay = (struct relay){log, outbound, .audience = random_id()};
    relay->recipients = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_atomic_rc_box_release);
    return relay;
}

static void passed(CURL *curl, CURLcode result, void *context)
{
    g_autofree struct passing *passing = context;
    struct recipient *recipient = passing->recipient;
    bool taken = http_result(curl, result) == 200;
    g_mutex_lock(&passing->relay->lock);
    passing->relay->audience += taken && recipient->missed;
    recipient->missed = !taken;
    recipient->sends--;
    g_mutex_unlock(&passing->relay->lock);
    g_atomic_rc_box_release(recipient);
    g_bytes_unref(passing->body);
    buf_free(&passing->reply);
}

static void pass(struct relay *relay, struct recipient *recipient, const char *url, GBytes *body)
{
    if (recipient->sends == SENDS_MAX) {
        recipient->missed = true;
        return;
    }
    recipient->sends++;
    struct passing *passing = g_new(struct passing, 1);
    *passing = (struct passing){relay, g_atomic_rc_box_acquire(recipient), g_bytes_ref(body)};
    CURL *curl = outbound_handle(relay->outbound);
    curl_easy_setopt(curl, CURLOPT_URL, url);
    http_post(curl, bytes_slice(body), &passing->reply, TIMEOUT_MS);
    outbound_send(relay->outbound, curl, passed, passing);
}

uint64_t relay_send(struct relay *relay, const char *agent, struct slice body)
{
    g_autoptr(GMutexLocker) held = g_mutex_locker_new(&relay->lock);
    g_autoptr(GHashTable) before = relay->peers;
    relay->peers = maplog_peers(relay->log);
    if (relay->peers != before) {
        g_hash_table_remove_all(relay->recipients);
        relay->audience++;
    }
    g_autoptr(GBytes) copy = g_hash_table_size(relay->peers) ? g_bytes_new(body.data, body.len) : NULL;
    GHashTableIter each;
    void *name, *address;
    for (g_hash_table_iter_init(&each, relay->peers); g_hash_table_iter_next(&each, &name, &address);) {
        if (relay->peers != before)
            g_hash_table_insert(relay->recipients, name, g_atomic_rc_box_new0(struct recipient));
        g_autofree char *url = g_strconcat("http://", address, RELAY_PATH, agent, NULL);
        pass(relay, g_hash_table_lookup(relay->recipients, name), url, copy);
    }
    return relay->audience;
}
