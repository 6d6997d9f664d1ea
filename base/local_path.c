#include "base/local_path.h"

#include <unistd.h>

#include "base/alloc.h"

char *local_path_absolute(const char *path) {
    if (*path == '/')
        return xstrdup(path);
    auto_free char *directory = getcwd(NULL, 0);
    return xformat("%s/%s", directory ? directory : "/proc/self/cwd", path);
}

int local_path_resolve(struct place *place, const char *path, const char *verb,
                       struct problem *problem) {
    auto_free char *absolute = local_path_absolute(path);
    return place_resolve(place, &(struct place_request){ absolute, .verb = verb, .is_local = true },
                         problem);
}
