#include "docker/config.h"

#include <limits.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/crypto.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"

char *docker_variable(const char *name) {
    const char *text = getenv(name);
    return text_tidy(text ? text : "");
}

const char *docker_config_directory(void) {
    static char path[PATH_MAX];
    auto_free char *configured = docker_variable("DOCKER_CONFIG");
    auto_free char *home = docker_variable("HOME");
    // systemd sets no HOME for a service of root's.
    const struct passwd *user = *configured || *home ? NULL : getpwuid(geteuid());
    if (*configured)
        snprintf(path, sizeof path, "%s", configured);
    else
        snprintf(path, sizeof path, "%s/.docker", user ? user->pw_dir : home);
    return path;
}

static json_object *read_json(const char *path, struct error *err) {
    auto_buf text = { 0 };
    json_object *parsed = NULL;
    if (file_read(path, 1 << 20, &text, err) == 0)
        json_parse(text.data, text.length, JSON_MAX_VALUES, &parsed, err);
    return parsed;
}

static json_object *read_config(struct error *err) {
    auto_free char *path = xformat("%s/config.json", docker_config_directory());
    return read_json(path, err);
}

json_object *docker_config_read(void) {
    struct error err = { ERR_NOT_FOUND };
    json_object *config = read_config(&err);
    auto_free char *path = xformat("%s/config.json", docker_config_directory());
    if (err.kind != ERR_NOT_FOUND)
        log_warn("registry logins cannot be read", "file", path, "error", err.text);
    return config;
}

// A build has a loopback of its own, so a proxy on ours is of no use to it.
static const char *own_proxy(const char *lower, const char *upper) {
    const char *value = getenv(lower) ? getenv(lower) : getenv(upper);
    bool is_ours = value && !text_is(lower, "no_proxy") &&
                   (strstr(value, "localhost") || strstr(value, "127.0.0."));
    return value && *value && !is_ours ? value : NULL;
}

void docker_config_add_proxies(json_object *arguments, const char *host) {
    struct error ignored;
    auto_json *config = read_config(&ignored);
    json_object *all = json_get(config, "proxies");
    json_object *proxies = json_get(all, json_get(all, host) ? host : "default");
    for (const char *const *kind = WORDS("http", "https", "ftp", "all", "no"); *kind; kind++) {
        auto_free char *field = xformat("%sProxy", *kind);
        auto_free char *lower = xformat("%s_proxy", *kind);
        auto_free char *upper = text_upper(xstrdup(lower));
        const char *value = json_get_text_or(proxies, field, own_proxy(lower, upper));
        json_set_text(arguments, lower, value);
        json_set_text(arguments, upper, value);
    }
}

int docker_config_find_context(struct docker_context *context, struct error *err) {
    struct error cause = { ERR_INVALID, "it names no Engine" }, ignored;
    auto_json *config = read_config(&ignored);
    auto_free char *chosen = docker_variable("DOCKER_CONTEXT");
    const char *name = *chosen ? chosen : json_get_text_or(config, "currentContext", "");
    *context = (struct docker_context){ 0 };
    if (!*name || text_is(name, "default"))
        return 0;
    struct digest id = crypto_sha256(name, strlen(name));
    auto_free char *path =
        xformat("%s/contexts/meta/%s/meta.json", docker_config_directory(), id.hex);
    auto_json *meta = read_json(path, &cause);
    context->host = xstrdup(json_get_text(json_get(json_get(meta, "Endpoints"), "docker"), "Host"));
    // A config.json that was mounted for its logins comes without the contexts.
    if (!context->host && *chosen)
        return error_set(err, ERR_INVALID,
                         "the Docker context '%.80s' cannot be used: %s. Correct DOCKER_CONTEXT, "
                         "or set DOCKER_HOST",
                         name, cause.text);
    auto_free char *certificates =
        xformat("%s/contexts/tls/%s/docker", docker_config_directory(), id.hex);
    context->certificates = access(certificates, F_OK) == 0 ? TAKE(certificates) : NULL;
    return 0;
}
