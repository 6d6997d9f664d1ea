#include "net/url.h"
#include "tests/unit/unit.h"

// The second is the base, or NULL if the text is refused.
static const char *const urls[][2] = {
    { "HTTP://host:7420/", "http://host:7420" },
    { "host", "http://host" },
    { "https://[::1]:7420/prefix/", "https://[::1]:7420/prefix" },
    { "https://user:password@host/a?b", "https://host/a" },
    { "dns://tasks.gateway_1:7420", "dns://tasks.gateway_1:7420" },
    { "http://host:99999", NULL },
    { "http://host/a b", NULL },
    { "http://host/a\r\nHeader:", NULL },
    { "", NULL },
};

EACH_ROW(urls) {
    auto_url url = { 0 };
    auto_free char *base = url_parse((*row)[0], "http", &url) ? url_base(&url) : NULL;
    assert_string_equal(base ? base : "refused", (*row)[1] ? (*row)[1] : "refused");
}

static const char *const listeners[][2] = {
    { "7420", "127.0.0.1:7420" },
    { ":7420", "0.0.0.0:7420" },
    { "localhost:0", "localhost:0" },
    { "[::]:80", "[::]:80" },
    { "::1:80", "[::1]:80" },
    { "[fe80::1%eth0]:80", "[fe80::1%eth0]:80" },
    { "host", "refused" },
    { "host:", "refused" },
    { "http://host:80", "refused" },
};

EACH_ROW(listeners) {
    auto_url url = { 0 };
    auto_free char *address = url_parse_listener((*row)[0], &url) ? url_authority(&url) : NULL;
    assert_string_equal(address ? address : "refused", (*row)[1]);
}
