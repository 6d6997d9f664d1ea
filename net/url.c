#include "net/url.h"

#include <arpa/inet.h>
#include <curl/curl.h>
#include <string.h>

#include "base/text.h"

// The caller frees the part, which is NULL if the URL has none.
static char *get_part(CURLU *parsed, CURLUPart which) {
    char *part = NULL;
    curl_url_get(parsed, which, &part, 0);
    char *copy = xstrdup(part);
    curl_free(part);
    return copy;
}

static void take_apart(CURLU *parsed, struct url *url) {
    auto_free char *host = get_part(parsed, CURLUPART_HOST);
    auto_free char *zone = get_part(parsed, CURLUPART_ZONEID);
    auto_free char *port = get_part(parsed, CURLUPART_PORT);
    auto_free char *path = get_part(parsed, CURLUPART_PATH);
    auto_free char *query = get_part(parsed, CURLUPART_QUERY);
    auto_free char *user = get_part(parsed, CURLUPART_USER);
    int brackets = text_starts(host, "[");
    *url = (struct url){
        .scheme = get_part(parsed, CURLUPART_SCHEME),
        .host = xformat("%.*s%s%s", host ? (int)strlen(host) - 2 * brackets : 0,
                        host ? host + brackets : "", zone ? "%" : "", zone ? zone : ""),
        .port = port ? (int)strtol(port, NULL, 10) : URL_NO_PORT,
        .path = xstrndup(path, strlen(path) - text_ends(path, "/")),
        .target = xformat("%s%s%s", path, query ? "?" : "", query ? query : ""),
        .has_user = user,
        .has_query = query,
    };
}

bool url_parse(const char *text, const char *scheme, struct url *url) {
    *url = (struct url){ 0 };
    if (!scheme && !strstr(text, "://"))
        return false;
    auto_free char *whole = strstr(text, "://") ? xstrdup(text) : xformat("%s://%s", scheme, text);
    CURLU *parsed = must(curl_url());
    bool is_url = curl_url_set(parsed, CURLUPART_URL, whole, CURLU_NON_SUPPORT_SCHEME) == CURLUE_OK;
    if (is_url)
        take_apart(parsed, url);
    curl_url_cleanup(parsed);
    return is_url;
}

bool url_parse_listener(const char *text, struct url *url) {
    const char *colon = strrchr(text, ':');
    bool lacks_brackets = colon != strchr(text, ':') && *text != '[';
    auto_free char *whole = !colon          ? xformat("tcp://127.0.0.1:%s", text)
                            : colon == text ? xformat("tcp://0.0.0.0%s", text)
                            : lacks_brackets
                                ? xformat("tcp://[%.*s]%s", (int)(colon - text), text, colon)
                                : xformat("tcp://%s", text);
    return url_parse(whole, NULL, url) && url->port != URL_NO_PORT && !*url->path && !url->has_user;
}

void url_free(struct url *url) {
    free(url->scheme);
    free(url->host);
    free(url->path);
    free(url->target);
}

bool url_host_is_address(const struct url *url) {
    return strchr(url->host, ':') || inet_pton(AF_INET, url->host, &(struct in_addr){ 0 }) == 1;
}

char *url_join_host(const char *host, int port) {
    auto_free char *closed = strchr(host, ':') ? xformat("[%s]", host) : xstrdup(host);
    return port == URL_NO_PORT ? TAKE(closed) : xformat("%s:%d", closed, port);
}

char *url_authority(const struct url *url) {
    return url_join_host(url->host, url->port);
}

char *url_base(const struct url *url) {
    auto_free char *authority = url_authority(url);
    return xformat("%s://%s%s", url->scheme, authority, url->path);
}

int url_usual_port(const char *scheme) {
    static const struct {
        const char *scheme;
        int port;
    } ports[] = { { "http", 80 },         { "https", 443 },    { "postgres", 5432 },
                  { "postgresql", 5432 }, { "mysql", 3306 },   { "redis", 6379 },
                  { "mongodb", 27017 },   { "amqp", 5672 },    { "amqps", 5671 },
                  { "rediss", 6379 },     { "mariadb", 3306 }, { "nats", 4222 },
                  { "smtp", 25 } };
    for (size_t i = 0; i < COUNT(ports); i++)
        if (text_is(scheme, ports[i].scheme))
            return ports[i].port;
    return 0;
}
