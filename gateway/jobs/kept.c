#include "gateway/jobs/kept.h"

#include <sys/param.h>

#include "base/timestamp.h"

struct kept_job kept_job_of(json_object *row) {
    json_object *record = json_get(row, "record");
    return (struct kept_job){ row,
                              entry_of(json_get(record, "app")),
                              (enum role)json_get_int(record, "role"),
                              json_get_text(record, "id"),
                              json_get_text(record, "run"),
                              json_get(row, "state"),
                              json_get(record, "secrets"),
                              store_bytes(row, "report"),
                              json_get_int(row, "is_over") };
}

json_object *kept_job_describe(const struct kept_job *job) {
    json_object *described = json_new_object(), *record = json_get(job->row, "record");
    int64_t time = json_get_int(record, "time");
    json_set_text(described, "job_id", job->id);
    json_set_bool(described, "running", true);
    json_set(described, "exit_code", NULL);
    if (!job->state)
        json_set_int(described, "duration_ms", (timestamp_now() - time) / (NANOSECONDS / 1000));
    json_copy_members(described, job->state);
    for (const char *const *name = WORDS("in", "command", "key"); *name; name++)
        json_set_shared(described, *name, json_get(record, *name));
    json_set_text(described, "time", timestamp_format(time, true).text);
    return described;
}

void kept_find(struct jobs *jobs, struct op **slot, const char *id, store_done *done, void *owner) {
    jobs_write(jobs);
    store_ask(jobs->store, slot, "SELECT record, state, is_over, report FROM jobs WHERE id = ?",
              VALUES(value_text(id)), done, owner);
}

void kept_list(struct jobs *jobs, struct op **slot, const char *lineage, int64_t limit,
               store_done *done, void *owner) {
    jobs_write(jobs);
    store_ask(jobs->store, slot,
              "SELECT record, state, is_over FROM jobs WHERE lineage = ? ORDER BY is_over, time "
              "DESC LIMIT ?",
              VALUES(value_text(lineage), value_number(limit)), done, owner);
}

// What is kept of one stream, and where a reader wants to begin.
struct stream {
    enum wire_tag tag;
    struct wire_view head, tail;
    size_t total, offset;
};

static struct stream stream_of(struct wire_view report, enum wire_tag tag, int64_t offset) {
    struct wire_view kept = wire_get(report, tag);
    struct stream stream = { tag, wire_get(kept, TAG_DATA), wire_get(kept, TAG_TAIL) };
    stream.total =
        MAX((size_t)wire_count(kept, TAG_SIZE, INT64_MAX), stream.head.length + stream.tail.length);
    stream.offset = MIN((size_t)offset, stream.total);
    return stream;
}

bool kept_is_whole(struct wire_view report) {
    struct stream out = stream_of(report, TAG_STDOUT, 0), err = stream_of(report, TAG_STDERR, 0);
    return report.length && out.head.length == out.total && err.head.length == err.total;
}

static void put_part(struct wire_out *out, enum wire_tag tag, struct wire_view all, size_t from,
                     size_t length) {
    wire_put(out, tag, length ? all.data + from : NULL, length);
}

static void put_stream(const struct stream *stream, size_t most, bool with_tail,
                       struct wire_out *out) {
    bool is_in_head = stream->offset < stream->head.length;
    struct wire_view part = is_in_head ? stream->head : stream->tail,
                     last = stream->head.length == stream->total ? stream->head : stream->tail;
    size_t start = is_in_head ? 0 : stream->total - part.length,
           offset = MAX(stream->offset, start), unbroken = start + part.length - offset;
    bool has_tail = with_tail && MIN(unbroken, most) < stream->total - offset;
    size_t length = MIN(unbroken, has_tail ? most / 2 : most),
           tail = MIN(most - length, last.length);
    size_t field = wire_open(out, stream->tag);
    wire_put_number(out, TAG_SIZE, (int64_t)stream->total);
    wire_put_number(out, TAG_OFFSET, (int64_t)offset);
    put_part(out, TAG_DATA, part, offset - start, length);
    if (has_tail)
        put_part(out, TAG_TAIL, last, last.length - tail, tail);
    wire_close(out, field);
}

void kept_answer(const struct kept_job *job, struct wire_view request, struct wire_out *out) {
    const struct stream streams[] = {
        stream_of(job->report, TAG_STDOUT, wire_number(request, TAG_STDOUT_OFFSET)),
        stream_of(job->report, TAG_STDERR, wire_number(request, TAG_STDERR_OFFSET)),
    };
    size_t most = (size_t)wire_number(request, TAG_MAX);
    // The first field with a tag counts, so these hide the report's own.
    wire_put_number(out, TAG_HAS_CHILDREN, !job->is_over);
    for (size_t i = 0; i < 2; i++) {
        size_t others = MIN(streams[!i].total - streams[!i].offset, (most + i) / 2);
        put_stream(&streams[i], most - others, wire_number(request, TAG_WITH_TAIL), out);
    }
    wire_append(out, job->report.data, job->report.length);
}
