// Limits that are being hit. docs/diagnosing.md gives the thresholds.
#include <inttypes.h>

#include "gateway/tools/diagnose/checks.h"

static const double NEARLY_ALL = 0.9, NEARLY_FULL = 0.95, OFTEN = 0.25;
// Five seconds of them; almost any app is throttled while it starts.
enum { MANY_PERIODS = 50, PLENTY_OF_BYTES = 1 << 30 };

static json_object *resource(const struct observations *seen, const char *name) {
    return json_get(json_get(seen->usage, "resources"), name);
}

static bool is_over(json_object *use, double share) {
    return json_get_int(use, "limit") > 0 &&
           json_get_number(use, "used") >= share * json_get_number(use, "limit");
}

void check_cpu(const struct observations *seen, struct findings *findings) {
    json_object *cpu = resource(seen, "cpu");
    int64_t periods = json_get_int(cpu, "periods"),
            throttled = json_get_int(cpu, "throttled_periods");
    bool is_now = json_get_bool(cpu, "throttled_now");
    if (is_now || (throttled >= MANY_PERIODS && (double)throttled >= OFTEN * (double)periods))
        findings_add(
            findings, FINDING_CPU_THROTTLED,
            "Its limit of %g CPUs has held it back in %" PRId64 " of %" PRId64 " periods%s.",
            json_get_number(cpu, "limit"), throttled, periods, is_now ? ", and does so now" : "");
}

void check_memory(const struct observations *seen, struct findings *findings) {
    json_object *memory = resource(seen, "memory");
    struct units_text used = units_format_size(json_get_int(memory, "used"));
    struct units_text limit = json_get(memory, "limit")
                                  ? units_format_size(json_get_int(memory, "limit"))
                                  : (struct units_text){ "the host's" };
    if (json_get_int(memory, "oom_kills"))
        findings_add(findings, FINDING_OOM_KILLED,
                     "The kernel has killed %" PRId64
                     " of its processes for lack of memory. It now uses %s of %s.",
                     json_get_int(memory, "oom_kills"), used.text, limit.text);
    else if (is_over(memory, NEARLY_ALL))
        findings_add(findings, FINDING_MEMORY_LIMIT, "It uses %s of its %s of memory.", used.text,
                     limit.text);
}

void check_processes(const struct observations *seen, struct findings *findings) {
    json_object *pids = resource(seen, "pids");
    if (is_over(pids, NEARLY_ALL) || json_get_int(pids, "refused"))
        findings_add(findings, FINDING_PROCESS_LIMIT,
                     "It has %" PRId64 " processes and threads of %" PRId64 " allowed, and %" PRId64
                     " more were refused.",
                     json_get_int(pids, "used"), json_get_int(pids, "limit"),
                     json_get_int(pids, "refused"));
}

void check_descriptors(const struct observations *seen, struct findings *findings) {
    json_object *files = resource(seen, "descriptors");
    auto_free char *name = mask_command(seen->masker, json_get_text_or(files, "process", ""));
    if (is_over(files, NEARLY_ALL))
        findings_add(findings, FINDING_DESCRIPTOR_LIMIT,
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

void check_disks(const struct observations *seen, struct findings *findings) {
    auto_strings told = { 0 };
    json_each (disk, resource(seen, "disks")) {
        const char *path = json_get_text_or(disk, "path", "");
        json_object *inodes = json_get(disk, "inodes");
        int64_t size = json_get_int(disk, "limit"), left = size - json_get_int(disk, "used");
        bool is_full = is_over(disk, NEARLY_FULL) && left < PLENTY_OF_BYTES;
        if ((!is_full && !is_over(inodes, NEARLY_FULL)) || is_read_only(seen->app, path) ||
            strings_have(&told, path))
            continue;
        auto_buf paths = { 0 };
        add_paths_like(&paths, resource(seen, "disks"), disk, &told);
        if (is_full)
            findings_add(findings, FINDING_DISK_FULL, "%s has %s free, of %s.", buf_text(&paths),
                         units_format_size(left).text, units_format_size(size).text);
        else
            findings_add(findings, FINDING_INODES_FULL,
                         "%s holds %" PRId64 " files, of %" PRId64 " possible.", buf_text(&paths),
                         json_get_int(inodes, "used"), json_get_int(inodes, "limit"));
    }
}
