#include "directory/maplog/blob.h"

#include <zstd.h>

#include "common/registration/registration.h"

#define CHUNK_BYTES (512 * 1024)
#define CHUNK_PATH BLOBS_PATH "/%s/%u"
#define COMPRESSION 1
#define DELETES_MAX 500
/* An unsealed blob of a live writer is given up after this, in case its own discard failed. */
#define UNSEALED_MAX_MS (3600 * 1000)

void blob_begin(struct blob_writer *writer, struct zk *zk, const char *directory)
{
    *writer = (struct blob_writer){zk};
    g_snprintf(writer->blob.name, sizeof writer->blob.name, "%s.%016" PRIx64, directory, random_id());
    struct zk_op create = zk_op(ZK_CREATE, BLOBS_PATH "/%s", writer->blob.name);
    writer->failed = !zk_ok(zk_run(zk, &create, 1), create.path, &writer->error);
}

static void window_send(struct blob_writer *writer)
{
    struct zk_op creates[BLOB_WINDOW];
    for (size_t i = 0; i < writer->waiting; i++) {
        creates[i] = zk_op(ZK_CREATE, CHUNK_PATH, writer->blob.name, writer->blob.chunks++);
        creates[i].data = buf_slice(&writer->packed[i]);
    }
    writer->failed =
        writer->failed || !zk_ok(zk_run(writer->zk, creates, writer->waiting), "a blob", &writer->error);
    writer->waiting = 0;
}

static void chunk_pack(struct blob_writer *writer)
{
    struct buf *packed = &writer->packed[writer->waiting++];
    packed->len = 0;
    if (!writer->plain.failed && buf_reserve(packed, ZSTD_compressBound(CHUNK_BYTES)))
        packed->len =
            ZSTD_compress(packed->data, packed->cap, writer->plain.data, writer->plain.len, COMPRESSION);
    if (!packed->len || ZSTD_isError(packed->len))
        writer->failed = !error_no_memory(&writer->error);
    writer->blob.size += writer->plain.len;
    writer->plain.len = 0;
    if (writer->waiting == BLOB_WINDOW)
        window_send(writer);
}

void blob_add(struct blob_writer *writer, struct slice bytes)
{
    for (size_t done = 0; done < bytes.len && !writer->failed;) {
        size_t len = MIN(bytes.len - done, CHUNK_BYTES - writer->plain.len);
        buf_add(&writer->plain, bytes.data + done, len);
        done += len;
        if (writer->plain.len == CHUNK_BYTES || writer->plain.failed)
            chunk_pack(writer);
    }
}

bool blob_end(struct blob_writer *writer, struct blob *out, struct error *error)
{
    if (writer->plain.len && !writer->failed)
        chunk_pack(writer);
    window_send(writer);
    buf_free(&writer->plain);
    for (size_t i = 0; i < BLOB_WINDOW; i++)
        buf_free(&writer->packed[i]);
    *out = writer->failed ? (struct blob){0} : writer->blob;
    if (writer->failed) {
        *error = writer->error;
        blob_discard(writer->zk, &writer->blob);
    }
    return !writer->failed;
}

bool blob_write(struct zk *zk, const char *directory, struct slice bytes, struct blob *out,
                struct error *error)
{
    struct blob_writer writer;
    blob_begin(&writer, zk, directory);
    blob_add(&writer, bytes);
    return blob_end(&writer, out, error);
}

/* Sealing and condemning both set the node at version 0, so only one of them can happen. */
struct zk_op blob_seal(const struct blob *blob, uint64_t needed_until, struct buf *data)
{
    wire_put_number(data, MAP_FORMAT);
    wire_put_number(data, needed_until);
    struct zk_op seal = zk_op(ZK_SET, BLOBS_PATH "/%s", blob->name);
    seal.version = 0;
    seal.data = buf_slice(data);
    return seal;
}

int children_delete(struct zk *zk, const char *parent, char *const *names, size_t count)
{
    g_autofree struct zk_op *deletes = g_new(struct zk_op, DELETES_MAX);
    int rc = ZOK;
    for (size_t done = 0; done < count && rc == ZOK; done += DELETES_MAX) {
        size_t group = MIN(count - done, DELETES_MAX);
        for (size_t i = 0; i < group; i++)
            deletes[i] = zk_op(ZK_DELETE, "%s/%s", parent, names[done + i]);
        rc = zk_commit(zk, deletes, group);
    }
    return rc;
}

