#include "gateway/compose/rewrite.h"

#include <string.h>

#include "base/path.h"
#include "base/pattern.h"
#include "base/text.h"
#include "gateway/compose/dotenv.h"
#include "gateway/compose/project.h"
#include "gateway/compose/render.h"
#include "gateway/compose/splice.h"
#include "gateway/compose/wishes.h"

// The compose file that a wish goes into, as it was before that wish.
struct target {
    const struct rewrite *rewrite;
    const char *path, *service;
    struct element *root;
    struct buf text;
};

static void target_close(struct target *target) {
    document_free(&target->root);
    buf_free(&target->text);
}

static json_object *file_at(const struct rewrite *rewrite, const char *path) {
    return json_get(json_get(rewrite->project, "files"), path);
}

static struct element *parse(const struct rewrite *rewrite, const char *path) {
    return document_parse(json_get_text_or(file_at(rewrite, path), "edited", ""),
                          &(struct error){ 0 });
}

static const struct element *field_of(const struct target *target, const char *key) {
    return element_at(target->root, WORDS("services", target->service, key));
}

// Reads the path out of SOURCE:PATH[:MODE], whose source may hold a `${NAME:-default}`.
static const char *find_short_path(const char *text, size_t *length) {
    const char *colon = NULL;
    for (const char *at = text; (at = strstr(at, ":/")); at++)
        colon = at;
    const char *start = colon ? colon + 1 : text;
    *length = strcspn(start, ":");
    return start;
}

static bool item_is(const struct element *item, const char *section, const char *key) {
    const char *text = element_text(item);
    size_t length = text ? strlen(text) : 0;
    if (!text_is(section, "volumes"))
        return text && text_starts(text, key) && (!text[strlen(key)] || text[strlen(key)] == '=');
    text = text ? find_short_path(text, &length) : element_text(element_get(item, "target"));
    auto_free char *typed = text ? xstrndup(text, length ? length : strlen(text)) : NULL,
                   *path = typed ? path_clean("/", typed) : NULL;
    return text_is(path, key);
}

// In a list, a variable, a mount or a network is an item. Gives the key that leads to it; or NULL.
static char *find_item(const struct element *collection, const char *section, const char *key) {
    if (!element_is(collection, ELEMENT_SEQUENCE))
        return element_get(collection, key) ? xstrdup(key) : NULL;
    for (size_t i = collection->count; i-- > 0;)
        if (item_is(collection->items[i], section, key))
            return xstrdup(element_index(i).text);
    return NULL;
}

static int rank_file(const struct element *root, const char *service, const char *section,
                     const char *key) {
    const struct element *mapping = element_at(root, WORDS("services", service));
    auto_free char *item = key ? find_item(element_get(mapping, section), section, key) : NULL;
    return item ? 3 : element_get(mapping, section) ? 2 : mapping != NULL;
}

// The last file that has the value, else its section. A new section goes in the service's first.
static bool target_open(struct target *target, const char *section, const char *key) {
    auto_json *paths = project_list_yaml(target->rewrite->project);
    int best = 0;
    json_each (path, paths) {
        auto_document *root = parse(target->rewrite, json_as_text(path));
        int rank = rank_file(root, target->service, section, key);
        if (rank <= best && !(rank == 1 && best == 1))
            continue;
        best = rank;
        document_free(&target->root);
        target->root = TAKE(root);
        target->path = json_as_text(path); // the project keeps it
    }
    if (best)
        buf_add_text(&target->text,
                     json_get_text(file_at(target->rewrite, target->path), "edited"));
    return best > 0;
}

static bool mentions(const char *text, const char *name) {
    for (const char *at = text; at && (at = strchr(at, '$'));) {
        at += 1 + (at[1] == '{');
        if (text_starts(at, name) && strspn(at, TEXT_ALNUM "_") == strlen(name))
            return true;
    }
    return false;
}

// The proof is given the project's name and files, and so cannot see a variable that chooses those.
static bool may_name_project(const struct rewrite *rewrite, const char *name) {
    bool is_mentioned = false;
    json_each (path, json_get(rewrite->project, "env_files"))
        is_mentioned |= mentions(json_get_text(file_at(rewrite, json_as_text(path)), "base"), name);
    json_each (path, json_get(rewrite->project, "listed")) {
        auto_document *root = parse(rewrite, json_as_text(path));
        is_mentioned |= mentions(element_text(element_get(root, "name")), name);
    }
    return is_mentioned;
}

