#include "runner/record/allocation.h"

#include <unistd.h>

#include "runner/core/floor.h"
#include "runner/record/peek.h"

enum { ARGUMENT_FILE = 1, ARGUMENT_MODE, ARGUMENT_OFFSET, ARGUMENT_LENGTH };
enum { FREES_ROOM = 0x02 | 0x08 | 0x20 }; // or moves it: PUNCH_HOLE, COLLAPSE_RANGE, INSERT_RANGE
enum { LONGEST_WAIT_MS = 1000 };

static int64_t room_of(const struct stat *status) {
    return (int64_t)status->st_blocks * 512;
}

// A job's processes may all ask at once, and each answer must count the one before.
static void await_last(struct allocations *granted) {
    struct stat status;
    for (int waited = 0; waited < LONGEST_WAIT_MS && fstat(granted->last_file, &status) == 0 &&
                         status.st_nlink && room_of(&status) < granted->last_target;
         waited++)
        usleep(1000);
    descriptor_close(&granted->last_file);
}

static int64_t find_needed(const struct trapped *call, const struct stat *status) {
    int64_t offset = (int64_t)call->arguments[ARGUMENT_OFFSET],
            length = (int64_t)call->arguments[ARGUMENT_LENGTH];
    if (call->arguments[ARGUMENT_MODE] & FREES_ROOM || offset < 0 || length <= 0 ||
        length > INT64_MAX - offset)
        return 0;
    return MIN(length, MAX(status->st_size, offset + length) - room_of(status));
}

bool allocation_is_allowed(struct allocations *granted, const struct trapped *call) {
    auto_fd file = peek_open(call->thread, (int)call->arguments[ARGUMENT_FILE]);
    struct stat status;
    struct statvfs space;
    int64_t needed = fstat(file, &status) == 0 ? find_needed(call, &status) : 0;
    if (needed <= 0)
        return true;
    await_last(granted);
    int64_t floor = fstatvfs(file, &space) == 0 ? floor_of(&space) : 0;
    if (floor && (int64_t)(space.f_bavail * space.f_frsize) - needed < floor) {
        if (needed > floor_allowance(floor) - granted->below_floor)
            return false;
        granted->below_floor += needed;
    } else if (floor && needed > floor_allowance(floor)) {
        granted->last_file = dup(file);
        granted->last_target = room_of(&status) + needed;
    }
    return true;
}
