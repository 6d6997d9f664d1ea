#include <string.h>

#include "gateway/tools/changes/listing.h"
#include "gateway/tools/changes/load.h"
#include "gateway/tools/changes/show.h"
#include "gateway/tools/fan_out.h"
#include "gateway/tools/recording.h"
#include "gateway/tools/since.h"

// With more apps than this, a listing of all does not link to each sandbox first.
enum { MOST_COLLECTED = 16 };

static const struct argument argument_shown_id = { "change_id", ARGUMENT_TEXT,
                                                   .help = "Show this change. It needs no app.",
                                                   .audited = AUDITED_AS_NAME };

static int newest_first(const void *a, const void *b) {
    return strcmp(json_get_text_or(*(json_object *const *)b, "time", ""),
                  json_get_text_or(*(json_object *const *)a, "time", ""));
}

// Two gateways of one host, or two tasks of one slot, can list the same change.
static void add_unseen(json_object *all, json_object *seen, json_object *result) {
    json_each (change, json_get(result, "changes")) {
        const char *id = json_get_text(change, "id");
        if (id && !json_get(seen, id)) {
            json_set_bool(seen, id, true);
            json_push(all, json_object_get(change));
        }
    }
}

static void on_all(struct call *call, json_object *own, json_object *peers) {
    json_object *all = json_set_array(call->result, "changes");
    auto_json *seen = json_new_object();
    size_t limit = (size_t)listing_limit(call);
    json_each (item, own)
        add_unseen(all, seen, json_get(item, "result"));
    json_each (result, peers)
        add_unseen(all, seen, result);
    json_object_array_sort(all, newest_first);
    if (json_length(all) > limit)
        json_object_array_del_idx(all, limit, json_length(all) - limit);
    call_succeed(call);
}

static void start_one(struct call *call, const struct app_entry *entry, struct op **slot,
                      inner_done *done, void *owner) {
    bool collects = call->app ||
                    json_object_object_length(call->services.local_apps->entries) <= MOST_COLLECTED;
    listing_start(call, entry, slot, collects, done, owner);
}

static int changes_check(json_object *arguments, struct error *err) {
    return since_check(arguments, err) < 0 ? -1 : load_check(arguments, err);
}

static void changes_run(struct call *call) {
    if (json_get(call->arguments, argument_shown_id.name))
        show_start(call);
    else
        fan_out_start(call, &(struct fan_out_request){ start_one, .done = on_all });
}

const struct tool tool_changes = {
    .name = "sandbox_changes",
    .title = "List changes, or show one",
    .description = "Lists what calls and commands have changed in the apps' files, newest first: "
                   "who, when, why, and whether it can be undone. With change_id it gives that "
                   "change's files and a diff, in which secrets appear as ****.",
    .result =
        "`changes`, each with `id`, `app`, `time`, `key`, `tool`, `command` or `path`, `reason`, "
        "`files` (a count), the first `paths`, `undoable` and if not `why_not`, `undone`, `undoes` "
        "if it is an undo, `irreversible` if its call was, and `app_started_since`. A [change of "
        "the setup](configuring.md) has `differences` and `left_behind`. With "
        "`change_id`, also `files` (`path`, and a "
        "`kind` of `created`, `modified`, `deleted`, `permissions`, or `renamed` with its `from`), "
        "`diff` and `truncated`.",
    .shape = FAN_OUT_SHAPE SHOW_SHAPE "changes[]{" LISTING_SHAPE "}",
    .scope = SCOPE_READ,
    .arguments =
        ARGUMENTS(&argument_app, &argument_shown_id,
                  ARGUMENT("key", ARGUMENT_TEXT, .help = "Only this key's."),
                  ARGUMENT("since", ARGUMENT_TEXT, .help = "Such as 2h."),
                  ARGUMENT("until", ARGUMENT_TEXT, .help = "Likewise."),
                  ARGUMENT("limit", ARGUMENT_INTEGER, "Most changes to list. Default 20.", 1, 200),
                  ARGUMENT("max_bytes", ARGUMENT_INTEGER,
                           "Most of the diff to return. Default 10240.", 1, WIRE_MAX_READ)),
    .covers_all_apps = true,
    .masks = true,
    .points_to = load_points_to,
    .pointer = &argument_shown_id,
    .check = changes_check,
    .uses = RECORDING_USES | USES_APPS,
    .run = changes_run,
};
