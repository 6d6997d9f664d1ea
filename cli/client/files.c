// `sidebox ls` and `cat`.
#include <stdio.h>
#include <string.h>

#include "base/crypto.h"
#include "base/path.h"
#include "base/units.h"
#include "cli/client/client.h"
#include "cli/run.h"
#include "cli/table.h"
#include "common/wire/protocol.h"

// It takes APP:PATH as `cp` does, or APP PATH as `exec` would, or the path alone.
static json_object *name_path(const struct config *config, char *const *words) {
    const char *colon = words[1] || *words[0] == '/' ? NULL : strchr(words[0], ':');
    auto_free char *app = colon ? xstrndup(words[0], (size_t)(colon - words[0]))
                                : xstrdup(words[1] || *words[0] != '/' ? words[0] : NULL);
    const char *path = colon ? colon + 1 : words[1] ? words[1] : app ? "/" : words[0];
    json_object *arguments = client_name_apps(config, app);
    json_set_text(arguments, "path", *path ? path : "/");
    json_set_text(arguments, "in", config->in);
    return arguments;
}

// Calls `take` with each page, until that says to stop.
static int read_pages(const struct config *config, json_object *arguments,
                      int (*take)(json_object *page, void *context, struct error *err),
                      void *context, struct error *err) {
    auto_client client = { 0 };
    if (client_open(&client, config, err) < 0)
        return -1;
    for (;;) {
        auto_json *page = client_call(&client, "sandbox_read_file", arguments, err);
        int more = page ? take(page, context, err) : -1;
        int64_t next = json_get_int(page, "next_offset");
        if (more <= 0 || !json_get_bool(page, "truncated") ||
            next <= json_get_int(arguments, "offset") || next >= json_get_int(page, "size")) {
            client_print_note(page);
            return more < 0 ? -1 : 0;
        }
        json_set_int(arguments, "offset", next);
    }
}

static int take_entries(json_object *page, void *entries, struct error *err) {
    json_each (entry, json_get(page, "entries"))
        json_push(entries, json_object_get(entry));
    if (json_get(page, "entries"))
        return 1;
    json_object *file = json_push_object(entries);
    json_set_text(file, "name", path_name(field(page, "path")));
    json_set_text(file, "type", "file");
    for (const char *const *name = WORDS("size", "owner", "mode"); *name; name++)
        json_set_shared(file, *name, json_get(page, *name));
    json_object_object_del(page, "note"); // on how to read the rest
    return 0;
}

static void print_entries(json_object *result) {
    struct table table = { 0 };
    table_add_row(&table, WORDS("MODE", "OWNER", "SIZE", "NAME"));
    json_each (entry, json_get(result, "entries")) {
        const char *type = field(entry, "type");
        auto_free char *name = xformat("%s%s", field(entry, "name"),
                                       text_is(type, "directory") ? "/"
                                       : text_is(type, "link")    ? "@"
                                                                  : "");
        table_add_row(
            &table,
            WORDS(field(entry, "mode"), field(entry, "owner"),
                  text_is(type, "file") ? units_format_size(json_get_int(entry, "size")).text : "-",
                  name));
    }
    table_print(&table);
}

int run_ls(const struct config *config, char *const *words, struct error *err) {
    auto_json *arguments = name_path(config, words), *result = json_new_object();
    if (read_pages(config, arguments, take_entries, json_set_array(result, "entries"), err) < 0)
        return EXIT_FAILURE;
    client_print_result(config, result, print_entries);
    return 0;
}

static int take_content(json_object *page, void *unused, struct error *err) {
    const char *content = field(page, "content");
    auto_buf bytes = { 0 };
    if (json_get(page, "entries"))
        return error_set(err, ERR_INVALID, "%s is a folder; `sidebox ls` lists it",
                         field(page, "path"));
    if (!text_is(field(page, "encoding"), "base64"))
        buf_add_text(&bytes, content);
    else if (!crypto_add_decoded(&bytes, content, strlen(content)))
        return error_set(err, ERR_UNAVAILABLE, "the gateway's answer is damaged; try again");
    client_print_content(buf_text(&bytes), bytes.length);
    return 1;
}

int run_cat(const struct config *config, char *const *words, struct error *err) {
    auto_json *arguments = name_path(config, words);
    json_set_int(arguments, "max_bytes", WIRE_MAX_READ);
    return read_pages(config, arguments, take_content, NULL, err) < 0 ? EXIT_FAILURE : 0;
}
