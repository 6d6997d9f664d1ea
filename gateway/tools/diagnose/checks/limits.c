// Limits that are being hit. docs/diagnosing.md gives the thresholds.
#include <inttypes.h>
#include <string.h>

#include "base/path.h"
#include "gateway/tools/diagnose/checks/checks.h"

static const double NEARLY_ALL = 0.9, NEARLY_FULL = 0.95, OFTEN = 0.25;
// Five seconds of them; almost any app is throttled while it starts.
enum { MANY_PERIODS = 50, PLENTY_OF_BYTES = 1 << 30, FRESH_SECONDS = 600 };

static json_object *resource(const struct observations *seen, const char *name) {
    return json_get(json_get(seen->usage, "resources"), name);
}

static bool is_over(json_object *use, double share) {
    return json_get_int(use, "limit") > 0 &&
           json_get_number(use, "used") >= share * json_get_number(use, "limit");
}

void check_cpu(const struct observations *seen, struct list *findings) {
    json_object *cpu = resource(seen, "cpu");
    int64_t periods = json_get_int(cpu, "periods"),
            throttled = json_get_int(cpu, "throttled_periods");
    bool is_now = json_get_bool(cpu, "throttled_now");
    if (is_now || (throttled >= MANY_PERIODS && (double)throttled >= OFTEN * (double)periods))
        findings_add(
            findings, seen, FINDING_CPU_THROTTLED,
            "Its limit of %g CPUs has held it back in %" PRId64 " of %" PRId64 " periods%s.",
            json_get_number(cpu, "limit"), throttled, periods, is_now ? ", and does so now" : "")
            ->is_remark = !is_now && seen->is_trusted;
}

// The kernel's count has no times, but history may have.
static bool has_fresh_kill(const struct observations *seen) {
    int64_t killed = event_time(observations_last(seen, WORDS("oom")));
    if (killed <= container_time(seen->app, "StartedAt"))
        return !seen->is_trusted;
    return killed > observations_remedied_at(seen) &&
           (!seen->is_trusted || seen->now - killed < FRESH_SECONDS * NANOSECONDS);
}

void check_memory(const struct observations *seen, struct list *findings) {
    json_object *memory = resource(seen, "memory");
    struct units_text used = units_format_size(json_get_int(memory, "used"));
    struct units_text limit = json_get(memory, "limit")
                                  ? units_format_size(json_get_int(memory, "limit"))
                                  : (struct units_text){ "the host's" };
    if (json_get_int(memory, "oom_kills") && has_fresh_kill(seen))
        findings_add(findings, seen, FINDING_OOM_KILLED,
                     "The kernel has killed %" PRId64
                     " of its processes for lack of memory. It now uses %s of %s.",
                     json_get_int(memory, "oom_kills"), used.text, limit.text);
    else if (is_over(memory, NEARLY_ALL))
        findings_add(findings, seen, FINDING_MEMORY_LIMIT, "It uses %s of its %s of memory.",
                     used.text, limit.text)
            ->is_remark = seen->is_trusted;
}

void check_processes(const struct observations *seen, struct list *findings) {
    json_object *pids = resource(seen, "pids");
    int64_t limit = json_get_int(json_get(seen->app, "HostConfig"), "PidsLimit");
    const char *logged = errors_find(seen->errors, CLUE_NO_PROCESSES);
    if (is_over(pids, NEARLY_ALL) || json_get_int(pids, "refused"))
        findings_add(findings, seen, FINDING_PROCESS_LIMIT,
                     "It has %" PRId64 " processes and threads of %" PRId64 " allowed, and %" PRId64
                     " more were refused.",
                     json_get_int(pids, "used"), json_get_int(pids, "limit"),
                     json_get_int(pids, "refused"))
            ->is_remark =
            !is_over(pids, NEARLY_ALL) && seen->standing != STANDING_FAILING && !logged;
    else if (logged && !pids && limit > 0)
        findings_add(findings, seen, FINDING_PROCESS_LIMIT,
                     "It may have %" PRId64 " processes and threads, and logged: %.*s", limit,
                     QUOTED, logged);
}

void check_descriptors(const struct observations *seen, struct list *findings) {
    json_object *files = resource(seen, "descriptors");
    auto_free char *name = mask_command(&seen->masker, json_get_text_or(files, "process", ""));
    if (is_over(files, NEARLY_ALL) || (files && errors_find(seen->errors, CLUE_NO_DESCRIPTORS)))
        findings_add(findings, seen, FINDING_DESCRIPTOR_LIMIT,
                     "Process %" PRId64 " (%.40s) has %" PRId64
                     " files and sockets open, of %" PRId64 " allowed.",
                     json_get_int(files, "app_pid"), name, json_get_int(files, "used"),
                     json_get_int(files, "limit"));
}

static bool is_read_only(json_object *app, const char *path) {
    json_each (mount, json_get(app, "Mounts"))
        if (text_is(json_get_text(mount, "Destination"), path))
            return !json_get_bool(mount, "RW");
    return text_is(path, "/") && json_get_bool(json_get(app, "HostConfig"), "ReadonlyRootfs");
}

