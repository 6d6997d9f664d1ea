#include "docker/registry_auth.h"

#include <string.h>

#include "base/crypto.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "docker/host.h"
#include "net/url.h"

// Docker's own registry goes by several names, and is the one meant when an image names none.
#define HUB "docker.io"

static char *plain_host(const char *text) {
    auto_url url = { 0 };
    char *host = text_lower(url_parse(text, "https", &url) ? url_authority(&url) : xstrdup(""));
    if (text_is_one_of(host, WORDS("index." HUB, "registry-1." HUB)))
        xreplace(&host, xstrdup(HUB));
    return host;
}

static char *registry_of(const char *image) {
    auto_free char *first = plain_host(image);
    bool is_host = strchr(image, '/') && (strpbrk(first, ".:") || text_is(first, "localhost"));
    return xstrdup(is_host ? first : HUB);
}

static json_object *login_from(json_object *entry, const char *server) {
    const char *encoded = json_get_text_or(entry, "auth", "");
    auto_buf pair = { 0 };
    crypto_add_decoded(&pair, encoded, strlen(encoded));
    const char *colon = strchr(buf_text(&pair), ':');
    auto_json *login = json_new_object();
    if (colon) {
        json_set(login, "username", json_new_bytes(pair.data, (size_t)(colon - pair.data)));
        json_set_text(login, "password", colon + 1);
    }
    for (const char *const *key = WORDS("username", "password", "identitytoken"); *key; key++)
        json_set_text(login, *key, json_get_text(entry, *key));
    if (!json_first_member(login))
        return NULL;
    json_set_text(login, "serveraddress", server);
    return TAKE(login);
}

json_object *registry_auth_find(json_object *config, const char *image) {
    auto_free char *registry = registry_of(image);
    json_each_member (member, json_get(config, "auths")) {
        auto_free char *host = plain_host(json_member_key(member));
        if (text_is(host, registry))
            return login_from(json_member_value(member), json_member_key(member));
    }
    return NULL;
}

static json_object *read_config(void) {
    auto_free char *path = xformat("%s/config.json", docker_config_directory());
    auto_buf text = { 0 };
    json_object *config = NULL;
    struct error err;
    if ((file_read(path, 1 << 20, &text, &err) < 0 ||
         json_parse(text.data, text.length, JSON_MAX_VALUES, &config, &err) < 0) &&
        err.kind != ERR_NOT_FOUND)
        log_warn("registry logins cannot be read", "file", path, "error", err.text);
    return config;
}

char *registry_auth_header(const char *image, bool for_build) {
    auto_json *config = read_config();
    auto_json *login = registry_auth_find(config, image);
    if (!login)
        return NULL;
    auto_json *by_server = json_new_object();
    json_set_shared(by_server, json_get_text(login, "serveraddress"), login);
    const char *text = json_line(for_build ? by_server : login);

    struct buf header = { 0 };
    buf_add_text(&header, for_build ? "X-Registry-Config: " : "X-Registry-Auth: ");
    crypto_add_base64(&header, text, strlen(text));
    for (char *at = header.data; (at = strpbrk(at, "+/"));)
        *at = *at == '+' ? '-' : '_';
    return buf_take(&header);
}
