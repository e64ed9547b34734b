#include "agent/store/postgres/tenants.h"

#include "common/bytes/bytes.h"
#include "router/base/wire.h"

#define TENANTS_FORMAT 1

static int key_order(const void *a, const void *b, void *unused G_GNUC_UNUSED)
{
    return slice_compare(bytes_slice((GBytes *)a), bytes_slice((GBytes *)b));
}

struct tenants *tenants_new(enum key_type type)
{
    struct tenants *tenants = g_new(struct tenants, 1);
    *tenants = (struct tenants){
        .type = type,
        .values = g_tree_new_full(key_order, NULL, (GDestroyNotify)g_bytes_unref, NULL),
        .exceptions = g_tree_new_full(key_order, NULL, (GDestroyNotify)g_bytes_unref, NULL),
        .bounds = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref),
    };
    return tenants;
}

void tenants_free(struct tenants *tenants)
{
    if (!tenants)
        return;
    g_tree_unref(tenants->values);
    g_tree_unref(tenants->exceptions);
    g_ptr_array_unref(tenants->bounds);
    g_free(tenants);
}

void tenants_add(struct tenants *tenants, struct slice stored)
{
    g_tree_insert(tenants->values, g_bytes_new(stored.data, stored.len), NULL);
}

void tenants_add_range(struct tenants *tenants, struct slice from, struct slice to)
{
    g_ptr_array_add(tenants->bounds, g_bytes_new(from.data, from.len));
    g_ptr_array_add(tenants->bounds, g_bytes_new(to.data, to.len));
}

void tenants_except(struct tenants *tenants, struct slice stored)
{
    g_tree_insert(tenants->exceptions, g_bytes_new(stored.data, stored.len), NULL);
}

bool tenants_contain(const struct tenants *tenants, struct slice stored)
{
    g_autoptr(GBytes) key = g_bytes_new_static(stored.data, stored.len);
    if (g_tree_lookup_node(tenants->values, key))
        return true;
    for (unsigned i = 0; i < tenants->bounds->len; i += 2) {
        struct slice from = bytes_slice(tenants->bounds->pdata[i]);
        struct slice to = bytes_slice(tenants->bounds->pdata[i + 1]);
        if (slice_compare(stored, from) >= 0 && (!to.len || slice_compare(stored, to) < 0))
            return !g_tree_lookup_node(tenants->exceptions, key);
    }
    return false;
}

static void keys_encode(GTree *keys, struct buf *out)
{
    wire_put_number(out, g_tree_nnodes(keys));
    for (GTreeNode *node = g_tree_node_first(keys); node; node = g_tree_node_next(node))
        wire_put_bytes(out, bytes_slice(g_tree_node_key(node)));
}

void tenants_encode(const struct tenants *tenants, struct buf *out)
{
    wire_put_number(out, TENANTS_FORMAT);
    wire_put_number(out, tenants->type);
    keys_encode(tenants->values, out);
    keys_encode(tenants->exceptions, out);
    wire_put_number(out, tenants->bounds->len / 2);
    for (unsigned i = 0; i < tenants->bounds->len; i++)
        wire_put_bytes(out, bytes_slice(tenants->bounds->pdata[i]));
}

static void keys_decode(struct wire *in, struct tenants *tenants, void (*add)(struct tenants *, struct slice))
{
    for (uint64_t left = wire_number(in, in->rest.len); left && !in->failed; left--) {
        struct slice key = wire_bytes(in, PARTDIR_KEY_MAX);
        if (key_stored_valid(tenants->type, key))
            add(tenants, key);
        else
            wire_fail(in);
    }
}

struct tenants *tenants_decode(struct slice bytes)
{
    struct wire in = {bytes};
    if (wire_number(&in, UINT32_MAX) != TENANTS_FORMAT)
        return NULL;
    g_autoptr(Tenants) tenants = tenants_new(wire_number(&in, KEY_TYPE_COUNT - 1));
    keys_decode(&in, tenants, tenants_add);
    keys_decode(&in, tenants, tenants_except);
    for (uint64_t left = wire_number(&in, in.rest.len); left && !in.failed; left--) {
        struct slice from = wire_bytes(&in, SIZE_MAX);
        tenants_add_range(tenants, from, wire_bytes(&in, SIZE_MAX));
    }
    return in.failed || in.rest.len ? NULL : g_steal_pointer(&tenants);
}

struct tenants *tenants_copy(const struct tenants *tenants)
{
    AUTO_BUF bytes = {0};
    tenants_encode(tenants, &bytes);
    struct tenants *copy = tenants_decode(buf_slice(&bytes));
    g_assert(copy);
    return copy;
}
