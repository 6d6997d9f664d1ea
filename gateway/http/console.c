#include "gateway/http/console.h"

#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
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

// A gateway that is PID 1 is in a container, where compose has given it its settings.
static char *write_first_command(const struct keyring *keyring) {
    struct buf command = { 0 };
    buf_format(&command, "%ssidebox key create me --scope admin",
               getpid() == 1    ? "docker compose exec gateway "
               : geteuid() == 0 ? "sudo "
                                : "");
    if (getpid() != 1 && !text_is(keyring->path, "/var/lib/sidebox/keys.json")) {
        auto_free char *path = local_path_absolute(keyring->path);
        buf_add_text(&command, " --keys-file ");
        text_add_shell_word(&command, path);
    }
    return buf_take(&command);
}

void console_serve_setup(struct http_request *request, struct keyring *keyring) {
    auto_json *setup = json_new_object();
    auto_free char *command = keyring_is_empty(keyring) ? write_first_command(keyring) : NULL;
    json_set_text(setup, "first_command", command);
    http_add_header(request, "Cache-Control", "no-store");
    http_respond_json(request, 200, setup);
}
