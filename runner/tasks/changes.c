#include "runner/tasks/changes.h"

#include "changes/seal.h"
#include "runner/app/app.h"

static void seal_if_abandoned(const char *id, void *unused) {
    seal_abandoned(id);
}

static void list_change(const char *id, void *reply) {
    wire_put_text(reply, TAG_CHANGE, id);
}

int changes_list(struct wire_view request, struct wire_out *reply, struct problem *problem) {
    char id[CHANGE_ID_LENGTH + 1];
    spool_folder();
    wire_each (collected, request, TAG_CHANGE)
        if (spool_read_id(id, collected))
            spool_drop(id);
    if (!app_pid() || app_enter(problem) == 0)
        spool_each(SPOOL_JOURNAL, seal_if_abandoned, NULL);
    spool_each(SPOOL_MANIFEST, list_change, reply);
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
