#include "gateway/trouble/rollbacks.h"

#include "base/clone_name.h"

#include "gateway/trouble/bulletin.h"

static void add_quoted(struct buf *text, const char *name, const char *value) {
    if (value) {
        buf_format(text, "\n%s: ", name);
        format_add_quote(text, value);
    }
}

static int take_line(struct audit_subscriber *subscriber, const struct audit_record *record,
                     json_object *line, struct error *err) {
    const struct rollbacks *rollbacks = CONTAINER_OF(subscriber, struct rollbacks, subscriber);
    if (!json_get_bool(line, "rolled_back") || json_get(line, "part_of") || !record->app ||
        clone_id_of(record->app))
        return 0;
    auto_buf text = { 0 };
    auto_json *notice = bulletin_begin(rollbacks->outer, "rollback", record->app, &text);
    buf_format(&text, " did not become ready after `%s` used `%s`, so that was rolled back.",
               record->caller->key->name, record->tool);
    for (const char *const *name = WORDS("action", "image", "revision", "reason"); *name; name++)
        add_quoted(&text, *name, json_get_text(line, *name));
    buf_format(&text, "\nSee more in the console, or with `sidebox history %s`.", record->app);
    for (const char *const *name = WORDS("call", "key", "tool"); *name; name++)
        json_set_shared(notice, *name, json_get(line, *name));
    json_set_text(notice, "text", text.data);
    outbox_add(rollbacks->outbox, record->caller->key->digest.hex, 0, notice);
    return 0;
}

void rollbacks_open(struct rollbacks *rollbacks) {
    rollbacks->subscriber.take = take_line;
    if (outbox_wants(rollbacks->outbox, TOPIC_ROLLBACKS))
        audit_subscribe(rollbacks->outer->services.audit, &rollbacks->subscriber);
}
