#include "gateway/tools/configure/edits.h"

#include <inttypes.h>

#include "gateway/configure/asked.h"
#include "gateway/configure/edit.h"
#include "gateway/filter/known.h"
#include "gateway/filter/mask.h"
#include "gateway/history/rows.h"
#include "gateway/history/setup.h"
#include "gateway/tools/configure/plan.h"

static void on_setups(void *owner, json_object *rows, const struct error *err) {
    struct call *call = owner;
    json_set_shared(plan_facts(call, stages_item(call)), "setups", rows);
    stages_on_done(call, err);
}

static void on_history_written(void *owner, const struct error *unused) {
    struct call *call = owner;
    rows_read_setups(call->services.history->store, &call->step,
                     entry_of(json_get(stages_item(call), "entry")).lineage, on_setups, call);
}

void edits_read_history(struct call *call) {
    history_await(call->services.history, &call->step,
                  json_get(plan_facts(call, stages_item(call)), "app"), on_history_written, call);
}

static json_object *own_of(json_object *facts) {
    if (!json_get(facts, "own"))
        json_set(facts, "own", edit_own_of_app(json_get(facts, "app"), json_get(facts, "image")));
    return json_get(facts, "own");
}

static void learn_secrets(struct strings *secrets, json_object *variables) {
    json_each (variable, variables) {
        const char *text = json_object_get_string(variable);
        auto_spans spans = { 0 };
        variable_find_secrets(text, &spans);
        spans_tidy(&spans);
        spans_each (span, &spans) {
            auto_free char *secret = xstrndup(text + span->start, span->end - span->start);
            strings_add(secrets, secret);
        }
    }
}

// A tag counts if it is that of a secret of any app that the key may enter.
static void gather_secrets(const struct call *call, struct strings *secrets) {
    json_each (known, json_get(call->scratch, "known")) {
        json_object *app = json_get_bool(known, "is_open") ? json_get(known, "app") : NULL;
        learn_secrets(secrets, json_get(json_get(app, "Config"), "Env"));
        known_learn(secrets, app);
        json_each (row, json_get(known, "setups"))
            learn_secrets(secrets, json_get(json_get(row, "setup"), "env"));
    }
}

// Returns the first tag that stands for no secret, or NULL.
static const char *put_secrets_back(json_object *value, const struct strings *secrets) {
    const char *unknown = NULL, *text = json_as_text(value);
    auto_buf plain = { 0 };
    json_each (item, value)
        unknown = unknown ? unknown : put_secrets_back(item, secrets);
    json_each_member (member, value)
        unknown = unknown ? unknown : put_secrets_back(json_member_value(member), secrets);
    if (text && !(unknown = mask_put_back(&plain, text, strlen(text), secrets)))
        json_object_set_string(value, buf_text(&plain));
    return unknown;
}

static int check_unset(json_object *edit, json_object *facts, struct error *err) {
    auto_json *inherited =
        edit_read_variables(json_get(json_get(json_get(facts, "image"), "Config"), "Env"));
    json_each_member (member, json_get(edit, "env")) {
        const char *name = json_member_key(member);
        if (!json_member_value(member) && json_get(inherited, name) &&
            !json_get(json_get(own_of(facts), "env"), name))
            return error_set(err, ERR_INVALID,
                             "unset_env: %s comes from the image, so it cannot be unset; give it "
                             "another value, or an empty one",
                             name);
    }
    return 0;
}

static int begin_from_arguments(struct call *call, json_object *member, struct error *err) {
    json_object *edit = json_copy(json_get(call->scratch, "asked"));
    const char *text = json_line(edit);
    auto_strings secrets = { 0 };
    json_set(member, "edit", edit);
    if (mask_find_tag(text, strlen(text)))
        gather_secrets(call, &secrets);
    const char *unknown = put_secrets_back(edit, &secrets);
    if (unknown)
        return error_set(err, ERR_INVALID,
                         "%.*s stands for no secret of an app that this key may enter. Inspect the "
                         "app again, or write the value itself",
                         MASK_TAG_LENGTH, unknown);
    return check_unset(edit, plan_facts(call, member), err);
}

static bool differs(json_object *setup, json_object *other) {
    for (const char *const *name =
             WORDS("image_id", "env", "command", "healthcheck", "networks", EDIT_LIMITS);
         *name; name++)
        if (!json_reads_alike(json_get(setup, *name), json_get(other, *name)))
            return true;
    auto_json *own = edit_own_of_setup(setup, NULL), *wanted = edit_own_of_setup(other, NULL),
              *left = json_new_array(), *edit = edit_between(own, wanted, left);
    return json_get(edit, "mounts");
}

// "Previous" is the last that a configure can tell from the present one, and that was not itself
// rolled back.
static int begin_from_revision(struct call *call, json_object *member, struct error *err) {
    json_object *facts = plan_facts(call, member), *found = NULL;
    int64_t number = asked_revision(call->arguments, err);
    auto_json *present = setup_read(json_get(facts, "app"), NULL);
    json_each (row, json_get(facts, "setups"))
        if (!found && (number ? json_get_int(row, "number") == number
                              : !json_get_int(row, "was_rolled_back") &&
                                    differs(present, json_get(row, "setup"))))
            found = row;
    if (!found)
        return error_set(err, ERR_NOT_FOUND,
                         "%s has no %s revision, as far as the gateway has seen; its history shows "
                         "those that are kept",
                         json_get_text(member, "name"), number ? "such" : "earlier");
    json_set_shared(facts, "revision", json_get(found, "setup"));
    json_set_shared(call->result, "revision", json_get(found, "number"));
    json_object *edit = json_set_object(member, "edit");
    json_set_shared(edit, "image", json_get(json_get(found, "setup"), "image"));
    json_set_shared(edit, "image_id", json_get(json_get(found, "setup"), "image_id"));
    return 0;
}

