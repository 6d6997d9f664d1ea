#include "gateway/tools/configure/foresight.h"

#include <inttypes.h>

#include "base/path.h"
#include "gateway/compose/patch.h"
#include "gateway/compose/project.h"
#include "gateway/compose/wishes.h"
#include "gateway/configure/clone.h"
#include "gateway/configure/flags.h"
#include "gateway/configure/recreate.h"
#include "gateway/history/setup.h"
#include "gateway/tools/configure/files.h"
#include "gateway/tools/configure/plan.h"
#include "gateway/tools/copies/layer_files.h"

// Compose writes a secret or a config that is no file of the host's into the container itself.
static void note_carried(json_object *member, json_object *service) {
    json_object *paths = json_set_array(member, "carried");
    for (const char *const *kind = WORDS("secrets", "configs"); *kind; kind++)
        json_each (item, json_get(service, *kind)) {
            auto_free char *path =
                path_clean(text_is(*kind, "secrets") ? "/run/secrets" : "/",
                           json_get_text_or(item, "target", json_get_text_or(item, "source", "")));
            if (!text_is(path, "/"))
                json_push_text(paths, path);
        }
}

static bool follows_replaced(const struct call *call, json_object *member) {
    json_each (other, plan_members(call))
        if (json_object_equal(json_get(other, "id"), json_get(member, "leader")))
            return json_get_bool(other, "is_replaced");
    return false;
}

// Only another name for the same image, which nobody asked for, is no reason to replace it.
static bool has_news(json_object *differences, json_object *edit) {
    json_each (difference, differences)
        if (!text_is(json_get_text(difference, "field"), "image") || json_get(edit, "image"))
            return true;
    return false;
}

void foresight_write_request(struct call *call) {
    json_object *member = stages_item(call), *facts = plan_facts(call, member),
                *app = json_get(facts, "app"), *service = files_service(call, member);
    struct recreation recreation = { app,
                                     json_get(facts, "image"),
                                     json_get(facts, "new_image"),
                                     json_get(member, "edit"),
                                     json_get_text(member, "image"),
                                     service,
                                     json_get(call->scratch, "present") };
    json_object *request = recreate_request(&recreation);
    auto_json *before = setup_read(app, NULL), *after = recreate_foresee(&recreation, request);
    json_object *differences = setup_differences(before, after, true);
    json_each (difference, differences)
        json_set_shared(difference, "app", json_get(member, "name"));
    bool is_replaced = has_news(differences, recreation.edit) || follows_replaced(call, member);
    json_set(member, "request", request);
    json_set_shared(member, "mounts", json_get(after, "mounts"));
    json_set(member, "differences",
             is_replaced ? differences : (json_object_put(differences), json_new_array()));
    json_set_bool(member, "is_replaced", is_replaced);
    json_set_shared(member, "policy", json_get(json_get(app, "HostConfig"), "RestartPolicy"));
    note_carried(member, service);
    auto_json *given = clone_list_files(app);
    json_each (path, given)
        json_push_new(json_get(member, "carried"), path);
    if (is_replaced && json_get(service, "post_start"))
        call_note(
            call,
            "The post_start of %s is not run, since sidebox runs nothing that a compose file says.",
            json_get_text(member, "name"));
    stages_next(call);
}

// How many open files the Engine may grant shows only when it starts a container.
bool foresight_needs_trial(struct call *call) {
    json_object *member = stages_item(call);
    return member_is_named(call) && member_is_replaced(call) &&
           json_get_int(json_get(member, "edit"), "most_files") >
               json_get_int(json_get(member, "reverse"), "most_files");
}

static void on_tried(void *owner, struct wire_view reply, const struct error *err) {
    struct call *call = owner;
    if (err && (strstr(err->text, "rlimit") || strstr(err->text, "RLIMIT")))
        stages_refuse(call, ERR_INVALID,
                      "open_files: this host cannot give %" PRId64 "; ask for fewer",
                      json_get_int(json_get(stages_item(call), "edit"), "most_files"));
    else
        chore_finish(call->companion, stages_on_done, call);
}

void foresight_try_limits(struct call *call) {
    json_object *member = stages_item(call), *body = json_get(json_get(member, "request"), "body");
    auto_json *limits = json_new_object();
    json_set_shared(limits, "Ulimits", json_get(json_get(body, "HostConfig"), "Ulimits"));
    chore_open(
        call->services.chores, &call->companion,
        &(struct chore_request){ json_get_text(json_get(plan_facts(call, member), "app"), "Image"),
                                 .settings = limits });
    chore_ask(call->companion, WIRE_HELLO, &(struct wire_out){ 0 }, 10, on_tried, call);
}

bool foresight_keeps_files(struct call *call) {
    return member_is_replaced(call) && json_get_bool(stages_item(call), "keeps_files");
}

