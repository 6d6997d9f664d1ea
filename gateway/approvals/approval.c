#include "gateway/approvals/approval.h"

#include "base/text.h"
#include "base/timestamp.h"
#include "gateway/api/errors.h"

const struct error approval_not_found = { ERR_NOT_FOUND,
                                          "there is no such request for approval, as far as this "
                                          "key can see. Ended ones are kept for a day" };

const char *const approval_states[] = { "pending",   "approved",  "denied", "expired",
                                        "withdrawn", "cancelled", NULL };

struct approval approval_of(json_object *row) {
    json_object *summary = json_get(row, "summary"), *request = json_get(row, "request"),
                *preview = json_get(request, "preview");
    int state = APPROVAL_PENDING;
    while (state < APPROVAL_CANCELLED &&
           !text_is(json_get_text(row, "state"), approval_states[state]))
        state++;
    return (struct approval){
        .row = row,
        .id = json_get_text(row, "id"),
        .app = json_get_text(row, "app"),
        .app_id = json_get_text(row, "app_id"),
        .key_digest = json_get_text(row, "key_digest"),
        .decided_by = json_get_text(row, "decided_by"),
        .message = json_get_text(row, "message"),
        .state = (enum approval_state)state,
        .time = json_get_int(row, "time"),
        .expires = json_get_int(row, "expires"),
        .grant_ends = json_get_int(row, "grant_ends"),
        .is_stream = json_get_int(row, "is_stream"),
        // A listing leaves the column out, and so cannot tell.
        .is_running = state == APPROVAL_APPROVED &&
                      json_object_object_get_ex(row, "outcome", NULL) && !json_get(row, "outcome"),
        .key = json_get_text(summary, "key"),
        .peer = json_get_text_or(summary, "peer", ""),
        .via = json_get_text(summary, "via"),
        .tool = json_get_text(summary, "tool"),
        .details = json_get(summary, "details"),
        .arguments = json_get(request, "arguments"),
        .file = json_get_text(preview, "path"),
        .diff = json_get(preview, "diff"),
        .visible_to_app = json_get(preview, "visible_to_app"),
        .proof = json_get_text(preview, "proof"),
        .is_for_model = json_get_bool(request, "is_for_model"),
        .has_live_input = json_get_bool(request, "has_live_input"),
        .outcome = json_get(row, "outcome"),
    };
}

bool approval_is_open(const struct approval *approval) {
    return approval->state == APPROVAL_PENDING || approval->is_running;
}

static void set_time(json_object *described, const char *name, int64_t time) {
    json_set_text(described, name, timestamp_format(time, true).text);
}

json_object *approval_describe_state(const struct approval *approval) {
    json_object *described = json_new_object();
    json_set_text(described, "id", approval->id);
    json_set_text(described, "state", approval_states[approval->state]);
    json_set_text(described, "decided_by", approval->decided_by);
    json_set_text(described, "message", approval->message);
    if (approval->state == APPROVAL_PENDING)
        set_time(described, "expires", approval->expires);
    if (approval->is_running)
        json_set_bool(described, "running", true);
    if (approval->grant_ends > timestamp_now())
        set_time(described, "grant_ends", approval->grant_ends);
    return described;
}

json_object *approval_describe(const struct approval *approval, const char *node) {
    json_object *described = approval_describe_state(approval);
    set_time(described, "time", approval->time);
    json_set_text(described, "key", approval->key);
    json_set_text(described, "app", approval->app);
    json_set_text(described, "node", node);
    json_set_text(described, "tool", approval->tool);
    for (const char *const *name = WORDS("command", "path", "target", "action", "reason", "in");
         *name; name++)
        json_set_shared(
            described, *name,
            json_get(approval->arguments ? approval->arguments : approval->details, *name));
    json_set_shared(described, "arguments", approval->arguments);
    json_set_text(described, "file", approval->file);
    json_set_shared(described, "diff", approval->diff);
    json_set_shared(described, "visible_to_app", approval->visible_to_app);
    if (approval->arguments)
        json_set_bool(described, "live_input", approval->has_live_input);
    else if (approval->state == APPROVAL_PENDING)
        json_set_bool(described, "truncated", true);
    return described;
}

static int explain_end(const struct approval *approval, struct error *err) {
    const char *message = approval->message;
    if (approval->state == APPROVAL_DENIED)
        return error_set(err, ERR_DENIED, "%s denied the call, so it did not run%s%s",
                         approval->decided_by ? approval->decided_by : "",
                         message ? ": "
                                 : ". Do not try to get round that; ask them what to do instead",
                         message ? message : "");
    return error_set(err, approval->state == APPROVAL_CANCELLED ? ERR_CHANGED_SINCE : ERR_DENIED,
                     "the request for approval %s %s%s%s. The call did not run; make it again if "
                     "it is still wanted",
                     approval->state == APPROVAL_EXPIRED ? "has" : "was",
                     approval_states[approval->state], message ? ", since " : "",
                     message ? message : "");
}

int approval_answer(const struct approval *approval, json_object *result, struct error *err) {
    json_object *outcome = approval->outcome;
    if (approval->state != APPROVAL_PENDING && approval->state != APPROVAL_APPROVED)
        return explain_end(approval, err);
    if (json_get(outcome, "error")) {
        errors_read(outcome, 0, err);
        return -1;
    }
    json_object_object_del(result, "note");
    json_copy_members(result, json_get(outcome, "result"));
    json_set(result, "approval", approval_describe_state(approval));
    if (approval->is_running)
        json_set_text(result, "note",
                      "The call was approved, and is running. sandbox_approval gives its result; "
                      "do not repeat the call.");
    else if (approval->state == APPROVAL_PENDING)
        json_set_text(
            result, "note",
            "Nothing has run: the call waits for a person to approve it. Tell the owner, and use "
            "sandbox_approval with this id to wait for its result. Do not repeat the call.");
    return 0;
}
