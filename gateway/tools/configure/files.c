#include "gateway/tools/configure/files.h"

#include "base/path.h"
#include "base/utf8.h"
#include "common/wire/paths.h"
#include "gateway/compose/project.h"
#include "gateway/compose/wishes.h"
#include "gateway/configure/recreate.h"
#include "gateway/procedures/procedures.h"
#include "gateway/tools/configure/plan.h"
#include "reconcile/images.h"
#include "reconcile/plan/binds.h"
#include "reconcile/plan/host_paths.h"

enum { READ_SECONDS = 10 };

json_object *files_project(const struct call *call) {
    return json_get(call->scratch, "project");
}

const char *files_folder(const struct call *call) {
    return json_get_text(files_project(call), "folder");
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

const char *files_service_name(const struct call *call, json_object *member) {
    json_object *facts = plan_facts(call, member), *app = json_get(facts, "app");
    return recreate_is_of_compose(app, json_get(facts, "image"))
               ? container_compose_label(app, "service")
               : NULL;
}

json_object *files_service(const struct call *call, json_object *member) {
    const char *project =
        container_compose_label(json_get(plan_facts(call, member), "app"), "project");
    return files_service_name(call, member) && project &&
                   text_is(json_get_text(files_project(call), "name"), project)
               ? json_get(json_get(json_get(call->scratch, "config"), "services"),
                          files_service_name(call, member))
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
        if (text_is(json_get_text(member, "kind"), "named") && files_service_name(call, member))
            wishes_add(
                wishes, json_get(call->scratch, "config"),
                container_compose_label(json_get(plan_facts(call, member), "app"), "project"),
                files_service_name(call, member), is_exact ? only_image : edit);
    }
    return wishes;
}

static int locate(struct call *call, json_object *member, struct error *err) {
    json_object *facts = plan_facts(call, member), *app = json_get(facts, "app");
    if (!files_service_name(call, member))
        return error_set(err, ERR_UNAVAILABLE, "compose did not make %s, so it has no file",
                         container_name(app));
    auto_json *project = project_locate(app, json_get(facts, "image"), err);
    if (!project)
        return -1;
    if (files_project(call) && !json_object_equal(project, files_project(call)))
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
char *files_root(const struct call *call, const char *path) {
    return binds_find_outer(call->services.sessions->host_binds.all,
                            path_within(path, files_folder(call)) ? files_folder(call) : path);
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
    add_unread(call, json_get(files_project(call), "listed"), true);
    add_unread(call, json_get(files_project(call), "env_files"), false);
    json_push_text(paths, files_folder(call));
    json_each (item, json_get(call->scratch, "unread"))
        json_push_new(paths, json_get(item, "path"));
    json_each (path, paths) {
        auto_free char *root = files_root(call, json_as_text(path));
        if (host_path_gives_control(root, data_root, NULL)) {
            stop_reading(call, "the project's folder holds what gives control of the host");
            return;
        }
        chore_add_bind(mounts, root, true);
        if (!path_within(root, files_folder(call)) && !text_is(root, json_as_text(path)))
            json_set_bool(call->scratch, "mounts_more", true);
    }
    chore_add_mount(mounts, "bind", files_folder(call), PATH_PROJECT, true);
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

void files_refuse_unparsed(struct call *call, const char *path, const char *why) {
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
        files_refuse_unparsed(call, path, err.text);
    } else if (!root) {
        error_prefix(&err, "%.300s cannot be edited", path);
        stop_reading(call, err.text);
    } else {
        auto_json *included = project_list_named(files_project(call), path, root, NULL);
        add_unread(call, included, true);
        json_each (item, included)
            json_push_new(json_get(files_project(call), "included"), item);
        json_each (member, plan_members(call)) {
            auto_json *env_files = project_list_named(files_project(call), path, root,
                                                      files_service_name(call, member) ?: "");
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
        json_object *file = json_set_object(json_get(files_project(call), "files"), path);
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
    auto_free char *root = files_root(call, path);
    auto_wire fields = { 0 };
    files_name(&fields, path, root);
    wire_put_number(&fields, TAG_MAX, PROJECT_MAX_FILE);
    chore_ask(call->companion, WIRE_READ, &fields, READ_SECONDS, on_read, call);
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
                                  ? json_get(files_project(call), "files")
                                  : NULL) {
        json_object *file = json_member_value(member);
        if (json_object_equal(json_get(file, "text"), json_get(file, "edited")))
            continue;
        auto_free char *root = files_root(call, json_member_key(member));
        json_object *item = json_set_object(changed, json_member_key(member));
        json_set_text(item, "root", root);
        json_set_shared(item, "before", json_get(file, "text"));
        json_set_shared(item, "after", json_get(file, "edited"));
        json_set_bool(item, "is_bound", is_bound(call, json_member_key(member)));
        json_each (listed, json_get(call->scratch, "listed"))
            if (project_shares_file(files_project(call), listed, json_member_key(member)))
                files_give_up(call, "another compose project on this host is made from %.300s too",
                              json_member_key(member));
    }
    if (call->companion)
        chore_finish(call->companion, stages_on_done, call);
    else
        stages_next(call);
}
