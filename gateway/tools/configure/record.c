#include "gateway/tools/configure/record.h"

#include "gateway/configure/edit.h"
#include "gateway/filter/mask.h"
#include "gateway/tools/configure/files.h"
#include "gateway/tools/configure/plan.h"
#include "gateway/tools/copies/layer_files.h"

enum { WRITE_SECONDS = 30, LONGEST_REASON = 500 };

static struct change_key key_of(const struct call *call, json_object *member) {
    return change_key_of(entry_of(json_get(member, "entry")).lineage,
                         json_get_text(call->memory, "change_id"));
}

static json_object *write_label(const struct call *call) {
    json_object *label = json_new_object();
    const char *reason = json_get_text(call->arguments, argument_reason.name);
    auto_free char *masked = reason ? mask_prose(reason) : NULL;
    json_set_text(label, "key", call->caller->key->name);
    json_set_text(label, "tool", call->tool->name);
    json_set_shared(label, "undoes", json_get(call->memory, "undoes"));
    json_set_shared(label, "irreversible", json_get(call->arguments, argument_irreversible.name));
    if (masked)
        json_set(label, "reason", json_new_bytes(masked, strnlen(masked, LONGEST_REASON)));
    return label;
}

static void on_stored(void *owner, json_object *rows, const struct error *err) {
    struct call *call = owner;
    if (err && !json_get_bool(stages_item(call), "may_lose_files"))
        stages_refuse(call, ERR_NOT_UNDOABLE, "the change could not be recorded: %s", err->text);
    else
        stages_next(call);
}

static void on_fetched(struct call *call, json_object *archives, json_object *names,
                       const struct error *err) {
    json_object *member = stages_item(call);
    if (err && err->kind != ERR_NOT_FOUND &&
        (err->kind == ERR_DISCONNECTED || !json_get_bool(member, "may_lose_files"))) {
        stages_refuse(call, err->kind == ERR_DISCONNECTED ? err->kind : ERR_NOT_UNDOABLE,
                      "the files that the old container holds could not be kept: %s", err->text);
        return;
    }
    if (err)
        call_note(call, "Not all that %s had written to its old container was kept: %s.",
                  json_get_text(member, "name"), err->text);
    json_set_shared(member, "left_behind", names);
    struct transaction *transaction = NULL;
    struct change_key key = key_of(call, member);
    auto_json *label = write_label(call);
    ledger_add_setup_head(call->services.ledger, &transaction, &key,
                          json_get_text_or(member, "new_id", json_get_text(member, "id")), label,
                          archives);
    store_run(call->services.ledger->store, &call->step, transaction, on_stored, call);
}

void record_keep_files(struct call *call) {
    json_object *member = stages_item(call);
    if (json_get_bool(member, "is_replaced") && json_get_bool(member, "keeps_files"))
        layer_files_fetch(call, member, LAYER_LEFT_BEHIND, on_fetched);
    else
        on_fetched(call, NULL, NULL, NULL);
}

static void on_image(struct call *call, json_object *image) {
    json_object *member = stages_item(call);
    auto_json *own = edit_own_of_app(json_get(call->scratch, "in_hand"), image);
    json_set(member, "values", edit_values(json_get(member, "edit"), own));
    stages_next(call);
}

static void on_container(struct call *call, json_object *container) {
    json_set(call->scratch, "in_hand", json_object_get(container));
    json_set_shared(call->memory, "helper_image", json_get(container, "Image"));
    if (container)
        stages_look(call, docker_inspect_image, json_get_text_or(container, "Image", "none"),
                    on_image);
    else
        stages_refuse(call, ERR_CHANGED_SINCE,
                      "someone else has removed the new container meanwhile");
}

void record_note_values(struct call *call) {
    json_object *member = stages_item(call);
    stages_look(call, docker_inspect,
                json_get_text_or(member, "new_id", json_get_text(member, "id")), on_container);
}

bool record_has_files(struct call *call) {
    return json_first_member(json_get(call->memory, "files")) && !json_get(call->memory, "reason");
}

