#include "router/feed/cache.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "router/base/clock.h"
#include "router/feed/follower.h"

#define READ_BYTES (512 * 1024)
#define JOURNAL_MIN_BYTES (256 * 1024)
#define JOURNAL_RETRY_MS 1000

static bool failed(struct error *error, const char *path)
{
    return error_set(error, ERR_UNAVAILABLE, "cache file %s: %m", path);
}

struct loading {
    struct snapshot_reader reader;
    struct map *map;
};

static bool on_frame(const struct frame *frame, void *context, struct error *error)
{
    struct loading *loading = context;
    struct follower_step step;
    bool ok = follower_take(&loading->reader, loading->map, frame, &step, error);
    if (step.next) {
        shared_unref(loading->map);
        loading->map = step.next;
    }
    return ok;
}

struct map *cache_load(const char *path, struct roster *roster, struct error *error)
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) {
        failed(error, path);
        return NULL;
    }
    struct loading loading = {{roster}};
    AUTO_BUF chunk = {0};
    AUTO_BUF pending = {0};
    bool ok = buf_reserve(&chunk, READ_BYTES) || error_no_memory(error);
    for (ssize_t len = 0; ok && (len = read(file, chunk.data, READ_BYTES));)
        ok = len > 0 ? frames_feed(&pending, slice_of(chunk.data, (size_t)len), on_frame, &loading, error)
                     : errno == EINTR || error_set(error, ERR_UNAVAILABLE, "%m");
    close(file);
    shared_unref(snapshot_finish(&loading.reader));
    /* A crash may have torn the last change, which leaves the map before it. */
    if (ok && !loading.map)
        error_format(error, ERR_CORRUPT, "it is cut short");
    if (!loading.map)
        error_prefix(error, "cache file %s", path);
    return loading.map;
}

static bool write_all(int file, struct slice bytes)
{
    for (size_t done = 0; done < bytes.len;) {
        ssize_t len = write(file, bytes.data + done, bytes.len - done);
        if (len < 0 && errno != EINTR)
            return false;
        done += len > 0 ? (size_t)len : 0;
    }
    return true;
}

static bool write_snapshot(int file, const struct map *map)
{
    struct snapshot_writer writer = {map};
    AUTO_BUF frame = {0};
    for (; snapshot_write(&writer, &frame); frame.len = 0) {
        if (frame.failed) {
            errno = ENOMEM;
            return false;
        }
        if (!write_all(file, buf_slice(&frame)))
            return false;
    }
    return fsync(file) == 0;
}

/* The last holder of the lock may have renamed the file that we opened. */
static bool claim(int file, const char *path)
{
    struct stat opened, named;
    return flock(file, LOCK_EX | LOCK_NB) == 0 && fstat(file, &opened) == 0 && stat(path, &named) == 0 &&
           opened.st_ino == named.st_ino;
}

/* Another process that shares the file may be further on. */
static bool holds_newer(const char *path, struct mark mark)
{
    uint8_t start[64];
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    ssize_t len = file < 0 ? -1 : read(file, start, sizeof start);
    if (file >= 0)
        close(file);
    struct frame frame;
    struct mark held;
    struct error error;
    return len > 0 && frame_next(&(struct slice){start, (size_t)len}, &frame) && frame.kind == FRAME_BEGIN &&
           mark_read(&(struct wire){frame.body}, &held, &error) && held.cluster == mark.cluster &&
           held.version > mark.version;
}

bool cache_save(const char *path, const struct map *map, struct error *error)
{
    /* A fixed name, so that crashes cannot pile up temporary files. */
    AUTO_BUF name = {0};
    buf_printf(&name, "%s.new", path);
    const char *temporary = buf_text(&name);
    if (name.failed)
        return error_no_memory(error);
    int file = open(temporary, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (file < 0)
        return failed(error, path);

    bool ok = claim(file, temporary) ||
              error_set(error, ERR_CONFLICT, "cache file %s: another process is writing it", path);
    if (ok && holds_newer(path, map->mark)) {
        unlink(temporary);
    } else if (ok &&
               (ftruncate(file, 0) != 0 || !write_snapshot(file, map) || rename(temporary, path) != 0)) {
        ok = failed(error, path);
        unlink(temporary);
    }
    close(file);
    return ok;
}

void journal_close(struct journal *journal)
{
    if (journal->file)
        close(journal->file - 1);
    journal->file = 0;
}

/* Appends are not synced: after a power cut the map is older than the data, which an agent notices. */
void journal_record(struct journal *journal, const char *path, const struct map *map,
                    const struct frame *frame)
{
    if (journal->file && frame->kind == FRAME_CHANGE && frame->body.len < journal->room) {
        AUTO_BUF bytes = {0};
        size_t start = frame_begin(&bytes, frame->kind);
        buf_add(&bytes, frame->body.data, frame->body.len);
        frame_end(&bytes, start);
        journal->room -= frame->body.len;
        if (!bytes.failed && write_all(journal->file - 1, buf_slice(&bytes)))
            return;
    }
    journal_close(journal);
    if (clock_ms() < journal->retry_ms)
        return;
    struct stat saved;
    struct error ignored;
    int file = cache_save(path, map, &ignored) ? open(path, O_WRONLY | O_APPEND | O_CLOEXEC) : -1;
    journal->file = file + 1;
    journal->room =
        JOURNAL_MIN_BYTES + (file >= 0 && fstat(file, &saved) == 0 ? (uint64_t)saved.st_size / 16 : 0);
    journal->retry_ms = file < 0 ? clock_ms() + JOURNAL_RETRY_MS : 0;
}
