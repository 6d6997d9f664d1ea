#include "wire/features.h"

enum { FIRST_RELEASE = 0, MAX_FEATURE = 30, MAX_TAGS = 32 };

#define JOB_TAGS                                                                                 \
    TAG_JOB, TAG_STDIN, TAG_CLOSE_STDIN, TAG_KILL, TAG_DETACH, TAG_ROWS, TAG_COLUMNS, TAG_UNTIL, \
        TAG_WAIT_MS, TAG_MAX, TAG_WITH_TAIL, TAG_STDOUT_OFFSET, TAG_STDERR_OFFSET
#define START_TAGS JOB_TAGS, TAG_COMMAND, TAG_OWNER, TAG_TIMEOUT_MS, TAG_LOSSLESS

// A request's first row gives the feature that brought it. A new field needs a new row, with a new
// feature: a row that has been released must stay as it is.
static const struct row {
    enum wire_type type;
    unsigned features;
    unsigned char tags[MAX_TAGS];
} rows[] = {
    { WIRE_FORGET, FIRST_RELEASE },
    { WIRE_START,
      FIRST_RELEASE,
      { START_TAGS, TAG_CWD, TAG_ENV, TAG_UID, TAG_GID, TAG_MAX_MEMORY, TAG_MAX_CPU,
        TAG_TERMINAL } },
    { WIRE_JOB, FIRST_RELEASE, { JOB_TAGS } },
    { WIRE_JOBS, FIRST_RELEASE, { TAG_TIMEOUT_MS } },
    { WIRE_READ, FIRST_RELEASE, { TAG_TIMEOUT_MS, TAG_PATH, TAG_ROOT, TAG_OFFSET, TAG_MAX } },
    { WIRE_WRITE, FIRST_RELEASE, { TAG_TIMEOUT_MS, TAG_PATH, TAG_DATA, TAG_OLD_DATA, TAG_MODE } },
    { WIRE_WRITE, FEATURE_BIT(FEATURE_SAFE_WRITE), { TAG_ROOT, TAG_IN_PLACE } },
    { WIRE_PROBE,
      FIRST_RELEASE,
      { TAG_TIMEOUT_MS, TAG_SCHEME, TAG_HOST, TAG_PORT, TAG_PATH, TAG_WAIT_MS } },
    { WIRE_LISTENERS, FIRST_RELEASE, { TAG_TIMEOUT_MS } },
    { WIRE_PROCESSES, FIRST_RELEASE, { TAG_TIMEOUT_MS } },
    { WIRE_PACK, FEATURE_BIT(FEATURE_COPY), { START_TAGS, TAG_PATH, TAG_ROOT } },
    { WIRE_UNPACK,
      FEATURE_BIT(FEATURE_COPY),
      { START_TAGS, TAG_PATH, TAG_ROOT, TAG_NAME, TAG_EXCLUDE } },
    { WIRE_START,
      FEATURE_BIT(FEATURE_DEBUGGER),
      { TAG_IN_APP, TAG_USER, TAG_GROUP, TAG_CAPABILITIES, TAG_NO_NEW_PRIVILEGES } },
    { WIRE_READ, FEATURE_BIT(FEATURE_DEBUGGER), { TAG_IN_APP, TAG_READABLE, TAG_LISTABLE } },
    { WIRE_WRITE, FEATURE_BIT(FEATURE_DEBUGGER), { TAG_IN_APP } },
    { WIRE_PACK, FEATURE_BIT(FEATURE_DEBUGGER), { TAG_IN_APP } },
    { WIRE_UNPACK, FEATURE_BIT(FEATURE_DEBUGGER), { TAG_IN_APP } },
    { WIRE_SIGNAL, FEATURE_BIT(FEATURE_DEBUGGER), { TAG_TIMEOUT_MS, TAG_SIGNAL } },
    { WIRE_SURVEY,
      FEATURE_BIT(FEATURE_DEBUGGER),
      { TAG_TIMEOUT_MS, TAG_WAIT_MS, TAG_DISK, TAG_CHANGED, TAG_CHANGED_US, TAG_READABLE,
        TAG_LISTABLE } },
    { WIRE_READ, FEATURE_BIT(FEATURE_SEARCH), { TAG_CONTAINS } },
    { WIRE_PROBE, FEATURE_BIT(FEATURE_PROBE_OPTIONS), { TAG_AUTHORITIES, TAG_RESOLVE_ONLY } },
    { WIRE_READ, FEATURE_BIT(FEATURE_TASK_OWNER), { TAG_OWNER } },
    { WIRE_WRITE, FEATURE_BIT(FEATURE_TASK_OWNER), { TAG_OWNER } },
    { WIRE_PROBE, FEATURE_BIT(FEATURE_TASK_OWNER), { TAG_OWNER } },
    { WIRE_LISTENERS, FEATURE_BIT(FEATURE_TASK_OWNER), { TAG_OWNER } },
    { WIRE_PROCESSES, FEATURE_BIT(FEATURE_TASK_OWNER), { TAG_OWNER } },
    { WIRE_SURVEY, FEATURE_BIT(FEATURE_TASK_OWNER), { TAG_OWNER } },
    { WIRE_JOBS, FEATURE_BIT(FEATURE_TASK_OWNER), { TAG_OWNER } },
    { WIRE_SIGNAL, FEATURE_BIT(FEATURE_TASK_OWNER), { TAG_OWNER } },
    { WIRE_WATCH, FEATURE_BIT(FEATURE_WATCH) },
    { WIRE_VISIT, FEATURE_BIT(FEATURE_WATCH), { TAG_NAME, TAG_DATA } },
    { WIRE_LEAVE, FEATURE_BIT(FEATURE_WATCH) },
    { WIRE_START, FEATURE_BIT(FEATURE_RECORD), { TAG_RECORD } },
    { WIRE_WRITE, FEATURE_BIT(FEATURE_RECORD), { TAG_RECORD } },
    { WIRE_UNPACK, FEATURE_BIT(FEATURE_RECORD), { TAG_RECORD } },
    { WIRE_AWAIT_CHANGES, FEATURE_BIT(FEATURE_RECORD), { TAG_NEXT } },
    { WIRE_CHANGES, FEATURE_BIT(FEATURE_RECORD), { TAG_TIMEOUT_MS, TAG_OWNER, TAG_CHANGE } },
    { WIRE_UNDO,
      FEATURE_BIT(FEATURE_RECORD),
      { START_TAGS, TAG_IN_APP, TAG_RECORD, TAG_FORCE, TAG_SIZE } },

    { WIRE_WRITE, FEATURE_BIT(FEATURE_PREVIEW), { TAG_PREVIEW, TAG_PROOF } },
    { WIRE_FORWARD, FEATURE_BIT(FEATURE_FORWARD), { START_TAGS, TAG_ITEM } },
};