// The request can be repeated, and after a lost connection that is the only way to know its
// outcome.
static void on_saved(void *owner, struct wire_view reply, const struct error *err) {
    enum { MAX_REPEATS = 240 };
    struct call *call = owner;
    if (err && err->kind == ERR_DISCONNECTED && stages_repeat(call, MAX_REPEATS))
        return;
    if (err)
        files_give_up(call, "%s", err->text);
    chore_finish(call->companion, stages_on_done, call);
}

void record_save_files(struct call *call) {
    auto_json *mounts = json_new_array();
    auto_wire fields = { 0 };
    json_each_member (member, json_get(call->memory, "files")) {
        json_object *file = json_member_value(member);
        size_t item = wire_open(&fields, TAG_ITEM);
        chore_add_bind(mounts, json_get_text(file, "root"), false);
        files_name(&fields, json_member_key(member), json_get_text(file, "root"));
        wire_put_text(&fields, TAG_OLD_DATA, json_get_text(file, "before"));
        wire_put_text(&fields, TAG_DATA, json_get_text(file, "after"));
        wire_put_number(&fields, TAG_SHARED, json_get_bool(file, "is_bound"));
        wire_close(&fields, item);
    }
    chore_open(call->services.chores, &call->companion,
               &(struct chore_request){ json_get_text(call->memory, "helper_image"), mounts });
    chore_ask(call->companion, WIRE_REWRITE, &fields, WRITE_SECONDS, on_saved, call);
}

static json_object *write_reversal(struct call *call) {
    json_object *reversal = json_new_object(), *apps = json_set_array(reversal, "apps");
    json_each (member, plan_members(call)) {
        if (text_is(json_get_text(member, "kind"), "follower"))
            continue;
        json_object *app = json_push_object(apps);
        json_set_text(app, "lineage", key_of(call, member).lineage);
        json_set_bool(app, "is_replica", json_get(member, "model"));
        for (const char *const *name = WORDS("edit", "values", "reverse"); *name; name++)
            json_set_shared(app, *name, json_get(member, *name));
    }
    json_set_shared(reversal, "files",
                    record_has_files(call) ? json_get(call->memory, "files") : NULL);
    return reversal;
}

// Any key that reaches the app is shown it, so it has no tags.
static json_object *write_summary(struct call *call, json_object *member) {
    json_object *summary = json_new_object(), *paths = json_set_array(summary, "paths"),
                *setup = json_set_object(summary, "setup"), *apps = json_set_array(setup, "apps");
    json_each_member (file, record_has_files(call) ? json_get(call->memory, "files") : NULL)
        json_push_text(paths, json_member_key(file));
    json_set_int(summary, "files", (int64_t)json_length(paths));
    json_set_shared(summary, "replaced", json_get(member, "id"));
    json_each (other, plan_members(call))
        json_push(apps, json_object_get(json_get(other, "name")));
    json_set_shared(setup, "differences", json_get(member, "differences"));
    json_set_shared(setup, "left_behind", json_get(member, "left_behind"));
    json_set_shared(setup, "patch",
                    record_has_files(call) ? json_get(call->memory, "patch") : NULL);
    auto_free char *text = mask_drop_tags(json_line(summary));
    json_drop(&summary);
    json_parse(text, strlen(text), strlen(text), &summary, &(struct error){ 0 });
    return summary;
}

static void on_finished(void *owner, json_object *rows, const struct error *err) {
    struct call *call = owner;
    json_object *change = json_set_object(call->result, "change");
    auto_json *summary = write_summary(call, NULL);
    json_set_shared(change, "id", json_get(call->memory, "change_id"));
    json_set_shared(change, "files", json_get(summary, "files"));
    json_set_shared(change, "paths", json_get(summary, "paths"));
    json_set_bool(change, "undoable", !err);
    json_set_text(change, "reason", err ? err->text : NULL);
    stages_next(call);
}

void record_finish(struct call *call) {
    struct transaction *transaction = NULL;
    auto_json *reversal = write_reversal(call);
    json_each (member, plan_members(call)) {
        struct change_key key = key_of(call, member);
        auto_json *summary = write_summary(call, member);
        ledger_add_setup_end(&transaction, &key, summary, reversal,
                             json_get_text(call->memory, "undoes"));
    }
    store_run(call->services.ledger->store, &call->step, transaction, on_finished, call);
}
