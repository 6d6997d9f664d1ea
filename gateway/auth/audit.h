// Publishes a record of each call to whoever subscribes. The audit log is one subscriber.
#pragma once

#include "base/list.h"
#include "gateway/auth/caller.h"

// How many bytes of what a caller typed are recorded.
enum { AUDIT_NAME = 256, AUDIT_SUBJECT = 16 * 1024 };

// The outcome of the line that follows a call's own, when a job that has outlasted it ends.
#define AUDIT_JOB_ENDED "job_ended"

// All zeroes, but for the first two fields, has no subscribers.
struct audit {
    const struct strings *secrets; // replaced wherever they appear, as generated keys are
    int64_t share;                 // the bytes that one key's calls may add in a day
    json_object *uses;             // of each key's share, by its digest: { bytes, time }
    struct list subscribers;
    double refusal_allowance, refusal_counted_at;
    int64_t refusals_left_out;
};

struct audit_record;
struct masker;

struct audit_subscriber {
    struct node node;
    // The line is lent. To fail on the line that starts a write call refuses that call, so a
    // subscriber that only watches must always succeed.
    int (*take)(struct audit_subscriber *subscriber, const struct audit_record *record,
                json_object *line, struct error *err);
};

// Strings may be NULL.
struct audit_record {
    const struct caller *caller;
    const char *call; // the same on a write call's two lines
    const char *app, *tool;
    json_object *details; // further fields, set with audit_set_typed; may be NULL
    const char *outcome;  // such as "started", "ok", or an error's code
    json_object *exit_code;
    double seconds; // negative for none

    // The rest is optional, and is no part of the line.
    json_object *content;        // further fields for the activity, already masked
    const struct masker *masker; // of the app's secrets
    bool is_poll;
};

void audit_subscribe(struct audit *audit, struct audit_subscriber *subscriber);
void audit_unsubscribe(struct audit_subscriber *subscriber);

void audit_close(struct audit *audit);

// Fails while a key has used up its share. What is refused for that is not recorded.
int audit_check_share(struct audit *audit, const struct key *key, struct error *err);

// Fails if any subscriber does. Records with no key are limited to ten a second, so that nobody
// can fill the disk without a key; the next record says how many were left out.
int audit_publish(struct audit *audit, const struct audit_record *record, struct error *err);

// Records a request that was refused before it became a call. `tool` may be NULL.
void audit_refusal(struct audit *audit, const struct caller *caller, const char *tool,
                   const struct error *err);

// Sets a field to what a caller typed, without keys, and cut to `most` bytes. NULL sets nothing.
void audit_set_typed(const struct audit *audit, json_object *object, const char *name,
                     const char *text, size_t most);
