#include "common/wire/gap.h"

const char *gap_explain(enum wire_gap gap) {
    static const char *const reasons[GAP_COUNT] = {
        [GAP_LARGE_FILE] = "a file of over 64 MiB cannot be copied",
        [GAP_LARGE_CHANGE] = "one change can replace at most 256 MiB",
        [GAP_MANY_PATHS] = "one change can have at most 20,000 paths",
        [GAP_NO_ROOM] = "the sandbox's disk has no room for the copies",
        [GAP_UNSEEN] = "the writes of a process cannot be seen if it has changed its user or is a "
                       "32-bit program",
        [GAP_UNREADABLE] = "a file could not be copied first",
        [GAP_OTHER_NAMES] = "a file's other hard links could not be found",
        [GAP_INTERRUPTED] =
            "its recording was cut short, as when the sandbox stops before the job has ended",
        [GAP_UNSUPPORTED] = "this kernel or runtime cannot record commands",
        [GAP_DAMAGED] = "its record in the sandbox was damaged",
        [GAP_IN_USE] = "another process, such as the app, has the file open for writing",
        [GAP_SHARED] = "another process wrote one of its files meanwhile",
        [GAP_OVER_KEEP_SIZE] = "the copies are more than the gateway's --keep-size",
        [GAP_UNFINISHED] = "its job is still running, or was cut short with its container",
        [GAP_FILTER_TAKEN] = "the host already has a seccomp listener, as WSL2 has with mirrored "
                             "networking, and Linux allows only one",
        [GAP_NO_PEEKING] = "the host lets no process look into another, as with "
                           "kernel.yama.ptrace_scope 2 or 3",
        [GAP_PINNED] = "a container has it, or something in it, as the source of a bind. Write to "
                       "the file itself instead of replacing it, as sandbox_edit_file does",
        [GAP_DISK_FLOOR] = "it would leave the disk too little room for the app. Free some space, "
                           "or ask for less",
    };
    return reasons[gap < GAP_COUNT ? gap : GAP_DAMAGED];
}
