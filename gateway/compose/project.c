#include "gateway/compose/project.h"

#include <string.h>
#include <sys/param.h>

#include "base/path.h"
#include "base/text.h"
#include "docker/inspect.h"
#include "gateway/configure/recreate.h"

static int add_paths(json_object *list, const char *folder, const char *joined, struct error *err) {
    auto_free char *copy = xstrdup(joined);
    for (char *rest = copy, *item; (item = strsep(&rest, ","));) {
        auto_free char *path = path_clean(folder, item);
        if (text_is(path_name(path), "-") || text_starts(path, "/dev/") || strstr(item, "://"))
            return error_set(err, ERR_UNAVAILABLE, "compose did not read the project from a file");
        if (json_length(list) == PROJECT_MAX_FILES / 2)
            return error_set(err, ERR_UNAVAILABLE, "the project has too many files");
        json_push_text(list, path);
    }
    return 0;
}

json_object *project_locate(json_object *app, json_object *image, struct error *err) {
    const char *typed = recreate_own_label(app, image, "project.working_dir"),
               *files = recreate_own_label(app, image, "project.config_files"),
               *env_files = recreate_own_label(app, image, "project.environment_file");
    if (!text_starts(typed, "/") || !files || !*files) {
        error_format(err, ERR_UNAVAILABLE,
                     "no label of the container's own names a folder of this host for its project");
        return NULL;
    }
    auto_json *project = json_new_object();
    auto_free char *folder = path_clean("/", typed);
    bool has_env_files = env_files && *env_files;
    json_set_text(project, "name", container_compose_label(app, "project"));
    json_set_text(project, "folder", folder);
    json_set_bool(project, "has_env_files", has_env_files);
    json_set_array(project, "included");
    json_set_object(project, "files");
    if (add_paths(json_set_array(project, "listed"), folder, files, err) < 0 ||
        add_paths(json_set_array(project, "env_files"), folder, has_env_files ? env_files : ".env",
                  err) < 0)
        return NULL;
    return TAKE(project);
}

static bool has(json_object *paths, const char *path) {
    json_each (item, paths)
        if (text_is(json_as_text(item), path))
            return true;
    return false;
}

const char *project_find_manager(json_object *project, json_object *app) {
    static const char *const places[][2] = {
        { "/data/compose/", "Portainer" },  { "/data/coolify/", "Coolify" },
        { "/artifacts/", "Coolify" },       { "/mnt/.ix-apps/", "TrueNAS" },
        { "/etc/komodo/repos/", "Komodo" }, { "/etc/dokploy/", "Dokploy" },
    };
    for (size_t i = 0; i < COUNT(places); i++)
        if (text_starts(json_get_text(project, "folder"), places[i][0]))
            return places[i][1];
    return json_get(container_labels(app), "coolify.managed") ? "Coolify" : NULL;
}

bool project_shares_file(json_object *project, json_object *listed, const char *path) {
    auto_json *other = project_locate(listed, NULL, &(struct error){ 0 });
    if (!other || json_object_equal(json_get(other, "name"), json_get(project, "name")))
        return false;
    // What its files name is not known, unless they are the same ones.
    json_each (file, json_get(other, "listed"))
        json_each (own, json_get(project, "listed"))
            if (json_object_equal(file, own) && !(json_get_bool(project, "has_env_files") &&
                                                  has(json_get(project, "env_files"), path)))
                return true;
    return has(json_get(other, "listed"), path) || has(json_get(other, "env_files"), path);
}

json_object *project_list_yaml(json_object *project) {
    json_object *paths = json_new_array(), *listed = json_get(project, "listed");
    for (size_t i = json_length(listed); i-- > 0;)
        json_push_new(paths, json_at(listed, i));
    json_each (path, json_get(project, "included"))
        json_push_new(paths, path);
    return paths;
}

// Both `include` and `env_file` take a path, a list, or a mapping with a `path`.
static void add_named(json_object *paths, const struct element *named, const char *from,
                      const char *folder, int depth) {
    enum { DEEPEST = 3 };
    const char *text = element_text(named);
    named = element_resolve(named);
    if (!named || depth > DEEPEST || json_length(paths) >= PROJECT_MAX_FILES)
        return;
    if (named->kind == ELEMENT_MAPPING)
        add_named(paths, element_get(named, "path"), from, folder, depth + 1);
    for (size_t i = 0; named->kind == ELEMENT_SEQUENCE && i < MIN(named->count, PROJECT_MAX_FILES);
         i++)
        add_named(paths, named->items[i], from, folder, depth + 1);
    auto_free char *path = text && !strchr(text, '$') ? path_clean(from, text) : NULL;
    if (path && path_within(path, folder))
        json_push_text(paths, path);
}

json_object *project_list_named(json_object *project, const char *path, const struct element *root,
                                const char *service) {
    const char *folder = json_get_text(project, "folder");
    auto_free char *from =
        has(json_get(project, "listed"), path) ? xstrdup(folder) : path_clean(path, "..");
    json_object *paths = json_new_array();
    add_named(paths,
              element_at(root, service ? WORDS("services", service, "env_file") : WORDS("include")),
              from, folder, 0);
    return paths;
}
