#include "docker/registry_auth.h"

#include <string.h>

#include "base/crypto.h"

#include "base/text.h"
#include "docker/config.h"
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

char *registry_auth_header(const char *image, bool for_build) {
    auto_json *config = docker_config_read();
    auto_json *login = registry_auth_find(config, image);
    if (!login)
        return NULL;
    auto_json *by_server = json_new_object();
    // A build looks for the Hub's login under this one name.
    auto_free char *registry = registry_of(image);
    json_set_shared(by_server,
                    text_is(registry, HUB) ? "https://index.docker.io/v1/"
                                           : json_get_text(login, "serveraddress"),
                    login);
    const char *text = json_line(for_build ? by_server : login);

    struct buf header = { 0 };
    buf_add_text(&header, for_build ? "X-Registry-Config: " : "X-Registry-Auth: ");
    crypto_add_base64(&header, text, strlen(text));
    for (char *at = header.data; (at = strpbrk(at, "+/"));)
        *at = *at == '+' ? '-' : '_';
    return buf_take(&header);
}
