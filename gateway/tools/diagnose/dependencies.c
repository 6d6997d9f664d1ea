#include "gateway/tools/diagnose/dependencies.h"

#include <string.h>

#include "base/units.h"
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
