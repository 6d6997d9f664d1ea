#include "net/proxy.h"

#include <string.h>

#include "base/text.h"

static char *read_variable(const char *name, const char *small_name) {
    const char *text = getenv(name), *other = getenv(small_name);
    return text_tidy(text && *text ? text : other ? other : "");
}

// An item stands for a host and all below it, with or without "." or "*." in front.
static bool is_exempt(const struct url *url) {
    auto_free char *list = text_lower(read_variable("NO_PROXY", "no_proxy")),
                   *host = text_lower(xformat(".%s", url->host));
    auto_strings items = { 0 };
    strings_split(&items, list);
    for (size_t i = 0; i < items.count; i++) {
        auto_free char *domain = xformat(".%s", items.items[i] + strspn(items.items[i], "*."));
        if (text_is(items.items[i], "*") || text_ends(host, domain))
            return true;
    }
    return false;
}

int proxy_find(const struct url *url, char **proxy, struct error *err) {
    auto_free char *named = read_variable("HTTPS_PROXY", "https_proxy");
    auto_url parsed = { 0 };
    *proxy = NULL;
    if (!*named || !text_is(url->scheme, "https") || is_exempt(url))
        return 0;
    if (!url_parse(named, "http", &parsed) ||
        !text_is_one_of(parsed.scheme, WORDS("http", "https")))
        return error_set(
            err, ERR_INVALID,
            "HTTPS_PROXY must look like http://proxy:3128; or list the webhook's host in NO_PROXY");
    *proxy = TAKE(named);
    return 0;
}
