#include "gateway/tools/app/usage.h"

#include <sys/param.h>

#include "docker/inspect.h"
#include "gateway/sandbox/report.h"

enum { MAX_ITEMS = 1000, MAX_GROUPS = 65 };
static const int64_t LARGEST = INT64_C(1) << 60;

// The number after `key` in one of the cgroup's files, or with a NULL key its first. -1 if there is
// none.
static int64_t read_number(struct wire_view reply, const char *file, enum wire_tag when,
                           const char *key) {
    wire_each (item, reply, TAG_CGROUP) {
        if (!wire_is(wire_get(item, TAG_NAME), file))
            continue;
        auto_free char *content = wire_text(item, when);
        auto_free char *text = xformat("\n%s", content);
        auto_free char *start = xformat("\n%s%s", key ? key : "", key ? " " : "");
        char *line = strstr(text, start), *end;
        int64_t number = line ? strtoll(line + strlen(start), &end, 10) : -1;
        return line && end > line + strlen(start) && number >= 0 ? MIN(number, LARGEST) : -1;
    }
    return -1;
}

static int64_t now(struct wire_view reply, const char *file, const char *key) {
    return read_number(reply, file, TAG_DATA, key);
}

static double growth(struct wire_view reply, const char *file, const char *key) {
    return (double)MAX(now(reply, file, key) - read_number(reply, file, TAG_OLD_DATA, key), 0);
}

static json_object *set_use(json_object *parent, const char *key, int64_t used, int64_t limit) {
    json_object *use = json_set_object(parent, key);
    json_set_int(use, "used", used);
    json_set(use, "limit", NULL);
    if (limit > 0)
        json_set_int(use, "limit", limit);
    return use;
}

// Each figure has one name in version 2 of cgroups and another in version 1. Only one is there.
static void set_cpu(json_object *resources, struct wire_view reply, json_object *app) {
    double used_us =
        growth(reply, "cpu.stat", "usage_usec") + growth(reply, "cpuacct.usage", NULL) / 1000;
    double sample_us = (double)MAX(wire_count(reply, TAG_DURATION_MS, INT32_MAX), 1) * 1000;
    json_object *cpu = json_set_object(resources, "cpu");
    json_set_number(cpu, "used", used_us / sample_us);
    json_set(cpu, "limit", NULL);
    if (container_cpu_limit(app) <= 0)
        return;
    json_set_number(cpu, "limit", container_cpu_limit(app));
    json_set_int(cpu, "periods", MAX(now(reply, "cpu.stat", "nr_periods"), 0));
    json_set_int(cpu, "throttled_periods", MAX(now(reply, "cpu.stat", "nr_throttled"), 0));
    json_set_bool(cpu, "throttled_now", growth(reply, "cpu.stat", "nr_throttled") >= 2);
}

static void set_memory(json_object *resources, struct wire_view reply, json_object *app) {
    int64_t used =
        MAX(now(reply, "memory.current", NULL), now(reply, "memory.usage_in_bytes", NULL));
    // The kernel gives the file cache back before it kills anything.
    int64_t cache = MAX(now(reply, "memory.stat", "inactive_file"), 0) +
                    MAX(now(reply, "memory.stat", "active_file"), 0);
    int64_t kills =
        MAX(now(reply, "memory.events", "oom_kill"), now(reply, "memory.oom_control", "oom_kill"));
    if (used >= 0)
        json_set_int(set_use(resources, "memory", MAX(used - cache, 0),
                             json_get_int(json_get(app, "HostConfig"), "Memory")),
                     "oom_kills", MAX(kills, 0));
}

static void set_pids(json_object *resources, struct wire_view reply) {
    if (now(reply, "pids.current", NULL) >= 0)
        json_set_int(set_use(resources, "pids", now(reply, "pids.current", NULL),
                             now(reply, "pids.max", NULL)),
                     "refused", MAX(now(reply, "pids.events", "max"), 0));
}

static double share_of_files(json_object *process) {
    return json_get_number(process, "open_files") / MAX(json_get_number(process, "limit"), 1);
}