// Changes the assignment in the last of these files that has one. NULL removes it.
static bool assign(const struct rewrite *rewrite, json_object *paths, const char *name,
                   const char *value) {
    for (size_t i = json_length(paths); !json_get(rewrite->shared, name) && i-- > 0;) {
        json_object *file = file_at(rewrite, json_as_text(json_at(paths, i)));
        auto_buf text = { 0 };
        buf_add_text(&text, json_get_text_or(file, "edited", ""));
        if (!dotenv_assigns(buf_text(&text), name))
            continue;
        if (may_name_project(rewrite, name) ||
            !(value ? dotenv_set(&text, name, value) : dotenv_remove(&text, name)))
            return false;
        json_set_text(file, "edited", buf_text(&text));
        json_set_text(rewrite->assigned, name, value ? value : "");
        return true;
    }
    return false;
}

static struct pattern one_variable = {
    "^([^$]*)\\$(\\{([A-Za-z_][A-Za-z0-9_]*)(:?[-?][^$}]*)?\\}|([A-Za-z_][A-Za-z0-9_]*))([^$]*)$"
};

// For a value that is written with one variable, such as app:${TAG}.
static bool assign_through(const struct rewrite *rewrite, const char *written, json_object *value) {
    if (!written || !value || json_is_array(value) || json_is_object(value) ||
        !pattern_is_in(&one_variable, written))
        return false;
    const char *text = json_object_get_string(value);
    auto_free char *before = pattern_part(&one_variable, written, 1),
                   *braced = pattern_part(&one_variable, written, 3),
                   *bare = pattern_part(&one_variable, written, 5),
                   *after = pattern_part(&one_variable, written, 6);
    size_t around = strlen(before) + strlen(after);
    if (!text_starts(text, before) || !text_ends(text, after) || strlen(text) < around)
        return false;
    auto_free char *middle = xstrndup(text + strlen(before), strlen(text) - around);
    return assign(rewrite, json_get(rewrite->project, "env_files"), braced ? braced : bare, middle);
}

static bool assign_in_env_file(const struct target *target, const char *name, json_object *value) {
    auto_json *yaml = project_list_yaml(target->rewrite->project);
    json_each (path, yaml) {
        auto_document *root = parse(target->rewrite, json_as_text(path));
        auto_json *paths =
            project_list_named(target->rewrite->project, json_as_text(path), root, target->service);
        if (assign(target->rewrite, paths, name, json_as_text(value)))
            return true;
    }
    return false;
}

static json_object *new_literal(char *owned) {
    auto_free char *text = owned;
    auto_json *value = json_new_bytes(text, strlen(text));
    return render_literal(value);
}

// A name with no value takes the one that `.env` gives it.
static bool assign_variable(const struct target *target, const char *name, const char *key,
                            json_object *value) {
    const struct element *all = field_of(target, "environment"),
                         *item = key ? element_get(all, key) : NULL;
    const char *written = element_text(item);
    bool is_list = element_is(all, ELEMENT_SEQUENCE);
    if (!item)
        return assign_in_env_file(target, name, value);
    if (is_list ? text_is(written, name) : element_is_null(item))
        return value && assign(target->rewrite, json_get(target->rewrite->project, "env_files"),
                               name, json_as_text(value));
    return assign_through(target->rewrite, is_list ? written + strlen(name) + 1 : written, value);
}

static bool put_variable(struct target *target, const char *name, json_object *value) {
    const struct element *all = field_of(target, "environment");
    auto_free char *key = find_item(all, "environment", name);
    if (assign_variable(target, name, key, value))
        return true;
    const char *const *path = WORDS("services", target->service, "environment", key ? key : name);
    if (!value)
        return splice_remove(&target->text, path);
    bool is_list = element_is(all, ELEMENT_SEQUENCE);
    auto_json *literal =
        is_list ? new_literal(xformat("%s=%s", name, json_as_text(value))) : render_literal(value);
    return is_list && !key
               ? splice_append(&target->text, WORDS("services", target->service, "environment"),
                               literal)
               : splice_set(&target->text, path, literal);
}

static bool put_field(struct target *target, json_object *wish) {
    const char *path[8] = { "services", target->service };
    json_object *keys = json_get(wish, "path"), *value = json_get(wish, "value");
    for (size_t i = 0; i < json_length(keys); i++)
        path[i + 2] = json_as_text(json_at(keys, i));
    if (!target_open(target, path[2], path[3]))
        return false;
    if (text_is(path[2], "environment"))
        return put_variable(target, path[3], value);
    if (assign_through(target->rewrite, element_text(element_at(target->root, path)), value))
        return true;
    auto_json *literal = render_literal(value);
    return value ? splice_set(&target->text, path, literal) : splice_remove(&target->text, path);
}

