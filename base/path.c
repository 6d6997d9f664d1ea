#include "base/path.h"

#include <string.h>

#include "base/text.h"

char *path_clean(const char *directory, const char *path) {
    auto_free char *whole = xformat("%s/%s", *path == '/' ? "" : directory, path);
    struct buf clean = { 0 };
    for (char *rest = whole, *part; (part = strsep(&rest, "/"));) {
        if (text_is(part, "..")) {
            const char *slash = strrchr(buf_text(&clean), '/');
            buf_truncate(&clean, slash ? (size_t)(slash - clean.data) : 0);
        } else if (*part && !text_is(part, ".")) {
            buf_add_char(&clean, '/');
            buf_add_text(&clean, part);
        }
    }
    if (!clean.length)
        buf_add_char(&clean, '/');
    return buf_take(&clean);
}

bool path_within(const char *path, const char *directory) {
    size_t length = strlen(directory);
    return text_starts(path, directory) && (length == 1 || !path[length] || path[length] == '/');
}

bool path_within_any(const char *path, const char *const *directories) {
    for (; *directories; directories++)
        if (path_within(path, *directories))
            return true;
    return false;
}

bool path_is_from_home(const char *path) {
    return text_is(path, "~") || text_starts(path, "~/");
}

const char *path_below(const char *path, const char *directory) {
    const char *rest = path + strlen(directory);
    return rest + (*rest == '/');
}

const char *path_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}