// The limit is for each process, so this gives the one that is nearest to its own.
static void set_descriptors(json_object *resources, json_object *processes) {
    json_object *fullest = NULL;
    json_each (process, processes)
        if (!fullest || share_of_files(process) > share_of_files(fullest))
            fullest = process;
    if (!fullest)
        return;
    json_object *use = set_use(resources, "descriptors", json_get_int(fullest, "open_files"),
                               json_get_int(fullest, "limit"));
    json_set_shared(use, "app_pid", json_get(fullest, "pid"));
    json_set_shared(use, "process", json_get(fullest, "name"));
}

static void copy_number(json_object *object, const char *key, struct wire_view item,
                        enum wire_tag tag) {
    json_set_int(object, key, wire_count(item, tag, LARGEST));
}

static void read_process(json_object *process, struct wire_view item) {
    copy_number(process, "pid", item, TAG_PID);
    copy_number(process, "parent", item, TAG_PARENT);
    report_text(process, "name", item, TAG_NAME);
    copy_number(process, "uid", item, TAG_UID);
    copy_number(process, "age_ms", item, TAG_DURATION_MS);
    copy_number(process, "threads", item, TAG_THREADS);
    copy_number(process, "open_files", item, TAG_OPEN_FILES);
    copy_number(process, "limit", item, TAG_MAX);
    json_object *groups = json_set_array(process, "groups");
    wire_each (gid, item, TAG_GID)
        if (gid.length == 8 && json_length(groups) < MAX_GROUPS)
            json_push(groups, must(json_object_new_int64((int64_t)wire_load(gid.data, 8))));
}

static void read_mount(json_object *mount, struct wire_view item) {
    report_text(mount, "path", item, TAG_PATH);
    copy_number(mount, "mode", item, TAG_MODE);
    copy_number(mount, "uid", item, TAG_UID);
    copy_number(mount, "gid", item, TAG_GID);
    json_set_bool(mount, "has_access_list", wire_number(item, TAG_HAS_ACCESS_LIST));
    json_set_bool(mount, "is_replaced", wire_number(item, TAG_REPLACED));
}

static void read_disk(json_object *disk, struct wire_view item) {
    int64_t size = wire_count(item, TAG_SIZE, LARGEST),
            inodes = wire_count(item, TAG_INODES, LARGEST);
    report_text(disk, "path", item, TAG_PATH);
    json_set_int(disk, "used", size - wire_count(item, TAG_FREE, size));
    json_set_int(disk, "limit", size);
    set_use(disk, "inodes", inodes - wire_count(item, TAG_FREE_INODES, inodes), inodes);
}

static void read_changed(json_object *changed, struct wire_view item) {
    report_text(changed, "path", item, TAG_PATH);
    copy_number(changed, "uid", item, TAG_UID);
    json_set_int(changed, "time", wire_count(item, TAG_CHANGED_US, INT64_MAX / 1000) * 1000);
}

static void read_open_file(json_object *file, struct wire_view item) {
    report_text(file, "path", item, TAG_PATH);
    copy_number(file, "pid", item, TAG_PID);
    copy_number(file, "size", item, TAG_SIZE);
    json_set_bool(file, "is_deleted", wire_number(item, TAG_REPLACED));
}

static json_object *set_each(json_object *parent, const char *key, struct wire_view reply,
                             enum wire_tag tag,
                             void (*read)(json_object *object, struct wire_view item)) {
    json_object *list = json_set_array(parent, key);
    wire_each (item, reply, tag)
        if (json_length(list) < MAX_ITEMS)
            read(json_push_object(list), item);
    return list;
}

json_object *usage_read(struct wire_view reply, json_object *app) {
    json_object *usage = json_new_object(), *resources = json_set_object(usage, "resources");
    if (wire_has(reply, TAG_CGROUP))
        set_cpu(resources, reply, app);
    set_memory(resources, reply, app);
    set_pids(resources, reply);
    set_descriptors(resources, set_each(usage, "processes", reply, TAG_PROCESS, read_process));
    set_each(resources, "disks", reply, TAG_DISK, read_disk);
    set_each(usage, "mounts", reply, TAG_DISK, read_mount);
    set_each(usage, "changed", reply, TAG_CHANGED, read_changed);
    set_each(usage, "open_files", reply, TAG_OPEN_FILE, read_open_file);
    return usage;
}
