#include "gateway/tools/diagnose/checks/dependencies.h"

#include <string.h>

#include "base/units.h"
#include "docker/inspect.h"
#include "gateway/tools/diagnose/checks/errors.h"
#include "net/url.h"

static bool is_loopback(const char *host) {
    return text_is_one_of(host, WORDS("localhost", "::1")) || text_starts(host, "127.");
}

// These name the app itself as others reach it, or hosts that it avoids.
static bool is_about_itself(const char *variable) {
    for (const char *const *word =
             WORDS("PUBLIC", "EXTERNAL", "LISTEN", "BIND", "ALLOWED", "VIRTUAL", "ORIGIN",
                   "ADVERTISE", "NO_PROXY", "DOWNLOAD", "LETSENCRYPT");
         *word; word++)
        if (strcasestr(variable, *word))
            return true;
    return false;
}

// The length of a name's stem, as DB_ in DB_HOST; 0 if the name does not say that it is a host.
static size_t stem_of_host(const char *variable) {
    for (const char *const *end =
             WORDS("HOST", "HOSTNAME", "_ADDR", "_ADDRESS", "_SERVER", "_ENDPOINT");
         *end; end++)
        if (text_ends(variable, *end))
            return strlen(variable) - strlen(*end) + (**end == '_');
    return 0;
}

static int port_beside(json_object *variables, const char *variable) {
    auto_free char *name = xformat("%.*sPORT", (int)stem_of_host(variable), variable);
    int64_t port = 0;
    struct error none;
    units_parse_count(json_get_text_or(variables, name, ""), 1, UINT16_MAX, &port, &none);
    return (int)port;
}

static bool has(json_object *found, const struct url *url) {
    json_each (other, found)
        if (text_is(json_get_text(other, "host"), url->host) &&
            json_get_int(other, "port") == url->port)
            return true;
    return false;
}

static void consider(json_object *found, json_object *variables, const char *variable) {
    const char *value = json_get_text(variables, variable);
    value += text_starts(value, "jdbc:") ? strlen("jdbc:") : 0;
    bool is_url = strstr(value, "://");
    auto_url url = { 0 };
    if ((!is_url && (!stem_of_host(variable) || strchr(value, '/') || strchr(value, '@'))) ||
        is_about_itself(variable) || !url_parse(value, "tcp", &url) ||
        !text_is_made_of(url.host, TEXT_ALNUM "._-:") || text_is_made_of(url.host, "0.:") ||
        text_is_one_of(url.scheme, WORDS("file", "unix", "sqlite", "s3", "gs")))
        return;
    url.scheme[strcspn(url.scheme, "+")] = '\0'; // as in postgresql+psycopg2
    if (url.port == URL_NO_PORT)
        url.port = is_url ? url_usual_port(url.scheme) : port_beside(variables, variable);
    // A web address on localhost is usually the one for browsers, with a published port.
    if (has(found, &url) ||
        (is_loopback(url.host) &&
         (!url.port || text_starts(url.scheme, "http") || text_starts(url.scheme, "ws"))))
        return;
    json_object *dependency = json_push_object(found);
    json_set_text(dependency, "variable", variable);
    json_set_text(dependency, "host", url.host);
    json_set_int(dependency, "port", url.port);
    json_set_text(dependency, "scheme", url.scheme);
    json_set_bool(dependency, "is_local", is_loopback(url.host));
}

json_object *dependencies_find(json_object *app, const struct masker *masker) {
    auto_json *variables = json_new_object();
    json_each (variable, json_get(json_get(app, "Config"), "Env")) {
        auto_free char *masked =
            mask_variable(masker, json_as_text(variable) ? json_as_text(variable) : "");
        char *value = masked;
        const char *name = strsep(&value, "=");
        auto_free char *tidy = text_tidy(value ? value : "");
        json_set_text(variables, name, tidy);
    }
    json_object *found = json_new_array();
    json_each_member (member, variables)
        if (json_length(found) < DEPENDENCIES_MAX)
            consider(found, variables, json_member_key(member));
    return found;
}

static json_object *find_or_add(json_object *all, const char *host, int port) {
    json_each (dependency, all) {
        int64_t known = json_get_int(dependency, "port");
        bool is_same = text_is_any_case(json_get_text(dependency, "host"), host) ||
                       text_is(json_get_text(dependency, "address"), host) ||
                       (is_loopback(host) && json_get_bool(dependency, "is_local"));
        if (is_same && (!port || !known || known == port)) {
            json_set_int(dependency, "port", known ? known : port);
            return dependency;
        }
    }
    json_object *dependency = json_push_object(all);
    json_set_text(dependency, "host", host);
    json_set_int(dependency, "port", port);
    json_set_bool(dependency, "is_local", is_loopback(host));
    return dependency;
}

// A name that has resolved for us since is no longer the trouble.
static void note_logged(json_object *dependency, json_object *group, bool is_unresolved) {
    json_set_int(dependency, "logged_at",
                 MAX(json_get_int(dependency, "logged_at"), json_get_int(group, "time")));
    if (is_unresolved && !json_get(dependency, "address"))
        json_set_bool(dependency, "unresolved", true);
}

// Some libraries name no host, and then any that failed for us too is meant.
static void add_logged(json_object *all, json_object *group, enum clue clue) {
    const char *line = json_get_text(group, "text");
    bool is_name = clue == CLUE_NO_SUCH_NAME;
    int port = 0;
    if (!clue_is_in(clue, line))
        return;
    auto_free char *host = is_name ? clue_unresolved_name(line) : clue_peer(line, &port);
    if (host && json_length(all) < 2 * (size_t)DEPENDENCIES_MAX &&
        !(is_name && text_is_made_of(host, TEXT_DIGITS ".")))
        note_logged(find_or_add(all, host, port), group, is_name);
    json_each (dependency, host ? NULL : all)
        if (clue_names(line, json_get_text(dependency, "host")) ||
            (is_name && json_get_bool(dependency, "unresolved")))
            note_logged(dependency, group, is_name);
}

json_object *dependencies_add_logged(json_object *found, json_object *errors,
                                     json_object *open_errors) {
    json_object *all = json_new_array();
    json_each (dependency, found)
        json_copy_members(json_push_object(all), dependency);
    json_each (group, errors)
        add_logged(all, group, CLUE_NO_SUCH_NAME);
    json_each (group, open_errors)
        add_logged(all, group, CLUE_NO_CONNECTION);
    return all;
}

bool dependencies_name(json_object *found, json_object *container) {
    json_each (dependency, found)
        if (text_is(json_get_text(dependency, "neighbour"), container_name(container)) ||
            text_is_one_of(json_get_text(dependency, "host"),
                           WORDS(container_name(container), compose_label(container, "service"))))
            return true;
    return false;
}

// The label reads like db:service_healthy:false,cache:service_started:false.
bool dependencies_declare(json_object *app, const char *service) {
    auto_free char *list = xformat(",%s", compose_label(app, "depends_on")),
                   *item = xformat(",%s:", service);
    return strstr(list, item);
}
