#include "gateway/tools/configure/files.h"

#include "base/path.h"
#include "base/pattern.h"
#include "base/utf8.h"
#include "common/wire/paths.h"
#include "gateway/compose/project.h"
#include "gateway/compose/proof.h"
#include "gateway/compose/rewrite.h"
#include "gateway/compose/wishes.h"
#include "gateway/configure/recreate.h"
#include "gateway/procedures/procedures.h"
#include "gateway/tools/configure/plan.h"
#include "reconcile/images.h"
#include "reconcile/plan/binds.h"
#include "reconcile/plan/host_paths.h"

enum { READ_SECONDS = 10, COMPOSE_SECONDS = 20, MAX_PLACEHOLDERS = 32 };

static json_object *project_of(const struct call *call) {
    return json_get(call->scratch, "project");
}

static const char *folder_of(const struct call *call) {
    return json_get_text(project_of(call), "folder");
}

static json_object *undone_files(const struct call *call) {
    return json_get(json_get(call->scratch, "undone"), "files");
}

void files_give_up(struct call *call, const char *format, ...) {
    va_list values;
    va_start(values, format);
    auto_free char *reason = xvformat(format, values);
    va_end(values);
    if (!json_get(call->memory, "reason"))
        json_set_text(call->memory, "reason", reason);
}

static void stop_reading(struct call *call, const char *why) {
    files_give_up(call, "%s", why);
    json_set_bool(call->scratch, "is_reading", false);
    stages_next(call);
}

bool files_are_open(struct call *call) {
    return json_get_bool(call->scratch, "is_reading");
}

bool files_have_config(struct call *call) {
    return json_get(call->scratch, "config");
}

static const char *service_of(const struct call *call, json_object *member) {
    json_object *facts = plan_facts(call, member), *app = json_get(facts, "app");
    return recreate_is_of_compose(app, json_get(facts, "image"))
               ? container_compose_label(app, "service")
               : NULL;
}

json_object *files_service(const struct call *call, json_object *member) {
    const char *project =
        container_compose_label(json_get(plan_facts(call, member), "app"), "project");
    return service_of(call, member) && project &&
                   text_is(json_get_text(project_of(call), "name"), project)
               ? json_get(json_get(json_get(call->scratch, "config"), "services"),
                          service_of(call, member))
               : NULL;
}

// An undo puts the files' own bytes back. That leaves only an image whose name has moved on.
json_object *files_list_wishes(const struct call *call) {
    json_object *wishes = json_new_array();
    bool is_exact = json_get(call->scratch, "undone") && !json_get(call->scratch, "has_conflict");
    json_each (member, plan_members(call)) {
        json_object *edit = json_get(member, "edit");
        auto_json *only_image = json_new_object();
        if (json_get(member, "is_renamed"))
            json_set_shared(only_image, "image", json_get(edit, "image"));
        if (text_is(json_get_text(member, "kind"), "named") && service_of(call, member))
            wishes_add(
                wishes, json_get(call->scratch, "config"),
                container_compose_label(json_get(plan_facts(call, member), "app"), "project"),
                service_of(call, member), is_exact ? only_image : edit);
    }
    return wishes;
}

static int locate(struct call *call, json_object *member, struct error *err) {
    json_object *facts = plan_facts(call, member), *app = json_get(facts, "app");
    if (!service_of(call, member))
        return error_set(err, ERR_UNAVAILABLE, "compose did not make %s, so it has no file",
                         container_name(app));
    auto_json *project = project_locate(app, json_get(facts, "image"), err);
    if (!project)
        return -1;
    if (project_of(call) && !json_object_equal(project, project_of(call)))
        return error_set(err, ERR_UNAVAILABLE, "the apps were not made from the same files");
    json_set_shared(call->scratch, "project", project);
    if (project_find_manager(project, app))
        files_give_up(call, "%s owns the project's files, and would overwrite an edit",
                      project_find_manager(project, app));
    return 0;
}

void files_locate(struct call *call) {
    struct error err;
    if (json_get(call->arguments, "save") && !json_get_bool(call->arguments, "save"))
        files_give_up(call, "the call said not to save");
    json_each (member, plan_members(call))
        if (text_is(json_get_text(member, "kind"), "named") && locate(call, member, &err) < 0) {
            stop_reading(call, err.text);
            return;
        }
    json_set_bool(call->scratch, "is_reading", true);
    host_binds_await(&call->services.sessions->host_binds, &call->step, stages_on_done, call);
}

// What is mounted for a file. Where a key could have put a link on the way to it, that is the
// writable folder around it, so that the Engine follows no such link. The caller frees it.
static char *root_of(const struct call *call, const char *path) {
    return binds_find_outer(call->services.sessions->host_binds.all,
                            path_within(path, folder_of(call)) ? folder_of(call) : path);
}

void files_name(struct wire_out *fields, const char *path, const char *root) {
    auto_free char *full = xformat(PATH_SCOUTED "%s", path),
                   *full_root = xformat(PATH_SCOUTED "%s", root);
    wire_put_text(fields, TAG_PATH, full);
    wire_put_text(fields, TAG_ROOT, full_root);
}

