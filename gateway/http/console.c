#include "gateway/http/console.h"

#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

// A row of the table in assets.S.
struct asset {
    const char *name, *type;
    const char *plain, *plain_end, *gzipped, *gzipped_end;
};

extern const struct asset console_assets[]; // ends with a row that has no name

static const char *const headers[][2] = {
    { "Content-Security-Policy", "default-src 'none'; script-src 'self'; style-src 'self'; img-src "
                                 "'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; "
                                 "frame-ancestors 'none'; require-trusted-types-for 'script'" },
    { "X-Content-Type-Options", "nosniff" },
    { "Referrer-Policy", "same-origin" },
    { "Cache-Control", "no-cache" },
    { "Vary", "Accept-Encoding" },
};

const struct asset *console_find(const char *path) {
    const char *name = text_is(path, "/") ? "index.html" : text_starts(path, "/") ? path + 1 : NULL;
    for (const struct asset *asset = console_assets; asset->name; asset++)
        if (text_is(name, asset->name))
            return asset;
    return NULL;
}

void console_serve(struct http_request *request, const struct asset *asset) {
    const char *accepted = http_header(request, "Accept-Encoding");
    for (size_t i = 0; i < COUNT(headers); i++)
        http_add_header(request, headers[i][0], headers[i][1]);
    if (accepted && strcasestr(accepted, "gzip")) {
        http_add_header(request, "Content-Encoding", "gzip");
        http_respond_static(request, asset->type, asset->gzipped,
                            (size_t)(asset->gzipped_end - asset->gzipped));
    } else {
        http_respond_static(request, asset->type, asset->plain,
                            (size_t)(asset->plain_end - asset->plain));
    }
}