static json_object *find_undone(const struct call *call, json_object *member) {
    json_each (app, json_get(json_get(call->scratch, "undone"), "apps"))
        if (json_object_equal(json_get(app, "lineage"),
                              json_get(json_get(member, "entry"), "lineage")))
            return app;
    return NULL;
}

// An image may have got another name, and swap follows from the memory.
static int begin_from_change(struct call *call, json_object *member, struct error *err) {
    json_object *undone = find_undone(call, member), *left = json_get(undone, "values");
    auto_json *now = edit_values(json_get(undone, "edit"), own_of(plan_facts(call, member)));
    json_set(member, "edit", undone ? json_copy(json_get(undone, "reverse")) : json_new_object());
    json_each_member (field, json_get_bool(call->arguments, "force") ? NULL : now)
        if (!text_is_one_of(json_member_key(field), WORDS("image", "swap")) &&
            !json_reads_alike(json_member_value(field), json_get(left, json_member_key(field))))
            return error_set(err, ERR_CHANGED_SINCE,
                             "the %s of %s has been changed since, so nothing was undone. Undo the "
                             "later change first, or force this one",
                             json_member_key(field), json_get_text(member, "name"));
    return 0;
}

void edits_begin(struct call *call) {
    struct error err;
    int result = (json_get(call->scratch, "undone") ? begin_from_change
                  : json_get(call->arguments, "revision")
                      ? begin_from_revision
                      : begin_from_arguments)(call, stages_item(call), &err);
    own_of(plan_facts(call, stages_item(call)));
    stages_on_done(call, result < 0 ? &err : NULL);
}

static void note_what_stays(struct call *call, json_object *facts, json_object *left) {
    auto_json *present = setup_read(json_get(facts, "app"), NULL);
    auto_buf stays = { 0 };
    for (const char *const *name = WORDS("ports", "read_only"); *name; name++)
        if (!json_object_equal(json_get(present, *name),
                               json_get(json_get(facts, "revision"), *name)))
            buf_join(&stays, ", ", *name);
    json_each (path, left)
        buf_format(&stays, "%sthe mount at %s", stays.length ? ", " : "", json_as_text(path));
    if (stays.length)
        call_note(call, "That revision also differs in what only the owner can change: %s.",
                  stays.data);
}

void edits_follow_revision(struct call *call) {
    json_object *member = stages_item(call), *facts = plan_facts(call, member);
    if (json_get(facts, "revision")) {
        auto_json *wanted =
                      edit_own_of_setup(json_get(facts, "revision"), json_get(facts, "new_image")),
                  *left = json_new_array();
        json_object *edit = edit_between(own_of(facts), wanted, left);
        if (json_get(edit, "image"))
            json_set_shared(edit, "image", json_get(member, "image"));
        json_set(member, "edit", edit);
        note_what_stays(call, facts, left);
    }
    stages_next(call);
}

// Under the runtime for GPUs, these choose the host's devices, or reach a hook that runs as its
// root.
static int check_variables(json_object *edit, json_object *app, struct error *err) {
    if (!strstr(json_get_text_or(json_get(app, "HostConfig"), "Runtime", ""), "nvidia"))
        return 0;
    json_each_member (member, json_get(edit, "env"))
        if (text_starts(json_member_key(member), "NVIDIA_") ||
            text_starts(json_member_key(member), "LD_"))
            return error_set(err, ERR_FORBIDDEN,
                             "under this app's runtime %s reaches the host, so only the owner can "
                             "change it",
                             json_member_key(member));
    return 0;
}

static void copy_model(struct call *call, json_object *member) {
    json_object *undone = find_undone(call, member);
    json_set_object(member, "edit");
    json_each (model, plan_members(call)) {
        if (!json_object_equal(json_get(model, "id"), json_get(member, "model")))
            continue;
        json_object *edit = json_copy(json_get(model, "edit"));
        json_set(member, "edit", edit);
        // Its anonymous volumes are its own.
        json_set_shared(edit, "mounts", json_get(json_get(undone, "reverse"), "mounts"));
    }
}

void edits_share(struct call *call) {
    struct error err;
    json_each (member, plan_members(call))
        if (!text_is(json_get_text(member, "kind"), "named"))
            copy_model(call, member);
    json_each (member, plan_members(call)) {
        json_object *facts = plan_facts(call, member), *edit = json_get(member, "edit");
        edit_complete(edit, own_of(facts));
        json_set(member, "reverse", edit_reverse(edit, own_of(facts)));
        if (asked_check_limits(edit, docker_info(call->services.site->docker), &err) < 0 ||
            check_variables(edit, json_get(facts, "app"), &err) < 0) {
            stages_fail(call, &err);
            return;
        }
    }
    stages_next(call);
}