// One whose key is its whole name is not the project's, and so is external.
static bool declare(struct target *target, const char *section, const char *key, const char *name) {
    auto_json *paths = project_list_yaml(target->rewrite->project), *definition = json_new_object();
    json_each (path, paths) {
        auto_document *root = parse(target->rewrite, json_as_text(path));
        if (element_at(root, WORDS(section, key)))
            return true;
    }
    if (text_is(key, name))
        json_set_bool(definition, "external", true);
    return (text_is(section, "networks") && text_is(key, "default")) ||
           splice_set(&target->text, WORDS(section, key), definition);
}

static bool move_mount(struct target *target, const char *item, const char *to) {
    const char *text = element_text(element_get(field_of(target, "volumes"), item));
    size_t length = 0;
    const char *old = text ? find_short_path(text, &length) : NULL;
    auto_json *path = new_literal(xstrdup(to));
    if (!text)
        return splice_set(&target->text,
                          WORDS("services", target->service, "volumes", item, "target"), path);
    auto_free char *moved =
        xformat("%.*s%s%s", (int)(old - text), text, json_as_text(path), old + length);
    auto_json *value = json_new_bytes(moved, strlen(moved));
    return splice_set(&target->text, WORDS("services", target->service, "volumes", item), value);
}

static bool put_mount(struct target *target, json_object *wish) {
    json_object *mount = json_get(wish, "mount");
    const char *path = json_get_text(mount, "path"), *from = json_get_text(mount, "from");
    if (!target_open(target, "volumes", from ? from : path))
        return false;
    auto_free char *there = find_item(field_of(target, "volumes"), "volumes", path),
                   *moved = from ? find_item(field_of(target, "volumes"), "volumes", from) : NULL;
    const char *const *item = WORDS("services", target->service, "volumes", there);
    if (from)
        return moved && move_mount(target, moved, path) &&
               (!there || splice_remove(&target->text, item));
    if (!json_get(mount, "source"))
        return there && splice_remove(&target->text, item);
    auto_json *value = new_literal(wish_write_mount(wish));
    return (there ? splice_set : splice_append)(&target->text, item, value) &&
           declare(target, "volumes", json_get_text(wish, "volume"),
                   json_get_text(mount, "source"));
}

static bool put_network(struct target *target, json_object *wish) {
    const char *key = json_get_text(wish, "network");
    if (!target_open(target, "networks", key))
        return false;
    const struct element *all = field_of(target, "networks");
    auto_free char *item = find_item(all, "networks", key);
    if (!json_get_bool(wish, "joins"))
        return item &&
               splice_remove(&target->text, WORDS("services", target->service, "networks", item));
    const char *const *path = WORDS("services", target->service, "networks");
    auto_json *usual = new_literal(xstrdup("default")), *none = json_new_object();
    // A first network takes the place of the default one.
    bool is_put =
        element_is(all, ELEMENT_MAPPING)
            ? splice_set(&target->text, WORDS("services", target->service, "networks", key), none)
            : (all || splice_append(&target->text, path, usual)) &&
                  splice_append(&target->text, path, json_get(wish, "network"));
    return is_put && declare(target, "networks", key, json_get_text(wish, "name"));
}

static const char *name_of(json_object *wish) {
    json_object *path = json_get(wish, "path");
    return path                      ? json_as_text(json_at(path, json_length(path) - 1))
           : json_get(wish, "mount") ? "volumes"
                                     : "networks";
}

int rewrite_apply(const struct rewrite *rewrite, json_object *wishes, struct error *err) {
    json_each_member (member, json_get(rewrite->project, "files"))
        json_set_shared(json_member_value(member), "edited",
                        json_get(json_member_value(member), "base"));
    json_each (wish, wishes) {
        __attribute__((cleanup(target_close))) struct target target = {
            rewrite, .service = json_get_text(wish, "service")
        };
        if (!(json_get(wish, "mount")     ? put_mount
              : json_get(wish, "network") ? put_network
                                          : put_field)(&target, wish))
            return error_set(err, ERR_INVALID,
                             "%.100s of service %.100s is written in a way that cannot be changed "
                             "for it alone, such as through an alias, `extends` or a shared file",
                             name_of(wish), target.service);
        json_set_text(file_at(rewrite, target.path), "edited", buf_text(&target.text));
    }
    return 0;
}