static void add_unread(struct call *call, json_object *paths, bool is_yaml) {
    json_object *unread = json_ensure_array(call->scratch, "unread");
    json_each (path, paths) {
        auto_json *item = json_new_object();
        json_set_shared(item, "path", path);
        json_set_bool(item, "is_yaml", is_yaml);
        if (json_length(unread) < PROJECT_MAX_FILES)
            json_push_new(unread, item);
    }
}

// Without compose, the files can still be read, and put back by an undo.
static void open_chore(struct call *call, const char *image) {
    const char *data_root =
        json_get_text(docker_info(call->services.site->docker), "DockerRootDir");
    auto_json *mounts = json_new_array(), *paths = json_new_array();
    add_unread(call, json_get(project_of(call), "listed"), true);
    add_unread(call, json_get(project_of(call), "env_files"), false);
    json_push_text(paths, folder_of(call));
    json_each (item, json_get(call->scratch, "unread"))
        json_push_new(paths, json_get(item, "path"));
    json_each (path, paths) {
        auto_free char *root = root_of(call, json_as_text(path));
        if (host_path_gives_control(root, data_root, NULL)) {
            stop_reading(call, "the project's folder holds what gives control of the host");
            return;
        }
        chore_add_bind(mounts, root, true);
        if (!path_within(root, folder_of(call)) && !text_is(root, json_as_text(path)))
            json_set_bool(call->scratch, "mounts_more", true);
    }
    chore_add_mount(mounts, "bind", folder_of(call), PATH_PROJECT, true);
    json_set_bool(call->scratch, "has_compose", image);
    json_object *app = json_get(plan_facts(call, json_at(plan_members(call), 0)), "app");
    chore_open(call->services.chores, &call->companion,
               &(struct chore_request){ image ? image : json_get_text(app, "Image"), mounts });
    stages_next(call);
}

static void on_compose_fetched(void *owner, const struct error *err) {
    struct call *call = owner;
    const struct site *site = call->services.site;
    auto_free char *name = policy_compose_name(site->policy);
    const char *cause = images_cause(site->images, name);
    if (err && cause && site->policy->compose_image)
        json_set_format(call->scratch, "lacks_compose", "--compose-image %s cannot be pulled: %s",
                        name, cause);
    else if (err)
        json_set_text(call->scratch, "lacks_compose", err->text);
    open_chore(call, err ? NULL : name);
}

static void on_compose_image(struct call *call, json_object *image) {
    const struct site *site = call->services.site;
    auto_free char *name = policy_compose_name(site->policy);
    if (image) {
        open_chore(call, name);
        return;
    }
    procedure_tell(call, "getting the image that holds compose, which is done once");
    images_fetch(
        site->images, &call->step,
        &(struct image){ name, site->policy->compose_image ? IMAGE_PULLED : IMAGE_COMPOSE }, false,
        on_compose_fetched, call);
}

void files_open(struct call *call) {
    auto_free char *name = policy_compose_name(call->services.site->policy);
    stages_look(call, docker_inspect_image, name, on_compose_image);
}

static bool is_saving(const struct call *call) {
    return !json_get(call->memory, "reason");
}

static void refuse_unparsed(struct call *call, const char *path, const char *why) {
    auto_free char *reason = xformat("%.300s does not parse (%s)", path, why);
    if (is_saving(call) && !json_get(call->scratch, "undone"))
        stages_refuse(call, ERR_INVALID,
                      "%s, so nothing was changed. Its owner must correct it; or change only the "
                      "container, without saving",
                      reason);
    else
        stop_reading(call, reason);
}

static void note_yaml(struct call *call, const char *path, const char *text) {
    struct error err;
    auto_document *root = document_parse(text, &err);
    if (!root && err.kind == ERR_INVALID) {
        refuse_unparsed(call, path, err.text);
    } else if (!root) {
        error_prefix(&err, "%.300s cannot be edited", path);
        stop_reading(call, err.text);
    } else {
        auto_json *included = project_list_named(project_of(call), path, root, NULL);
        add_unread(call, included, true);
        json_each (item, included)
            json_push_new(json_get(project_of(call), "included"), item);
        json_each (member, plan_members(call)) {
            auto_json *env_files =
                project_list_named(project_of(call), path, root, service_of(call, member) ?: "");
            add_unread(call, env_files, false);
        }
        stages_next(call);
    }
}

// A file of variables that cannot be edited is still read by compose, through the shadow's link.
static void on_read(void *owner, struct wire_view reply, const struct error *err) {
    struct call *call = owner;
    json_object *item = stages_item(call);
    const char *path = json_get_text(item, "path");
    struct wire_view data = wire_get(reply, TAG_DATA);
    auto_free char *text = wire_copy(data);
    bool is_text = !err && strlen(text) == data.length && utf8_is_valid(text, data.length);
    auto_free char *why =
        xformat("%.300s cannot be read: %.500s", path, err ? err->text : "it is not UTF-8");
    if (is_text) {
        json_object *file = json_set_object(json_get(project_of(call), "files"), path);
        for (const char *const *name = WORDS("text", "base", "edited"); *name; name++)
            json_set_text(file, *name, text);
    }
    if (!json_get_bool(item, "is_yaml"))
        stages_next(call);
    else if (is_text)
        note_yaml(call, path, text);
    else
        stop_reading(call, why);
}

