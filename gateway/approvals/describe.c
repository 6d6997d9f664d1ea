#include "gateway/approvals/describe.h"

#include "base/text.h"
#include "base/timestamp.h"
#include "gateway/api/errors.h"

const struct error approval_not_found = { ERR_NOT_FOUND,
                                          "there is no such request for approval, as far as this "
                                          "key can see. Ended ones are kept for a day" };

static bool is_in_state(json_object *row, const char *state) {
    return text_is(json_get_text(row, "state"), state);
}

// A listing leaves the column out, and so cannot tell.
static bool is_running(json_object *row) {
    return is_in_state(row, "approved") && json_object_object_get_ex(row, "outcome", NULL) &&
           !json_get(row, "outcome");
}

bool approval_is_open(json_object *row) {
    return is_in_state(row, "pending") || is_running(row);
}

static void set_time(json_object *described, json_object *row, const char *name) {
    json_set_text(described, name, timestamp_format(json_get_int(row, name), true).text);
}

json_object *approval_describe_state(json_object *row) {
    json_object *described = json_new_object();
    for (const char *const *name = WORDS("id", "state", "decided_by", "message"); *name; name++)
        json_set_shared(described, *name, json_get(row, *name));
    if (is_in_state(row, "pending"))
        set_time(described, row, "expires");
    if (is_running(row))
        json_set_bool(described, "running", true);
    if (json_get_int(row, "grant_ends") > timestamp_now())
        set_time(described, row, "grant_ends");
    return described;
}

json_object *approval_describe(json_object *row, const char *node) {
    json_object *described = approval_describe_state(row), *summary = json_get(row, "summary"),
                *request = json_get(row, "request");
    set_time(described, row, "time");
    json_set_shared(described, "key", json_get(summary, "key"));
    json_set_shared(described, "app", json_get(row, "app"));
    json_set_text(described, "node", node);
    json_set_shared(described, "tool", json_get(summary, "tool"));
    for (const char *const *name = WORDS("command", "path", "target", "reason", "in"); *name;
         name++)
        json_set_shared(
            described, *name,
            json_get(request ? json_get(request, "arguments") : json_get(summary, "details"),
                     *name));
    json_set_shared(described, "arguments", json_get(request, "arguments"));
    json_set_shared(described, "file", json_get(json_get(request, "preview"), "path"));
    json_set_shared(described, "diff", json_get(json_get(request, "preview"), "diff"));
    json_set_shared(described, "live_input", json_get(request, "has_live_input"));
    if (!request && is_in_state(row, "pending"))
        json_set_bool(described, "truncated", true);
    return described;
}

static int explain_end(json_object *row, struct error *err) {
    const char *message = json_get_text(row, "message");
    if (is_in_state(row, "denied"))
        return error_set(err, ERR_DENIED, "%s denied the call, so it did not run%s%s",
                         json_get_text_or(row, "decided_by", ""),
                         message ? ": "
                                 : ". Do not try to get round that; ask them what to do instead",
                         message ? message : "");
    return error_set(err, is_in_state(row, "cancelled") ? ERR_CHANGED_SINCE : ERR_DENIED,
                     "the request for approval %s %s%s%s. The call did not run; make it again if "
                     "it is still wanted",
                     is_in_state(row, "expired") ? "has" : "was", json_get_text(row, "state"),
                     message ? ", since " : "", message ? message : "");
}

int approval_answer(json_object *row, json_object *result, struct error *err) {
    json_object *outcome = json_get(row, "outcome");
    if (!is_in_state(row, "pending") && !is_in_state(row, "approved"))
        return explain_end(row, err);
    if (json_get(outcome, "error")) {
        errors_read(outcome, 0, err);
        return -1;
    }
    json_object_object_del(result, "note");
    json_copy_members(result, json_get(outcome, "result"));
    json_set(result, "approval", approval_describe_state(row));
    if (is_running(row))
        json_set_text(result, "note",
                      "The call was approved, and is running. sandbox_approval gives its result; "
                      "do not repeat the call.");
    else if (is_in_state(row, "pending"))
        json_set_text(
            result, "note",
            "Nothing has run: the call waits for a person to approve it. Tell the owner, and use "
            "sandbox_approval with this id to wait for its result. Do not repeat the call.");
    return 0;
}