static int blob_delete(struct zk *zk, const char *name)
{
    AUTO_ZK_OP list = zk_op(ZK_LIST, BLOBS_PATH "/%s", name);
    struct zk_op delete = zk_op(ZK_DELETE, "%s", list.path);
    int rc = zk_run(zk, &list, 1);
    rc = rc == ZOK ? children_delete(zk, list.path, list.names, g_strv_length(list.names)) : rc;
    return rc == ZOK ? zk_run(zk, &delete, 1) : rc;
}

static int blob_condemn(struct zk *zk, const struct blob *blob)
{
    AUTO_BUF data = {0};
    struct zk_op condemn = blob_seal(blob, 0, &data);
    int rc = zk_run(zk, &condemn, 1);
    return rc == ZOK ? blob_delete(zk, blob->name) : rc;
}

void blob_discard(struct zk *zk, const struct blob *blob)
{
    if (*blob->name)
        blob_condemn(zk, blob);
}

static int blob_collect(struct zk *zk, const char *name, char *const *directories, uint64_t snapshot_version)
{
    AUTO_ZK_OP node = zk_op(ZK_GET, BLOBS_PATH "/%s", name);
    int rc = zk_run(zk, &node, 1);
    if (rc != ZOK)
        return rc;
    if (node.stat.version) {
        struct wire in = {bytes_slice(node.value)};
        bool outlived =
            wire_number(&in, UINT32_MAX) == MAP_FORMAT && wire_number(&in, INT64_MAX) <= snapshot_version;
        return outlived && !in.failed ? blob_delete(zk, name) : ZOK;
    }
    struct blob blob = {0};
    g_strlcpy(blob.name, name, sizeof blob.name);
    g_autofree char *writer = g_strndup(name, strcspn(name, "."));
    bool in_use = g_strv_contains((const char *const *)directories, writer) &&
                  g_get_real_time() / 1000 - node.stat.ctime < UNSEALED_MAX_MS;
    return in_use ? ZOK : blob_condemn(zk, &blob);
}

bool blobs_collect(struct zk *zk, uint64_t snapshot_version, struct error *error)
{
    /* In this order, the writer of any blob listed has registered by the time of the second list. */
    AUTO_ZK_OP blobs = zk_op(ZK_LIST, BLOBS_PATH);
    AUTO_ZK_OP directories = zk_op(ZK_LIST, DIRECTORIES_PATH);
    if (!zk_ok(zk_run(zk, &blobs, 1), blobs.path, error) ||
        !zk_ok(zk_run(zk, &directories, 1), directories.path, error))
        return false;
    for (char **name = blobs.names; *name; name++) {
        int rc = blob_collect(zk, *name, directories.names, snapshot_version);
        /* These mean that its writer got there first. */
        if (rc != ZNONODE && rc != ZBADVERSION && !zk_ok(rc, *name, error))
            return false;
    }
    return true;
}

bool blob_read(struct zk *zk, const struct blob *blob, blob_sink *sink, void *context, struct error *error)
{
    g_autofree uint8_t *plain = g_malloc(CHUNK_BYTES);
    bool ok = true;
    for (uint32_t first = 0; ok && first < blob->chunks; first += BLOB_WINDOW) {
        struct zk_op gets[BLOB_WINDOW];
        uint32_t count = MIN(blob->chunks - first, BLOB_WINDOW);
        for (uint32_t i = 0; i < count; i++)
            gets[i] = zk_op(ZK_GET, CHUNK_PATH, blob->name, first + i);
        ok = zk_ok(zk_run(zk, gets, count), "a blob", error);
        for (uint32_t i = 0; i < count; i++) {
            if (ok) {
                struct slice packed = bytes_slice(gets[i].value);
                size_t len = ZSTD_decompress(plain, CHUNK_BYTES, packed.data, packed.len);
                ok = ZSTD_isError(len) ? error_set(error, ERR_CORRUPT, "%s is damaged", gets[i].path)
                                       : sink(slice_of(plain, len), context, error);
            }
            zk_op_clear(&gets[i]);
        }
    }
    return ok;
}