// Many mounts lie on the host's one disk, and so have the same size.
static void add_paths_like(struct buf *paths, json_object *disks, json_object *disk,
                           struct strings *told) {
    json_each (other, disks) {
        const char *path = json_get_text_or(other, "path", "");
        if (other != disk && (json_get_int(other, "limit") != json_get_int(disk, "limit") ||
                              json_get_int(other, "used") != json_get_int(disk, "used")))
            continue;
        strings_add(told, path);
        if (paths->length < 200)
            buf_join(paths, ", ", path);
    }
}

// Lends the innermost that holds a path.
static json_object *disk_at(const struct observations *seen, const char *path) {
    json_object *found = NULL;
    json_each (disk, resource(seen, "disks"))
        if (path_within(path, json_get_text_or(disk, "path", "/")) &&
            path_within(json_get_text_or(disk, "path", "/"), json_get_text_or(found, "path", "/")))
            found = disk;
    return found;
}

// Removing such a file has freed nothing.
static void add_deleted_files(const struct observations *seen, json_object *disk,
                              struct finding *finding) {
    json_object *largest = NULL;
    json_each (file, json_get(seen->usage, "open_files"))
        if (json_get_bool(file, "is_deleted") &&
            disk_at(seen, json_get_text_or(file, "path", "/")) == disk &&
            json_get_int(file, "size") > json_get_int(largest, "size"))
            largest = file;
    if (largest && json_get_int(largest, "size") > json_get_int(disk, "limit") / 100)
        buf_format(&finding->evidence,
                   " %.200s was deleted, but process %" PRId64
                   " has it open, and so it still takes %s.",
                   json_get_text(largest, "path"), json_get_int(largest, "pid"),
                   units_format_size(json_get_int(largest, "size")).text);
}

static struct finding *check_disk(const struct observations *seen, struct list *findings,
                                  json_object *disk, struct strings *told) {
    const char *path = json_get_text_or(disk, "path", "");
    json_object *inodes = json_get(disk, "inodes");
    int64_t size = json_get_int(disk, "limit"), left = size - json_get_int(disk, "used");
    bool is_full = is_over(disk, NEARLY_FULL) && left < PLENTY_OF_BYTES;
    if ((!is_full && !is_over(inodes, NEARLY_FULL)) || is_read_only(seen->app, path) ||
        strings_have(told, path))
        return NULL;
    auto_buf paths = { 0 };
    add_paths_like(&paths, resource(seen, "disks"), disk, told);
    if (!is_full)
        return findings_add(findings, seen, FINDING_INODES_FULL,
                            "%s holds %" PRId64 " files, of %" PRId64 " possible.",
                            buf_text(&paths), json_get_int(inodes, "used"),
                            json_get_int(inodes, "limit"));
    struct finding *finding =
        findings_add(findings, seen, FINDING_DISK_FULL, "%s is full: it has %s free, of %s.",
                     buf_text(&paths), units_format_size(left).text, units_format_size(size).text);
    add_deleted_files(seen, disk, finding);
    return finding;
}

// What did not fit has often been removed again, and a tmpfs is emptied when its app ends.
static void check_logged_lack(const struct observations *seen, struct list *findings,
                              const char *line) {
    json_object *host = json_get(seen->app, "HostConfig");
    auto_free char *path =
        strcasestr(line, "shared memory") ? xstrdup("/dev/shm") : clue_path(line);
    json_object *disk = path ? disk_at(seen, path) : NULL;
    auto_buf where = { 0 };
    json_each_member (member, path ? json_get(host, "Tmpfs") : NULL)
        if (path_within(path, json_member_key(member)) && !where.length)
            buf_format(&where, "%.200s is a tmpfs (%.100s)", json_member_key(member),
                       json_object_get_string(json_member_value(member)));
    if (!where.length && path && path_within(path, "/dev/shm"))
        buf_format(&where, "/dev/shm holds %s, which is its shm_size",
                   units_format_size(json_get_int(host, "ShmSize")).text);
    bool is_in_definition = where.length;
    if (!where.length && disk)
        buf_format(&where, "%.200s holds %s", json_get_text(disk, "path"),
                   units_format_size(json_get_int(disk, "limit")).text);
    if (!where.length)
        return;
    struct finding *finding = findings_add(findings, seen, FINDING_DISK_FULL,
                                           "%s, and it logged: %.*s", where.data, QUOTED, line);
    finding->is_in_definition = is_in_definition;
    finding->limit = text_starts(where.data, "/dev/shm holds") ? "shm_size" : NULL;
}

void check_disks(const struct observations *seen, struct list *findings) {
    const char *logged = errors_find(seen->errors, CLUE_NO_SPACE);
    auto_strings told = { 0 };
    json_each (disk, resource(seen, "disks")) {
        struct finding *finding = check_disk(seen, findings, disk, &told);
        if (finding && logged)
            buf_format(&finding->evidence, " It logged: %.*s", QUOTED, logged);
    }
    if (logged && !told.count)
        check_logged_lack(seen, findings, logged);
}
