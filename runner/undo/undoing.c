#include "runner/undo/undoing.h"

struct progress *undoing_progress(const struct undoing *undoing, const struct change_entry *entry) {
    return &undoing->progress[entry->order];
}

void undoing_conflict(struct undoing *undoing, const struct change_entry *entry, const char *path,
                      const char *why) {
    enum { LONGEST_REPORT = 700 << 10 };
    undoing_progress(undoing, entry)->is_left_alone = true;
    undoing->conflicts++;
    if (undoing->report->length > LONGEST_REPORT)
        return;
    size_t field = wire_open(undoing->report, TAG_CONFLICT);
    wire_put_text(undoing->report, TAG_PATH, path);
    wire_put_text(undoing->report, TAG_TEXT, why);
    wire_put_number(undoing->report, TAG_HAD_WRITER, strcmp(why, UNDOING_IS_OPEN) == 0);
    wire_close(undoing->report, field);
}

bool undoing_holds_moved(const struct undoing *undoing, const struct change_entry *entry) {
    return (entry->origin && undoing_progress(undoing, entry->origin)->moved == MOVED_AT_TARGET) ||
           (entry->moved_to && undoing_progress(undoing, entry)->moved == MOVED_HOME);
}

bool undoing_lacks_copy(const struct change_entry *entry) {
    return !entry->moved_to && ((entry_needs_copy(entry) && entry->before.offset < 0) ||
                                S_ISCHR(entry->before.mode) || S_ISBLK(entry->before.mode));
}

struct signature signature_of(const struct place *place) {
    const struct stat *status = &place->status;
    if (place->file < 0 || place_is(place, S_IFDIR) || place_is(place, S_IFSOCK))
        return (struct signature){ 0 };
    return (struct signature){ status->st_ino, status->st_size, status->st_mtim.tv_sec,
                               status->st_mtim.tv_nsec };
}