static unsigned features_of(enum wire_type type, const enum wire_tag *tag) {
    for (const struct row *row = rows; row < rows + sizeof rows / sizeof *rows; row++)
        if (row->type == type && (!tag || (*tag && memchr(row->tags, (int)*tag, MAX_TAGS))))
            return row->features;
    return FEATURES_UNKNOWN;
}

unsigned features_needed(enum wire_type type, struct wire_view fields) {
    unsigned needed = features_of(type, NULL);
    for (enum wire_tag tag; wire_take(&fields, &tag).data;)
        needed |= features_of(type, &tag);
    return fields.length ? needed | FEATURES_UNKNOWN : needed;
}

void features_write_hello(struct wire_out *out) {
    size_t frame = wire_open_frame(out, 0, WIRE_HELLO);
    wire_put_number(out, TAG_PROTOCOL, WIRE_VERSION);
    for (int feature = 1; feature <= MAX_FEATURE; feature++)
        if (FEATURES_OURS & FEATURE_BIT(feature))
            wire_put_number(out, TAG_FEATURE, feature);
    wire_close_frame(out, frame);
}

unsigned features_read_hello(struct wire_view fields) {
    unsigned features = 0;
    wire_each (value, fields, TAG_FEATURE)
        if (value.length == 8 && wire_load(value.data, 8) <= MAX_FEATURE)
            features |= FEATURE_BIT(wire_load(value.data, 8));
    return features & FEATURES_OURS;
}