static void on_weighed(struct call *call, json_object *archives, json_object *names,
                       const struct error *err) {
    json_object *member = stages_item(call);
    struct error refusal;
    json_set_shared(member, "left_behind", names);
    if (!err || json_get_bool(member, "may_lose_files")) {
        stages_next(call);
        return;
    }
    error_format(
        &refusal, ERR_NOT_UNDOABLE,
        "%s has written files to its container that a new one would lack, such as %.200s, and "
        "a change cannot keep them: %.400s. Copy them to a volume first, or list them in the "
        "label sandbox.undo-skip",
        json_get_text(member, "name"), json_as_text(json_at(names, 0)) ?: "(not known)", err->text);
    if (!json_get_bool(call->arguments, argument_irreversible.name))
        refusal.advice = ADVICE_GO_WITHOUT_UNDO;
    stages_fail(call, &refusal);
}

void foresight_weigh_files(struct call *call) {
    layer_files_fetch(call, stages_item(call), LAYER_LEFT_BEHIND, on_weighed);
}

static void learn_variables(struct masker *masker, json_object *variables) {
    auto_json *container = json_new_object();
    json_object *list = json_set_array(json_set_object(container, "Config"), "Env");
    json_each_member (member, variables) {
        auto_free char *item = xformat("%s=%s", json_member_key(member),
                                       json_as_text(json_member_value(member)) ?: "");
        json_push_text(list, item);
    }
    masker_learn(masker, container);
}

static void learn_secrets(const struct call *call, struct masker *masker) {
    json_each (member, plan_members(call)) {
        masker_learn(masker, json_get(plan_facts(call, member), "app"));
        learn_variables(masker, json_get(json_get(member, "edit"), "env"));
    }
    json_each_member (service, json_get(json_get(call->scratch, "config"), "services"))
        learn_variables(masker, json_get(json_member_value(service), "environment"));
}

static bool is_yaml(json_object *project, const char *path) {
    auto_json *paths = project_list_yaml(project);
    json_each (item, paths)
        if (text_is(json_as_text(item), path))
            return true;
    return false;
}

static void on_hunks(void *owner, json_object *rows, const struct error *err) {
    struct call *call = owner;
    json_object *project = json_get(call->scratch, "project");
    const char *folder = json_get_text(project, "folder");
    auto_masker masker = { .has_tags = true };
    auto_buf patch = { 0 };
    size_t row = 0;
    learn_secrets(call, &masker);
    json_each_member (file, json_get(call->memory, "files")) {
        const char *path = json_member_key(file);
        patch_add_file(&patch, path_within(path, folder) ? path_below(path, folder) : path + 1,
                       json_get_text_or(json_at(rows, row++), "hunks", ""), &masker,
                       !is_yaml(project, path));
    }
    json_set_text(call->memory, "patch", buf_text(&patch));
    stages_on_done(call, err);
}

// With no edit that is proven, the owner gets the values to put in by hand.
static void write_stand_in(struct call *call) {
    auto_masker masker = { .has_tags = true };
    auto_json *wishes = files_list_wishes(call);
    auto_free char *snippet = wishes_write_snippet(wishes);
    auto_buf patch = { 0 };
    learn_secrets(call, &masker);
    auto_free char *masked = json_length(wishes) ? patch_mask_yaml(snippet, &masker) : xstrdup("");
    buf_add_text(&patch, masked);
    json_each (member, plan_members(call)) {
        json_object *facts = plan_facts(call, member);
        auto_free char *flags = flags_write(json_get(member, "edit"), FLAGS_OF_RUN);
        if (*flags && !recreate_is_of_compose(json_get(facts, "app"), json_get(facts, "image")))
            buf_format(&patch, "# for the `docker run` of %s\n%s\n", json_get_text(member, "name"),
                       flags);
    }
    json_set_text(call->memory, "patch", buf_text(&patch));
}

// A line around an edit may be another service's, so the patch has no context.
void foresight_write_patch(struct call *call) {
    struct transaction *transaction = NULL;
    json_each_member (file, json_get(call->memory, "files"))
        transaction_add(&transaction, "SELECT diff(?, ?, 0) AS hunks",
                        VALUES(value_text(json_get_text(json_member_value(file), "before")),
                               value_text(json_get_text(json_member_value(file), "after"))));
    if (transaction) {
        store_run(call->services.ledger->store, &call->step, transaction, on_hunks, call);
        return;
    }
    write_stand_in(call);
    stages_next(call);
}

void foresight_describe(struct call *call) {
    json_object *result = call->result, *apps = json_set_array(result, "apps"),
                *differences = json_set_array(result, "differences"),
                *left = json_set_array(result, "left_behind");
    json_each (member, plan_members(call)) {
        json_push(apps, json_object_get(json_get(member, "name")));
        json_each (difference, json_get(member, "differences"))
            json_push(differences, json_object_get(difference));
        json_each (name, json_get(member, "left_behind"))
            json_push_new(left, name);
    }
    json_set_shared(result, "patch", json_get(call->memory, "patch"));
    json_set_shared(result, "reason", json_get(call->memory, "reason"));
}

// An image that a plan has not pulled has no ID yet.
char *foresight_prove(const struct call *call) {
    auto_json *all = json_new_array();
    json_each (member, plan_members(call)) {
        json_object *edit = json_copy(json_get(member, "edit"));
        json_object_object_del(edit, "image_id");
        json_push(all, edit);
        json_push(all, json_object_get(json_get(member, "id")));
    }
    json_push(all, json_object_get(json_get(call->memory, "files")));
    const char *text = json_line(all);
    return xstrdup(crypto_sha256(text, strlen(text)).hex);
}
