#include "common/files/pins.h"

#include <stdio.h>

static struct wire_view given;
static struct wire_out paths; // a PATH for each, once they are needed
static bool are_resolved;

void pins_use(struct wire_view request) {
    given = request;
    are_resolved = false;
    wire_free(&paths);
}

// The image may have a link on the way to a mount, so each pin goes by both of its paths. This
// waits until the process has the root in which it will write.
static void resolve(struct wire_view pin) {
    char path[PATH_MAX], root[PATH_MAX], real[PATH_MAX], whole[2 * PATH_MAX];
    struct place_request request;
    if (place_read_request(&request, path, pin, &(struct problem){ 0 }) < 0)
        return;
    wire_put_text(&paths, TAG_PATH, path);
    snprintf(root, sizeof root, "%.*s", (int)request.root_length, path);
    if (!realpath(root, real))
        return;
    snprintf(whole, sizeof whole, "%s%s", real, path + request.root_length);
    wire_put_text(&paths, TAG_PATH, whole);
}

bool pins_hold(const struct place *place) {
    size_t length = strlen(place->path);
    wire_each (pin, are_resolved ? (struct wire_view){ 0 } : given, TAG_PIN)
        resolve(pin);
    are_resolved = true;
    wire_each (path, wire_written(&paths), TAG_PATH)
        if (path.length >= length && memcmp(path.data, place->path, length) == 0 &&
            (path.length == length || path.data[length] == '/'))
            return true;
    return false;
}
