#include "cli/client/client.h"
#include "cli/keys/keeper.h"
#include "gateway/api/routes.h"

static json_object *ask(const struct config *config, const char *method, const char *path,
                        json_object *body, struct error *err) {
    auto_client client = { 0 };
    if (client_open(&client, config, err) < 0)
        return NULL;
    client.method = method;
    json_object *result = client_ask(&client, path, body, err);
    if (!result)
        error_prefix(err, "SIDEBOX_KEY is set, so the gateway was asked");
    return result;
}

static json_object *create(const struct config *config, struct key *key, struct error *err) {
    auto_json *arguments = key_describe(key);
    json_object_object_del(arguments, "created");
    if (!key->apps.count)
        json_object_object_del(arguments, "apps");
    if (config->expires > 0)
        json_set_format(arguments, "expires", "%.3fs", config->expires);
    return ask(config, "POST", ROUTE_KEYS, arguments, err);
}

static json_object *list(const struct config *config, struct error *err) {
    return ask(config, "GET", ROUTE_KEYS, NULL, err);
}

static json_object *revoke_key(const struct config *config, const char *name, struct error *err) {
    auto_free char *escaped = text_url_escape(name);
    auto_free char *path =
        xformat(ROUTE_KEYS "/%s%s", escaped, config->keep_jobs ? "?keep_jobs=true" : "");
    return ask(config, "DELETE", path, NULL, err);
}

const struct keeper keeper_gateway = { create, list, revoke_key };
