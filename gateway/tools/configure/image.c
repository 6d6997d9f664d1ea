#include "gateway/tools/configure/image.h"

#include "base/clone_name.h"
#include "gateway/history/identity.h"
#include "gateway/procedures/procedures.h"
#include "gateway/tools/configure/plan.h"
#include "reconcile/images.h"
#include "reconcile/plan/labels.h"

struct search {
    char *name, *id;   // the second is NULL if any image of that name will do
    char *digested;    // REPOSITORY@DIGEST, or NULL
    const char *tried; // one of those three
    bool has_pulled;
};

static void search_clear(void *state) {
    struct search *search = state;
    free(search->name);
    free(search->id);
    free(search->digested);
}

static json_object *facts_of(const struct call *call) {
    return plan_facts(call, stages_item(call));
}

static const char *present_name(const struct call *call) {
    return json_get_text_or(json_get(json_get(facts_of(call), "app"), "Config"), "Image", "");
}

// The container would have the label from its image too, and that does not opt in.
static bool loses_its_opt_in(const struct call *call, json_object *image) {
    json_object *app = json_get(facts_of(call), "app");
    auto_json *labels = json_copy(container_labels(app)),
              *inherited = labels_pick_ours(container_labels(image));
    labels_drop_inherited(labels, inherited, call->services.site->policy);
    return !labels_opt_in(
        labels, strings_match(&call->services.site->policy->include, container_name(app)));
}

static void settle(struct call *call, const char *name, json_object *image) {
    json_object *member = stages_item(call), *edit = json_get(member, "edit");
    if (loses_its_opt_in(call, image)) {
        stages_refuse(call, ERR_FORBIDDEN, "with %s this would no longer be an app: %s", name,
                      LABELS_ONLY_THE_IMAGE);
        return;
    }
    json_set_text(member, "image", name);
    json_set_shared(facts_of(call), "new_image", image);
    if (json_get(edit, "image")) {
        if (!text_is(name, json_get_text(edit, "image")))
            json_set_bool(member, "is_renamed", true);
        json_set_text(edit, "image", name);
        json_set_shared(edit, "image_id", json_get(image, "Id"));
    } else if (!text_is(name, present_name(call))) {
        call_note(call,
                  "The name %s now means another image, so the container keeps its own as %s. The "
                  "owner's next `compose up` takes the other.",
                  present_name(call), name);
    }
    stages_next(call);
}

static void on_image(struct call *call, json_object *image);

static void try_name(struct call *call, const char *name) {
    ((struct search *)call->state)->tried = name;
    stages_look(call, docker_inspect_image, name, on_image);
}

static void on_pulled(void *owner, const struct error *err) {
    struct call *call = owner;
    struct search *search = call->state;
    search->has_pulled = true;
    if (!stages_failed(call, err && err->kind == ERR_DISCONNECTED ? err : NULL))
        try_name(call, search->name);
}

static const char *name_to_pull(const struct search *search) {
    return search->digested ? search->digested : search->name;
}

static void pull(struct call *call) {
    auto_free char *words = xformat("pulling %s", name_to_pull(call->state));
    procedure_tell(call, words);
    images_fetch(call->services.site->images, &call->step,
                 &(struct image){ name_to_pull(call->state) }, false, on_pulled, call);
}

static void refuse_missing(struct call *call, const char *cause) {
    const struct search *search = call->state;
    if (search->id)
        stages_refuse(call, ERR_NOT_FOUND,
                      "the image that %s was then (%.19s) is no longer on this host, and cannot be "
                      "pulled%s%.400s. Name another tag",
                      search->name, search->id, cause ? ": " : "", cause ? cause : "");
    else
        stages_refuse(call, ERR_NOT_FOUND,
                      "image %s is not on this host, and cannot be pulled: %.400s. Check its tag",
                      search->name, cause ? cause : "the Engine gave no reason");
}

// A plan alone pulls nothing, so the present image stands in for the new one.
static void on_registry(void *owner, const struct docker_reply *reply, const struct error *err) {
    struct call *call = owner;
    const struct search *search = call->state;
    if (err && !strstr(err->text, "no reason given")) {
        refuse_missing(call, err->text);
        return;
    }
    call_note(call, "%s is yet to be pulled, so what it sets by itself is not shown.",
              search->name);
    settle(call, search->name, json_get(facts_of(call), "image"));
}

