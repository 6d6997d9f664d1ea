#include "gateway/auth/audit.h"

#include <string.h>

#include "base/log.h"
#include "base/timer.h"
#include "base/timestamp.h"
#include "gateway/api/errors.h"
#include "gateway/api/keyfile.h"

enum { REFUSAL_BURST = 200, REFUSALS_A_SECOND = 10, DAY = 24 * 3600 };

static size_t key_length_at(const struct audit *audit, const char *text) {
    if (text_starts(text, KEY_PREFIX) &&
        strspn(text + strlen(KEY_PREFIX), TEXT_DIGITS "abcdef") >= 64)
        return strlen(KEY_PREFIX) + 64;
    for (size_t i = 0; i < audit->secrets->count; i++)
        if (text_starts(text, audit->secrets->items[i]))
            return strlen(audit->secrets->items[i]);
    return 0;
}

void audit_set_typed(const struct audit *audit, json_object *object, const char *name,
                     const char *text, size_t most) {
    if (!text)
        return;
    auto_buf clean = { 0 };
    const char *at = text;
    while (*at && clean.length < most) {
        size_t hidden = key_length_at(audit, at);
        buf_add(&clean, hidden ? "[key]" : at, hidden ? 5 : 1);
        at += hidden ? hidden : 1;
    }
    if (*at)
        buf_format(&clean, "[cut: %zu bytes in all, sha256 %s]", strlen(text),
                   crypto_sha256(text, strlen(text)).hex);
    json_set_text(object, name, buf_text(&clean));
}

static json_object *make_line(const struct audit *audit, const struct audit_record *record) {
    json_object *line = json_new_object();
    json_set_text(line, "time", timestamp_format(timestamp_now(), true).text);
    json_set_text(line, "call", record->call);
    json_set_text(line, "key", record->caller->key ? record->caller->key->name : NULL);
    json_set_text(line, "ended_key", record->caller->ended_key);
    json_set_text(line, "peer", record->caller->peer);
    json_set_text(line, "via", record->caller->via);
    audit_set_typed(audit, line, "app", record->app, AUDIT_NAME);
    audit_set_typed(audit, line, "tool", record->tool, AUDIT_NAME);
    json_each_member (detail, record->details)
        json_set_shared(line, json_member_key(detail), json_member_value(detail));
    json_set_text(line, "outcome", record->outcome);
    json_set_shared(line, "exit_code", record->exit_code);
    if (record->seconds >= 0)
        json_set_number(line, "duration_ms", record->seconds * 1000);
    if (audit->refusals_left_out)
        json_set_int(line, "refusals_left_out", audit->refusals_left_out);
    return line;
}

static bool allows_refusal(struct audit *audit) {
    double earned = (timer_now() - audit->refusal_counted_at) * REFUSALS_A_SECOND;
    audit->refusal_allowance = MIN(audit->refusal_allowance + earned, REFUSAL_BURST);
    audit->refusal_counted_at = timer_now();
    if (audit->refusal_allowance < 1)
        return false;
    audit->refusal_allowance--;
    return true;
}

// What a key has used drains away within a day. Returns what is left of it, with these bytes more.
static double use_share(struct audit *audit, const struct key *key, size_t bytes) {
    if (!audit->uses)
        audit->uses = json_new_object();
    json_object *use = json_get(audit->uses, key->digest.hex);
    use = use ? use : json_set_object(audit->uses, key->digest.hex);
    double drained = (timer_now() - json_get_number(use, "time")) * (double)audit->share / DAY,
           used = MAX(json_get_number(use, "bytes") - drained, 0) + (double)bytes;
    json_set(use, "bytes", json_object_new_double(used));
    json_set(use, "time", json_object_new_double(timer_now()));
    return used;
}

int audit_check_share(struct audit *audit, const struct key *key, struct error *err) {
    if (use_share(audit, key, 0) < (double)audit->share)
        return 0;
    return error_set(err, ERR_TOO_MANY,
                     "this key's calls have used its share of the audit log for today. Make fewer "
                     "or shorter ones; the operator can raise --audit-share");
}

static void charge(struct audit *audit, const struct key *key, size_t bytes) {
    double used = use_share(audit, key, bytes);
    json_object *use = json_get(audit->uses, key->digest.hex);
    if (used < (double)audit->share || json_get(use, "is_warned_of"))
        return;
    json_set_bool(use, "is_warned_of", true);
    log_warn("a key has used its share of the audit log, and is slowed down", "key", key->name);
}

void audit_close(struct audit *audit) {
    json_drop(&audit->uses);
}

void audit_subscribe(struct audit *audit, struct audit_subscriber *subscriber) {
    list_append(&audit->subscribers, &subscriber->node);
}

void audit_unsubscribe(struct audit_subscriber *subscriber) {
    list_remove(&subscriber->node);
}

int audit_publish(struct audit *audit, const struct audit_record *record, struct error *err) {
    if (!audit->subscribers.count)
        return 0;
    if (!record->caller->key && !allows_refusal(audit)) {
        audit->refusals_left_out++;
        return 0;
    }
    auto_json *line = make_line(audit, record);
    if (record->caller->key)
        charge(audit, record->caller->key, strlen(json_line(line)) + 1);
    int result = 0;
    list_each (struct audit_subscriber, subscriber, &audit->subscribers)
        if (subscriber->take(subscriber, record, line, err) < 0)
            result = -1;
    if (result == 0)
        audit->refusals_left_out = 0;
    return result;
}

void audit_refusal(struct audit *audit, const struct caller *caller, const char *tool,
                   const struct error *err) {
    struct error ignored;
    if (caller->key && audit_check_share(audit, caller->key, &ignored) < 0)
        return;
    audit_publish(audit,
                  &(struct audit_record){ caller, .tool = tool, .outcome = errors_code(err)->name },
                  &ignored);
}
