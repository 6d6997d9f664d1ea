#include "runner/record/effects.h"

#include <errno.h>
#include <fcntl.h>

#include "common/files/pins.h"
#include "runner/app/app.h"
#include "runner/record/overlap.h"
#include "runner/record/peek.h"

enum { NO_REPLACE = 1, EXCHANGE = 2 }; // of renameat2
enum { IN_ROOT = 0x10 };               // of openat2

// One operand of a call, and what is done to it.
struct write {
    struct trap_operand operand;
    enum touch touch;
    bool follows, creates, is_in_root;
    bool opens;    // the job gets a descriptor that it can write to
    bool replaces; // the name is removed, or could become a link
};

static enum peek find(const struct trapped *call, const struct write *write, struct place *place) {
    struct trap_operand operand = write->operand;
    struct peek_path path = { call->thread,
                              operand.folder ? (int)call->arguments[operand.folder] : AT_FDCWD,
                              call->arguments[operand.path], write->follows, write->is_in_root };
    return peek_place(&path, place);
}

static int note_unseen(struct journal *journal, enum peek seen) {
    return seen == PEEK_UNSEEN ? journal_note_gap(journal, GAP_UNSEEN, NULL) : 0;
}

static int check_replaceable(struct journal *journal, const struct place *place) {
    if (pins_hold(place))
        return journal_refuse(journal, GAP_PINNED, place->path);
    // As it would be in the app's own namespace; see place_is_mount.
    bool is_refused = app_pid() && place_is_mount(place);
    errno = EBUSY;
    return is_refused ? -1 : 0;
}

static int note(struct journal *journal, const struct trapped *call, struct write write) {
    auto_place place = PLACE_NONE;
    enum peek seen = find(call, &write, &place);
    if (seen != PEEK_FOUND)
        return note_unseen(journal, seen);
    // It will fail. If the app then made that file, it must not count as the job's.
    if (place.file < 0 ? !write.creates : write.touch == TOUCH_CREATE)
        return 0;
    // To remove a link where a bind's source should be is a repair.
    if (write.replaces && !place_is(&place, S_IFLNK) && check_replaceable(journal, &place) < 0)
        return -1;
    if (journal_note(journal, &place, write.touch) < 0)
        return -1;
    if (write.opens)
        overlap_note_open(journal, &place);
    return 0;
}

static int note_open(struct journal *journal, const struct trapped *call, uint64_t flags,
                     bool is_in_root) {
    bool is_exclusive = flags & O_CREAT && flags & O_EXCL;
    // A file with no name matters only once it is linked.
    if (!(flags & (O_WRONLY | O_RDWR | O_CREAT | O_TRUNC)) || flags & O_PATH ||
        (flags & O_TMPFILE) == O_TMPFILE)
        return 0;
    bool writes = flags & (O_WRONLY | O_RDWR | O_TRUNC);
    return note(
        journal, call,
        (struct write){ call->trap->first, is_exclusive || !writes ? TOUCH_CREATE : TOUCH_CONTENT,
                        .follows = !is_exclusive && !(flags & O_NOFOLLOW),
                        .creates = flags & O_CREAT, .is_in_root = is_in_root, .opens = writes });
}

static int note_open_how(struct journal *journal, const struct trapped *call, uint64_t address) {
    struct {
        uint64_t flags, mode, resolve;
    } how = { 0 };
    enum peek seen = peek_memory(call->thread, address, &how, sizeof how);
    return seen == PEEK_FOUND ? note_open(journal, call, how.flags, how.resolve & IN_ROOT)
                              : note_unseen(journal, seen);
}

static int note_move(struct journal *journal, const struct trapped *call, uint64_t flags) {
    auto_place from = PLACE_NONE;
    auto_place to = PLACE_NONE;
    enum peek seen = find(call, &(struct write){ call->trap->first }, &from);
    seen = seen == PEEK_FOUND ? find(call, &(struct write){ call->trap->second }, &to) : seen;
    if (seen != PEEK_FOUND)
        return note_unseen(journal, seen);
    if (from.file < 0 || (flags & NO_REPLACE && to.file >= 0))
        return 0;
    if (check_replaceable(journal, &from) < 0 || check_replaceable(journal, &to) < 0 ||
        (flags & EXCHANGE ? journal_note_exchange : journal_note_move)(journal, &from, &to) < 0)
        return -1;
    overlap_note_move(journal, &from, &to);
    return 0;
}

// Unpacking sets the owner and the mode of each file that it has just made.
static bool is_about_own_file(const struct journal *journal, const struct trapped *call) {
    char path[PATH_MAX];
    return !call->trap->first.path && journal->manifest.count &&
           peek_descriptor(call->thread, (int)call->arguments[1], path) &&
           journal_has_made(journal, path);
}

// The old name too, since the file can now be written by the new one.
static int note_link(struct journal *journal, const struct trapped *call, uint64_t flags) {
    const struct trap *trap = call->trap;
    if (note(journal, call, (struct write){ trap->first, TOUCH_NAME, flags & AT_SYMLINK_FOLLOW }) <
        0)
        return -1;
    return note(journal, call,
                (struct write){ trap->second, TOUCH_CREATE, .creates = true, .replaces = true });
}

int effects_note(struct journal *journal, const struct trapped *call) {
    const struct trap *trap = call->trap;
    if (!trap)
        return note_unseen(journal, PEEK_UNSEEN);
    uint64_t flags = call->arguments[trap->flags];
    switch (trap->effect) {
    case EFFECT_OPENS_HOW:
        return note_open_how(journal, call, flags);
    case EFFECT_OPENS:
        return note_open(journal, call, flags, false);
    case EFFECT_WRITES:
        return note_open(journal, call, O_WRONLY | O_CREAT | O_TRUNC, false);
    case EFFECT_CREATES:
    case EFFECT_CREATES_LINK:
        return note(journal, call,
                    (struct write){ trap->first, TOUCH_CREATE, .creates = true,
                                    .replaces = trap->effect == EFFECT_CREATES_LINK });
    case EFFECT_REMOVES:
        return note(journal, call, (struct write){ trap->first, TOUCH_NAME, .replaces = true });
    case EFFECT_SETS_STATUS:
        if (is_about_own_file(journal, call))
            return 0;
        return note(journal, call,
                    (struct write){ trap->first, TOUCH_STATUS, !(flags & AT_SYMLINK_NOFOLLOW) });
    case EFFECT_SETS_LINK_STATUS:
        return note(journal, call, (struct write){ trap->first, TOUCH_STATUS });
    case EFFECT_LINKS:
        return note_link(journal, call, flags);
    default:
        return note_move(journal, call, flags);
    }
}