static void on_any_image(struct call *call, json_object *image) {
    const struct search *search = call->state;
    const char *cause = images_cause(call->services.site->images, search->name);
    bool is_update = text_is(search->name, present_name(call)) && !strchr(search->name, '@') &&
                     !clone_id_of(call->app->name) && !text_starts(search->name, "sha256:");
    if (!image && plan_is_all(call)) {
        docker_find_in_registry(call->services.site->docker, &call->step, search->name, on_registry,
                                call);
    } else if (!search->has_pulled && !plan_is_all(call) && (!image || is_update)) {
        pull(call);
    } else if (!image) {
        refuse_missing(call, cause);
    } else {
        if (search->has_pulled && cause)
            call_note(call, "The pull failed, so this host's %s is used: %.300s.", search->name,
                      cause);
        if (search->has_pulled && is_update)
            json_set_shared(stages_item(call), "tagged_before",
                            json_get(json_get(facts_of(call), "app"), "Image"));
        settle(call, search->name, image);
    }
}

static void pin(struct call *call, json_object *image) {
    const struct search *search = call->state;
    auto_free char *repository = identity_repository(search->name),
                   *name = xformat("%s:sidebox-%.12s", repository, search->id + strlen("sha256:"));
    json_set_text(stages_item(call), "pin", search->id);
    settle(call, name, image);
}

static void on_image(struct call *call, json_object *image) {
    const struct search *search = call->state;
    if (!search->id)
        on_any_image(call, image);
    else if (text_is(json_get_text(image, "Id"), search->id) && search->tried != search->id)
        settle(call, search->tried, image);
    else if (search->tried != search->id)
        try_name(call,
                 search->tried == search->name && search->digested ? search->digested : search->id);
    else if (image)
        pin(call, image);
    else if (!search->has_pulled &&
             (search->digested || !text_is(search->name, present_name(call))))
        pull(call);
    else
        refuse_missing(call, images_cause(call->services.site->images, name_to_pull(search)));
}

// Lends the setup of the newest revision that ran an image of this name or ID.
static json_object *find_run(const struct call *call, const char *name) {
    const char *digits = text_starts(name, "sha256:") ? name + strlen("sha256:") : name;
    json_each (row, json_get(facts_of(call), "setups")) {
        json_object *setup = json_get(row, "setup");
        const char *id = strchr(json_get_text_or(setup, "image_id", ":"), ':');
        if (text_is(json_get_text(setup, "image"), name) ||
            (id && strlen(digits) >= SHORT_ID_LENGTH && text_starts(id + 1, digits)))
            return setup;
    }
    return NULL;
}

static bool is_of_same_repository(const char *name, const char *other) {
    auto_free char *one = identity_repository(name), *another = identity_repository(other);
    return text_is(one, another) && !text_starts(one, "sha256:");
}

void image_choose(struct call *call) {
    json_object *edit = json_get(stages_item(call), "edit"), *app = json_get(facts_of(call), "app");
    const char *name = json_get_text_or(edit, "image", present_name(call)),
               *id = json_get(edit, "image") ? json_get_text(edit, "image_id")
                                             : json_get_text(app, "Image");
    bool is_foreign = !id && !is_of_same_repository(name, present_name(call));
    json_object *run = id || is_foreign ? find_run(call, id ? id : name) : NULL;
    if (is_foreign && !run) {
        stages_refuse(call, ERR_FORBIDDEN,
                      "image: %s is not of the repository of %s, and this app has not run it, so "
                      "only its owner can choose it",
                      name, present_name(call));
        return;
    }
    name = is_foreign ? json_get_text_or(run, "image", name) : name;
    const char *digest = json_get_text(run, "image_digest");
    auto_free char *repository = identity_repository(name);
    struct search *search = call_new_state(call, sizeof *search, search_clear);
    *search =
        (struct search){ xstrdup(name), xstrdup(is_foreign ? json_get_text(run, "image_id") : id),
                         digest ? xformat("%s@%s", repository, digest) : NULL };
    try_name(call, search->name);
}
