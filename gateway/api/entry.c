#include "gateway/api/entry.h"

#include <string.h>

#include "base/clone_name.h"
#include "base/text.h"

json_object *entry_describe(const char *id, const char *name, json_object *labels, bool has_exited,
                            const char *node) {
    json_object *entry = json_new_object();
    json_set_text(entry, "id", id);
    json_set_text(entry, "app", name);
    json_set_text(entry, "node", node);
    const char *service = json_get_text(labels, "com.docker.swarm.service.name");
    if (clone_id_of(name)) {
        json_set_text(entry, "project", json_get_text(labels, LABELS_OF_CLONE "project"));
        json_set_text(entry, "service", json_get_text(labels, LABELS_OF_CLONE "service"));
        return entry;
    }
    if (!service) {
        json_set_text(entry, "project", json_get_text(labels, "com.docker.compose.project"));
        json_set_text(entry, "service", json_get_text(labels, "com.docker.compose.service"));
        json_set_text(entry, "slot", json_get_text(labels, "com.docker.compose.container-number"));
        return entry;
    }
    // A task is named service.slot.id.
    const char *task = json_get_text_or(labels, "com.docker.swarm.task.name", "");
    const char *slot =
        text_starts(task, service) && task[strlen(service)] ? task + strlen(service) + 1 : "";
    json_set_text(entry, "service", service);
    json_set(entry, "slot", json_new_bytes(slot, strcspn(slot, ".")));
    json_set_bool(entry, "is_task", true);
    json_set_bool(entry, "finished", has_exited);
    return entry;
}

struct app_entry entry_of(json_object *json) {
    return (struct app_entry){
        .json = json,
        .id = json_get_text_or(json, "id", ""),
        .name = json_get_text_or(json, "app", ""),
        .node = json_get_text_or(json, "node", ""),
        .lineage = json_get_text_or(json, "lineage", ""),
        .project = json_get_text(json, "project"),
        .service = json_get_text(json, "service"),
        .slot = json_get_text(json, "slot"),
        .peer = json_get_text(json, "peer"),
        .is_task = json_get_bool(json, "is_task"),
        .is_finished = json_get_bool(json, "finished"),
    };
}

struct app_entry *entry_copy(const struct app_entry *entry) {
    if (!entry)
        return NULL;
    struct app_entry *copy = xalloc(sizeof *copy);
    *copy = *entry;
    json_object_get(copy->json);
    return copy;
}

void entry_free(struct app_entry *entry) {
    json_object_put(entry ? entry->json : NULL);
    free(entry);
}

bool entry_is_of_project(const struct app_entry *entry, const char *project) {
    // A stack names its services stack_service.
    if (entry->is_task)
        return text_starts(entry->service, project) && entry->service[strlen(project)] == '_';
    return text_is_any_case(entry->project, project);
}
