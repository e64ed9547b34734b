#include "tests/sim/disk.h"

#include "common/bytes/bytes.h"

static int key_compare(const void *a, const void *b, void *unused)
{
    (void)unused;
    return slice_compare(bytes_slice((GBytes *)a), bytes_slice((GBytes *)b));
}

static GTree *tree_new(void)
{
    return g_tree_new_full(key_compare, NULL, (GDestroyNotify)g_bytes_unref, (GDestroyNotify)g_bytes_unref);
}

static GTreeNode *tree_seek(GTree *tree, struct slice key)
{
    g_autoptr(GBytes) wanted = g_bytes_new_static(key.data, key.len);
    return g_tree_lower_bound(tree, wanted);
}

static GTree *tree_copy(GTree *tree, struct slice end)
{
    GTree *copy = tree_new();
    for (GTreeNode *node = g_tree_node_first(tree); node; node = g_tree_node_next(node))
        if (!end.data || slice_compare(bytes_slice(g_tree_node_key(node)), end) < 0)
            g_tree_insert(copy, g_bytes_ref(g_tree_node_key(node)), g_bytes_ref(g_tree_node_value(node)));
    return copy;
}

static void tree_apply(GTree *tree, struct slice batch)
{
    struct record record;
    for (struct wire in = {batch}; record_next(&in, &record);) {
        g_autoptr(GBytes) key = g_bytes_new(record.key.data, record.key.len);
        if (record.op == RECORD_PUT)
            g_tree_replace(tree, g_bytes_ref(key), g_bytes_new(record.value.data, record.value.len));
        else if (record.op == RECORD_DELETE)
            g_tree_remove(tree, key);
        for (GTreeNode *node; record.op == RECORD_DELETE_RANGE && (node = tree_seek(tree, record.key)) &&
                              slice_compare(bytes_slice(g_tree_node_key(node)), record.value) < 0;)
            g_tree_remove(tree, g_tree_node_key(node));
    }
}

struct storage *disk_new(void)
{
    return g_memdup2(&(struct storage){tree_new(), tree_new(), g_byte_array_new()}, sizeof(struct storage));
}

void disk_free(struct storage *disk)
{
    g_tree_unref(disk->records);
    g_tree_unref(disk->synced);
    g_byte_array_unref(disk->unsynced);
    g_free(disk);
}

void disk_crash(struct storage *disk)
{
    g_tree_unref(disk->records);
    disk->records = tree_copy(disk->synced, (struct slice){0});
    g_byte_array_set_size(disk->unsynced, 0);
}

bool storage_write(struct storage *storage, struct slice batch, bool sync, struct error *error)
{
    (void)error;
    tree_apply(storage->records, batch);
    g_byte_array_append(storage->unsynced, batch.data, (unsigned)batch.len);
    if (sync) {
        tree_apply(storage->synced, slice_of(storage->unsynced->data, storage->unsynced->len));
        g_byte_array_set_size(storage->unsynced, 0);
    }
    return true;
}

bool storage_has_room(struct storage *storage)
{
    (void)storage;
    return true;
}

enum storage_result storage_get(struct storage *storage, struct slice key, bool may_block, struct buf *value,
                                struct error *error)
{
    (void)may_block, (void)error;
    g_autoptr(GBytes) wanted = g_bytes_new_static(key.data, key.len);
    GBytes *found = g_tree_lookup(storage->records, wanted);
    value->len = 0;
    if (found)
        buf_add(value, g_bytes_get_data(found, NULL), g_bytes_get_size(found));
    return found ? STORAGE_FOUND : STORAGE_MISSING;
}

struct cursor {
    GTree *records;
    GTreeNode *node;
};

struct cursor *cursor_open(struct storage *storage, struct slice end)
{
    return g_memdup2(&(struct cursor){tree_copy(storage->records, end)}, sizeof(struct cursor));
}

static bool cursor_move(struct cursor *cursor, GTreeNode *node, struct record *out)
{
    if ((cursor->node = node))
        *out = (struct record){RECORD_PUT, bytes_slice(g_tree_node_key(node)),
                               bytes_slice(g_tree_node_value(node))};
    return node;
}

bool cursor_seek(struct cursor *cursor, struct slice key, struct record *out)
{
    return cursor_move(cursor, tree_seek(cursor->records, key), out);
}

bool cursor_next(struct cursor *cursor, struct record *out)
{
    return cursor_move(cursor, g_tree_node_next(cursor->node), out);
}

bool cursor_close(struct cursor *cursor, struct error *error)
{
    (void)error;
    g_tree_unref(cursor->records);
    g_free(cursor);
    return true;
}

void storage_compact(struct storage *storage, struct slice from, struct slice to)
{
    (void)storage, (void)from, (void)to;
}
