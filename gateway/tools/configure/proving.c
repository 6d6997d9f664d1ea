#include "gateway/tools/configure/proving.h"

#include "base/pattern.h"
#include "gateway/compose/proof.h"
#include "gateway/compose/rewrite.h"
#include "gateway/compose/wishes.h"
#include "gateway/tools/configure/files.h"
#include "gateway/tools/configure/plan.h"

enum { COMPOSE_SECONDS = 20, MAX_PLACEHOLDERS = 32 };

static json_object *undone_files(const struct call *call) {
    return json_get(json_get(call->scratch, "undone"), "files");
}

static void put_formatted(struct wire_out *fields, enum wire_tag tag, const char *lead,
                          const char *value) {
    auto_free char *text = xformat("%s%s", lead, value);
    wire_put_text(fields, tag, text);
}

static void run_compose(struct call *call, chore_done *done) {
    json_object *project = files_project(call);
    auto_free char *root = files_root(call, files_folder(call));
    auto_wire fields = { 0 };
    files_name(&fields, files_folder(call), root);
    json_each_member (file, json_get(project, "files")) {
        size_t item = wire_open(&fields, TAG_ITEM);
        wire_put_text(&fields, TAG_PATH, json_member_key(file));
        wire_put_text(&fields, TAG_DATA, json_get_text(json_member_value(file), "edited"));
        wire_close(&fields, item);
    }
    wire_put_number(&fields, TAG_SHARED, json_get_bool(call->scratch, "mounts_more"));
    put_formatted(&fields, TAG_ARGUMENT, "--project-name=", json_get_text(project, "name"));
    put_formatted(&fields, TAG_ARGUMENT, "--project-directory=", files_folder(call));
    json_each (path, json_get(project, "listed"))
        put_formatted(&fields, TAG_ARGUMENT, "--file=", json_as_text(path));
    json_each (path,
               json_get_bool(project, "has_env_files") ? json_get(project, "env_files") : NULL)
        put_formatted(&fields, TAG_ARGUMENT, "--env-file=", json_as_text(path));
    for (const char *const *word = WORDS("--profile=*", "config", "--format=json"); *word; word++)
        wire_put_text(&fields, TAG_ARGUMENT, *word);
    put_formatted(&fields, TAG_ENV, "PWD=", files_folder(call));
    for (const char *const *variable =
             WORDS("HOME=/nonexistent", "COMPOSE_EXPERIMENTAL_GIT_REMOTE=false",
                   "COMPOSE_EXPERIMENTAL_OCI_REMOTE=false");
         *variable; variable++)
        wire_put_text(&fields, TAG_ENV, *variable);
    json_each (name, json_get(call->scratch, "placeholders"))
        put_formatted(&fields, TAG_ENV, json_as_text(name), "=1");
    chore_ask(call->companion, WIRE_COMPOSE, &fields, COMPOSE_SECONDS, done, call);
}

static json_object *read_config(struct wire_view reply) {
    struct wire_view output = wire_get(reply, TAG_STDOUT);
    return wire_number(reply, TAG_EXIT_CODE) ? NULL
                                             : wishes_read_config(output.data, output.length);
}

// Compose's errors quote the files, so a key is told only what kind of error it was.
static char *explain_failure(const char *said) {
    static struct pattern unknown_key = { "[Aa]dditional propert(y|ies) '?([a-z_]{1,40})" };
    auto_free char *key = pattern_part(&unknown_key, said, 2);
    if (key)
        return xformat(
            "the compose that checks an edit does not know the key `%s`; the operator can "
            "name a newer one with --compose-image",
            key);
    return xstrdup(
        strstr(said, "no such file") || strstr(said, "not found")
            ? "the project needs a file that is missing, or lies outside its folder"
            : "`docker compose config` fails on the project; its owner can run that to see why");
}

// The end has the error, and a pattern is tried only on a text's start.
static char *read_complaint(struct wire_view reply) {
    enum { KEPT = 900 };
    struct wire_view said = wire_get(reply, TAG_STDERR);
    size_t cut = said.length > KEPT ? said.length - KEPT : 0;
    return wire_copy((struct wire_view){ said.data ? said.data + cut : "", said.length - cut });
}

// The owner's shell may have had variables that the files require.
static void on_present_config(void *owner, struct wire_view reply, const struct error *err) {
    static struct pattern unparsed = { "(^|[ \n])yaml: " };
    static struct pattern required = { "required variable ([A-Za-z0-9_]+) is missing" };
    struct call *call = owner;
    json_object *config = err ? NULL : read_config(reply),
                *placeholders = json_ensure_array(call->scratch, "placeholders");
    auto_free char *said = read_complaint(reply), *missing = pattern_part(&required, said, 1),
                   *why = err ? xstrdup(err->text) : explain_failure(said);
    json_set(call->scratch, "config", config);
    if (!config && missing && json_length(placeholders) < MAX_PLACEHOLDERS) {
        json_push_text(placeholders, missing);
        run_compose(call, on_present_config);
    } else if (!config && pattern_is_in(&unparsed, said) && !json_get(call->scratch, "undone")) {
        files_refuse_unparsed(call, "one of the project's files",
                              "`docker compose config` says where");
    } else {
        json_set_text(call->scratch, "lacks_compose", config ? NULL : why);
        stages_next(call);
    }
}

