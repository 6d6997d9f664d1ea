#include "runner/tasks/changes.h"

#include <fcntl.h>
#include <time.h>
#include <unistd.h>

#include "runner/app/app.h"
#include "runner/journal/seal.h"

// After this long, a change whose own gateway has not come for it goes to any.
enum { ORPHAN_SECONDS = 3600 };

struct listing {
    struct wire_view owner;
    const char *ending;
    struct wire_out *reply;
};

static void seal_if_abandoned(const char *id, void *unused) {
    seal_abandoned(id);
}

static void list_change(const char *id, void *context) {
    const struct listing *listing = context;
    bool is_interim = strcmp(listing->ending, SPOOL_INTERIM) == 0;
    char head[128];
    struct stat status;
    auto_fd fd = openat(spool_folder(), spool_name(id, listing->ending).text,
                        O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    ssize_t got = fd < 0 ? -1 : read(fd, head, sizeof head);
    if (got < 0 || fstat(fd, &status) < 0)
        return;
    struct wire_view owner = wire_get((struct wire_view){ head, (size_t)got }, TAG_OWNER);
    if (owner.length && !wire_equal(owner, listing->owner) &&
        (is_interim || time(NULL) - status.st_mtim.tv_sec < ORPHAN_SECONDS))
        return;
    size_t item = wire_open(listing->reply, TAG_ITEM);
    wire_put_text(listing->reply, TAG_CHANGE, id);
    if (is_interim)
        wire_put_number(listing->reply, TAG_CHANGED_US,
                        status.st_mtim.tv_sec * INT64_C(1000000) + status.st_mtim.tv_nsec / 1000);
    wire_close(listing->reply, item);
}

int changes_list(struct wire_view request, struct wire_out *reply, struct problem *problem) {
    char id[CHANGE_ID_LENGTH + 1];
    spool_folder();
    wire_each (collected, request, TAG_CHANGE)
        if (spool_read_id(id, collected))
            spool_drop(id);
    if (!app_pid() || app_enter(problem) == 0)
        spool_each(SPOOL_JOURNAL, seal_if_abandoned, NULL);
    // In this order, one that is sealed meanwhile is listed twice rather than not at all.
    struct wire_view owner = wire_get(request, TAG_NAME);
    spool_each(SPOOL_INTERIM, list_change, &(struct listing){ owner, SPOOL_INTERIM, reply });
    spool_each(SPOOL_MANIFEST, list_change, &(struct listing){ owner, SPOOL_MANIFEST, reply });
    return 0;
}

static void note_found(const char *id, void *is_found) {
    *(bool *)is_found = true;
}

bool changes_are_waiting(void) {
    bool is_found = false;
    spool_each(SPOOL_DATA, note_found, &is_found);
    spool_close();
    return is_found;
}