void files_read(struct call *call) {
    const char *path = json_get_text(stages_item(call), "path");
    auto_free char *root = root_of(call, path);
    auto_wire fields = { 0 };
    files_name(&fields, path, root);
    wire_put_number(&fields, TAG_MAX, PROJECT_MAX_FILE);
    chore_ask(call->companion, WIRE_READ, &fields, READ_SECONDS, on_read, call);
}

static void put_formatted(struct wire_out *fields, enum wire_tag tag, const char *lead,
                          const char *value) {
    auto_free char *text = xformat("%s%s", lead, value);
    wire_put_text(fields, tag, text);
}

static void run_compose(struct call *call, chore_done *done) {
    json_object *project = project_of(call);
    auto_free char *root = root_of(call, folder_of(call));
    auto_wire fields = { 0 };
    files_name(&fields, folder_of(call), root);
    json_each_member (file, json_get(project, "files")) {
        size_t item = wire_open(&fields, TAG_ITEM);
        wire_put_text(&fields, TAG_PATH, json_member_key(file));
        wire_put_text(&fields, TAG_DATA, json_get_text(json_member_value(file), "edited"));
        wire_close(&fields, item);
    }
    wire_put_number(&fields, TAG_SHARED, json_get_bool(call->scratch, "mounts_more"));
    put_formatted(&fields, TAG_ARGUMENT, "--project-name=", json_get_text(project, "name"));
    put_formatted(&fields, TAG_ARGUMENT, "--project-directory=", folder_of(call));
    json_each (path, json_get(project, "listed"))
        put_formatted(&fields, TAG_ARGUMENT, "--file=", json_as_text(path));
    json_each (path,
               json_get_bool(project, "has_env_files") ? json_get(project, "env_files") : NULL)
        put_formatted(&fields, TAG_ARGUMENT, "--env-file=", json_as_text(path));
    for (const char *const *word = WORDS("--profile=*", "config", "--format=json"); *word; word++)
        wire_put_text(&fields, TAG_ARGUMENT, *word);
    put_formatted(&fields, TAG_ENV, "PWD=", folder_of(call));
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
        refuse_unparsed(call, "one of the project's files", "`docker compose config` says where");
    } else {
        json_set_text(call->scratch, "lacks_compose", config ? NULL : why);
        stages_next(call);
    }
}

void files_ask_compose(struct call *call) {
    if (files_are_open(call) && json_get_bool(call->scratch, "has_compose"))
        run_compose(call, on_present_config);
    else
        stages_next(call);
}

static void begin_from(struct call *call, const char *side) {
    json_each_member (undone, undone_files(call))
        for (const char *const *name = WORDS("base", "edited"); *name; name++)
            json_set_shared(json_get(json_get(project_of(call), "files"), json_member_key(undone)),
                            *name, json_get(json_member_value(undone), side));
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
        if (text_is(service_of(call, member), service))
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

void files_restore(struct call *call) {
    json_each_member (undone, undone_files(call))
        if (!files_are_open(call) ||
            !json_object_equal(
                json_get(json_get(json_get(project_of(call), "files"), json_member_key(undone)),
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
    struct rewrite rewrite = { project_of(call), json_set_object(call->scratch, "assigned"),
                               json_get(call->scratch, "shared") };
    if (rewrite_apply(&rewrite, wishes, &err) < 0)
        end_rewrite(call, &err);
    else
        run_compose(call, on_new_config);
}

void files_rewrite(struct call *call) {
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

static bool is_bound(const struct call *call, const char *path) {
    json_each (bind, call->services.sessions->host_binds.all)
        if (text_is(json_get_text(bind, "source"), path))
            return true;
    return false;
}

void files_close(struct call *call) {
    json_object *changed = json_set_object(call->memory, "files");
    json_each_member (member, json_get_bool(call->scratch, "is_proven")
                                  ? json_get(project_of(call), "files")
                                  : NULL) {
        json_object *file = json_member_value(member);
        if (json_object_equal(json_get(file, "text"), json_get(file, "edited")))
            continue;
        auto_free char *root = root_of(call, json_member_key(member));
        json_object *item = json_set_object(changed, json_member_key(member));
        json_set_text(item, "root", root);
        json_set_shared(item, "before", json_get(file, "text"));
        json_set_shared(item, "after", json_get(file, "edited"));
        json_set_bool(item, "is_bound", is_bound(call, json_member_key(member)));
        json_each (listed, json_get(call->scratch, "listed"))
            if (project_shares_file(project_of(call), listed, json_member_key(member)))
                files_give_up(call, "another compose project on this host is made from %.300s too",
                              json_member_key(member));
    }
    if (call->companion)
        chore_finish(call->companion, stages_on_done, call);
    else
        stages_next(call);
}