void proving_ask_compose(struct call *call) {
    if (files_are_open(call) && json_get_bool(call->scratch, "has_compose"))
        run_compose(call, on_present_config);
    else
        stages_next(call);
}

static void begin_from(struct call *call, const char *side) {
    json_each_member (undone, undone_files(call))
        for (const char *const *name = WORDS("base", "edited"); *name; name++)
            json_set_shared(
                json_get(json_get(files_project(call), "files"), json_member_key(undone)), *name,
                json_get(json_member_value(undone), side));
}

// A forced undo keeps what was written since, and puts only the old values back.
static void note_conflict(struct call *call, const char *what) {
    json_set_bool(call->scratch, "has_conflict", true);
    if (json_get_bool(call->arguments, "force"))
        stages_next(call);
    else
        stages_refuse(call, ERR_CHANGED_SINCE,
                      "%.300s has been changed since, so nothing was undone. Undo the later change "
                      "first; or force this one, which puts back only its own values",
                      what);
}

static bool has_member(const struct call *call, const char *service) {
    json_each (member, plan_members(call))
        if (text_is(files_service_name(call, member), service))
            return true;
    return false;
}

// Another service may have come to use a variable that the change had assigned.
static void on_restored_config(void *owner, struct wire_view reply, const struct error *err) {
    struct call *call = owner;
    auto_json *config = err ? NULL : read_config(reply);
    bool spares_others = config;
    json_each_member (service, json_get(json_get(call->scratch, "config"), "services"))
        spares_others &=
            has_member(call, json_member_key(service)) ||
            json_object_equal(json_member_value(service),
                              json_get(json_get(config, "services"), json_member_key(service)));
    if (spares_others) {
        json_set_shared(call->scratch, "config", config);
        stages_next(call);
    } else {
        begin_from(call, "after");
        note_conflict(call, "another file of the project");
    }
}

void proving_restore(struct call *call) {
    json_each_member (undone, undone_files(call))
        if (!files_are_open(call) ||
            !json_object_equal(
                json_get(json_get(json_get(files_project(call), "files"), json_member_key(undone)),
                         "text"),
                json_get(json_member_value(undone), "after"))) {
            note_conflict(call, json_member_key(undone));
            return;
        }
    begin_from(call, "before");
    if (undone_files(call) && files_have_config(call))
        run_compose(call, on_restored_config);
    else
        stages_next(call);
}

static void try_rewrite(struct call *call);

// A variable that proves to be shared is left alone. If none stands out, they all are.
static bool share_variables(struct call *call, json_object *strays) {
    json_object *assigned = json_get(call->scratch, "assigned"),
                *shared = json_get(call->scratch, "shared");
    int before = json_object_object_length(shared);
    json_each_member (variable, assigned)
        json_each (stray, strays)
            if (strstr(json_as_text(stray), json_as_text(json_member_value(variable))))
                json_set_bool(shared, json_member_key(variable), true);
    if (json_object_object_length(shared) == before)
        json_copy_members(shared, assigned);
    return json_first_member(assigned);
}

static void end_rewrite(struct call *call, const struct error *err) {
    if (err)
        files_give_up(call, "%s", err->text);
    json_set_bool(call->scratch, "is_proven", !err);
    stages_next(call);
}

static void on_new_config(void *owner, struct wire_view reply, const struct error *failure) {
    struct call *call = owner;
    auto_json *config = failure ? NULL : read_config(reply), *strays = json_new_array(),
              *wishes = files_list_wishes(call);
    struct error err = { ERR_INVALID, "compose does not accept the files with this edit" };
    if (config && proof_check(json_get(call->scratch, "config"), config, wishes, strays, &err) == 0)
        end_rewrite(call, NULL);
    else if (!failure && share_variables(call, strays))
        try_rewrite(call);
    else
        end_rewrite(call, failure ? failure : &err);
}

static void try_rewrite(struct call *call) {
    auto_json *wishes = files_list_wishes(call);
    struct error err;
    struct rewrite rewrite = { files_project(call), json_set_object(call->scratch, "assigned"),
                               json_get(call->scratch, "shared") };
    if (rewrite_apply(&rewrite, wishes, &err) < 0)
        end_rewrite(call, &err);
    else
        run_compose(call, on_new_config);
}

void proving_rewrite(struct call *call) {
    auto_json *wishes = files_list_wishes(call);
    struct error err = { 0 };
    json_set_object(call->scratch, "shared");
    if (!files_have_config(call) && json_length(wishes))
        error_format(&err, ERR_UNAVAILABLE, "%s",
                     json_get_text_or(call->scratch, "lacks_compose", ""));
    json_each (wish, files_have_config(call) ? wishes : NULL)
        if (!wishes_service(json_get(call->scratch, "config"), wish))
            error_format(&err, ERR_NOT_FOUND, "the project's files have no service %.100s any more",
                         json_get_text(wish, "service"));
    if (err.kind || !json_length(wishes))
        end_rewrite(call, err.kind ? &err : NULL);
    else
        try_rewrite(call);
}
