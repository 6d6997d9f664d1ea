#include "gateway/tools/compose.h"

#include "docker/inspect.h"

#include <string.h>

static const char *label(json_object *app, const char *name) {
    auto_free char *key = xformat("com.docker.compose.%s", name);
    return json_get_text(container_labels(app), key);
}

void compose_describe(json_object *result, json_object *app) {
    if (!label(app, "service"))
        return;
    json_object *compose = json_set_object(result, "compose");
    json_set_text(compose, "project", label(app, "project"));
    json_set_text(compose, "service", label(app, "service"));
    json_object *files = json_set_array(compose, "files");
    auto_free char *listed = xstrdup(label(app, "project.config_files"));
    for (char *rest = listed, *file; (file = strsep(&rest, ","));)
        json_push_text(files, file);
}

char *compose_where(json_object *app) {
    const char *files = label(app, "project.config_files");
    const char *swarm_service =
        json_get_text(container_labels(app), "com.docker.swarm.service.name");
    if (swarm_service)
        return xformat("the Swarm service %.200s", swarm_service);
    if (label(app, "service"))
        return xformat("service %.200s of %.400s", label(app, "service"),
                       files ? files : "its compose file");
    return xstrdup("the command that created the container");
}
