// What a gateway and a runner say to each other.
//
// The runner speaks first, with WIRE_HELLO. After that it sends one WIRE_REPLY or WIRE_ERROR for
// each numbered request, in any order, and nothing else.
//
// Sandboxes outlive upgrades, and a gateway restarts a runner of another WIRE_VERSION. So raise
// that with each change here. Stored changes are made of tags and gaps, whose numbers must stay.
#pragma once

enum {
    WIRE_VERSION = 4,
    WIRE_HEADER = 9,
    WIRE_MAX_REQUEST = 9 << 20,
    WIRE_MAX_REPLY = 3 << 20,
    WIRE_MAX_READ = 1 << 20, // of a file, or of a job's output, in one reply
    WIRE_MAX_COMMAND = 1 << 20,
    WIRE_MAX_EDITED = 8 << 20,
    WIRE_KILL_GRACE_MS = 2000,
};

// The comments name the fields of the reply.
enum wire_type {
    WIRE_HELLO = 1, // PROTOCOL, and a GAP if commands cannot be recorded
    WIRE_REPLY = 2,
    WIRE_ERROR = 3,  // PROBLEM, TEXT, ADVICE
    WIRE_FORGET = 4, // no reply: nobody waits for the request with this number any more
    WIRE_START = 5,  // starts a job that runs a command; then as WIRE_JOB
    WIRE_JOB = 6,    // acts on a job, waits, and reports: JOB, and RUNNING to STDERR
    WIRE_JOBS = 7,   // an ITEM for each job
    // With no MAX, a read gives INODE, REPLACED and CREATED_US in place of content.
    WIRE_READ = 8, // PATH, KIND, and LINK, or SIZE, OFFSET, NEXT and DATA or an ITEM for each entry
    WIRE_WRITE = 9, // PATH, SIZE
    WIRE_PROBE =
        10, // STAGE to CERTIFICATE, up to MAX of the body as DATA, and the items of WIRE_LISTENERS
    WIRE_LISTENERS = 11, // an ITEM for each: ADDRESS, PORT, SCHEME, OURS
    WIRE_PROCESSES = 12, // an ITEM for each: PID, PARENT, UID, KIND (its state), SIZE, ARGUMENTs
    WIRE_PACK = 13,      // starts a job that writes a bundle to its stdout; then as WIRE_JOB
    WIRE_UNPACK = 14,    // starts a job that stores the bundle on its stdin; then as WIRE_JOB

    // Only a debugger serves these two.
    WIRE_SIGNAL = 15, // sends SIGNAL to the app: HANDLED
    WIRE_SURVEY = 16, // DURATION_MS of its sample, and any number of CGROUP, PROCESS, OPEN_FILE,
                      // DISK and CHANGED

    // These let a sandbox end its jobs while the app's network still works (runner/watch.h).
    WIRE_WATCH = 17, // WATCHING, or else the NAME and DATA that a visitor needs
    WIRE_VISIT = 18, // takes those two; only a visitor serves it
    // No reply: the app is about to stop. A debugger exits, and a sandbox if a job is alive.
    WIRE_LEAVE = 19,
    // These are for changes (common/spool.h). A gateway fetches a change's files with WIRE_READ.
    WIRE_AWAIT_CHANGES = 20, // answers once the count of news differs from NEXT: NEXT
    // Drops each CHANGE. Gives an ITEM for each that is left for the owner of this NAME: its
    // CHANGE, and if it is an interim one, CHANGED_US.
    WIRE_CHANGES = 21,
    WIRE_UNDO = 22, // starts a job that undoes the change on its stdin; then as WIRE_JOB

    WIRE_FORWARD = 23, // starts a job that is a tunnel's far end, for each ITEM of HOST and PORT

    WIRE_KILL = 24, // kills the jobs of each OWNER, or all: RUNNING, the number of jobs still alive
    // An ITEM for each PATH: its real PATH, its origin as NAME, and INODE if it is a mount point.
    WIRE_ORIGINS = 25,
    // Only a chore serves these, and WIRE_READ (runner/chores/).
    WIRE_REWRITE = 26,
    WIRE_COMPOSE = 27,
    WIRE_MEASURE = 40,
    WIRE_MIRROR = 41,
    WIRE_SYNC = 42, // of the file system at PATH
    WIRE_STAGE = 43,
    WIRE_SWAP = 44,
    WIRE_DISCARD = 45,
    WIRE_PROGRESS = 46, // a chore's, before a reply: the SIZE that it has got through

    // The frames of a bundle (common/files/bundle.h).
    WIRE_ENTRY = 32,
    WIRE_CONTENT = 33,
    WIRE_END = 34,
    WIRE_HOLE = 35,
};

enum wire_tag {
    TAG_PROTOCOL = 1,
    TAG_PROBLEM = 2,
    TAG_TEXT = 3,
    TAG_ITEM = 4, // holds fields
    TAG_TIMEOUT_MS = 5,
    TAG_ADVICE = 7,
    TAG_WATCHING = 8,

    // It holds the CHANGE to make, its label as TEXT, the OWNER that will collect it, the MAX of
    // its copies, a ROOT for each mount, an EXCLUDE for each path to skip, and REQUIRED.
    TAG_RECORD = 9,
    TAG_CHANGE = 10, // its ID; in a reply, the request's change is in the spool
    TAG_GAP = 11,
    TAG_REQUIRED = 12, // a write that cannot be recorded fails
    TAG_REFUSED = 13,  // holds the GAP and the PATH of the last that did, and their count as SIZE
    TAG_BEFORE = 14,   // holds MODE, UID, GID, SIZE, DIGEST or MTIME, OFFSET and ATTRIBUTES
    TAG_AFTER = 15,

    TAG_JOB = 16,
    TAG_COMMAND = 17,
    TAG_OWNER = 18, // the key's name
    TAG_CWD = 19,
    TAG_ENV = 20, // one for each NAME=value
    TAG_UID = 21,
    TAG_GID = 22,
    TAG_MAX_MEMORY = 23,
    TAG_MAX_CPU = 24,
    TAG_TERMINAL = 25,
    TAG_LOSSLESS = 26, // the job waits for its output to be read, until DETACH or the link's end

    TAG_IN_APP = 27,       // a debugger serves the request in the app's own root
    TAG_USER = 28,         // in the app, as `docker exec --user` takes it
    TAG_GROUP = 29,        // one for each further group, by name or by number
    TAG_CAPABILITIES = 30, // the set that the job may have
    TAG_NO_NEW_PRIVILEGES = 31,

    TAG_STDIN = 32,
    TAG_CLOSE_STDIN = 33,
    TAG_KILL = 34,
    TAG_ROWS = 35,
    TAG_COLUMNS = 36,
    TAG_UNTIL = 37,
    TAG_WAIT_MS = 38,
    TAG_MAX = 39,
    TAG_WITH_TAIL = 40, // output over MAX is given as its head and its tail
    TAG_STDOUT_OFFSET = 41,
    TAG_STDERR_OFFSET = 42,
    TAG_DETACH = 43, // ends LOSSLESS
    TAG_FORCE = 44,
    TAG_DIGEST = 45,
    TAG_PREVIEW =
        46,         // a write changes nothing, and gives PROOF, and unless large OLD_DATA and DATA
    TAG_PROOF = 47, // stands for a file's place and content; a write with it needs them unchanged

    TAG_RUNNING = 48,
    TAG_EXIT_CODE = 49,
    TAG_SIGNAL = 50,
    TAG_TIMED_OUT = 51,
    TAG_OOM_KILLED = 52,
    TAG_DURATION_MS = 53,
    TAG_HAS_CHILDREN = 54,
    TAG_STDOUT = 55, // holds SIZE (all that was written), OFFSET, DATA, TAIL
    TAG_STDERR = 56,
    TAG_TAIL = 57,

    TAG_CONTAINS = 58, // a read gives only the lines, or the names, that hold this in any case
    TAG_NEXT = 59,     // the offset at which such a read ended
    // With any READABLE, a request in the app reaches only the app's image and the mounts named.
    TAG_READABLE = 60,
    TAG_LISTABLE = 61, // a mount of which it reaches only folders

    TAG_DISK_FULL = 62, // the job was killed before it filled a disk

    TAG_PIN = 63, // holds a ROOT and a PATH that no write may replace (common/files/pins.h)
    TAG_PATH = 64,
    TAG_ROOT = 65, // the start of PATH, below which no link is followed
    TAG_LINK = 66,
    TAG_OFFSET = 67,
    TAG_SIZE = 68,
    TAG_DATA = 69,
    TAG_OLD_DATA = 70, // makes a write an edit
    TAG_MODE = 71,
    TAG_KIND = 72, // "file", "directory", "link" or "other"; in a bundle, also "fifo"
    TAG_MORE = 73, // a listing was cut
    TAG_NAME = 74,
    TAG_EXCLUDE = 75,    // one for each path that a copy must leave alone
    TAG_MTIME = 76,      // in seconds since 1970
    TAG_INODE = 77,      // the same for entries that are names of one file
    TAG_CREATED_US = 78, // since 1970

    TAG_HOST = 80,
    TAG_PORT = 81,
    TAG_SCHEME = 82,
    TAG_OURS = 83,  // the socket is a sandbox process's, not the app's
    TAG_STAGE = 84, // the one that failed, with TEXT and CAUSE
    TAG_ADDRESS = 85,
    TAG_CONNECTED_TO = 86,
    TAG_DNS_US = 87,
    TAG_TCP_US = 88,
    TAG_TLS_US = 89,
    TAG_HTTP_US = 90,
    TAG_HTTP_STATUS = 91,
    TAG_CAUSE = 92,
    TAG_CERTIFICATE = 93, // the server's, as PEM
    TAG_AUTHORITIES = 94, // PEM certificates to trust
    TAG_RESOLVE_ONLY = 95,

    TAG_PID = 96,
    TAG_PARENT = 97,
    TAG_ARGUMENT = 98,
    TAG_THREADS = 99,
    TAG_OPEN_FILES = 100,
    TAG_HANDLED = 101, // the process catches or blocks the signal

    TAG_CGROUP = 112,  // holds a file's NAME, its DATA, and its OLD_DATA from before the sample
    TAG_PROCESS = 113, // holds PID, PARENT, NAME, UID, GIDs, DURATION_MS, THREADS, OPEN_FILES, MAX
    TAG_DISK = 114, // asked for as a path; holds PATH, MODE, UID, GID, SIZE, and FREE to REPLACED
    TAG_FREE = 115,
    TAG_INODES = 116,
    TAG_FREE_INODES = 117,
    TAG_HAS_ACCESS_LIST = 118,
    TAG_REPLACED = 119,   // what is mounted there has been deleted
    TAG_CHANGED = 120,    // asked for as a path to search; holds PATH, UID and CHANGED_US
    TAG_CHANGED_US = 121, // since 1970; in a request, the time after which a change counts

    // These are of manifests (common/manifest.h).
    TAG_ATTRIBUTES = 128,
    TAG_WAS = 129,
    TAG_MOVING = 130,
    TAG_MOVED_TO = 131,
    TAG_HAD_WRITER = 132,
    TAG_SHARED = 133,
    TAG_COMPLETES_UNDO = 134,
    // These are of an undo's report (runner/undo/restore.h).
    TAG_CONFLICT = 135,
    TAG_SET_ASIDE = 136,
    TAG_REOPEN = 137,
    TAG_PARTIAL = 138,
    TAG_CONFLICTS = 139,

    TAG_MARGIN = 140, // a read gives ITEMs of a file, with this much more around them
    // A file in UTF-16 or UTF-32 is read and written as UTF-8. The reply has its ENCODING.
    TAG_AS_TEXT = 141,
    TAG_ENCODING = 142,
    TAG_GUARDS_DISK = 143, // the job's fallocate is held, even if nothing is recorded
    TAG_LIKENESS = 144,
    TAG_OPEN_FILE = 145,  // a log, or one that is deleted and so REPLACED: PATH, PID, SIZE
    TAG_TRUSTS_ANY = 146, // a probe goes on whatever the certificate
    TAG_LOCATION = 147,   // where the answer to a probe redirects to
    TAG_AGE_MS = 148,     // of a job in a list: the time since its start
};

enum wire_until {
    UNTIL_END = 0,
    // For a LOSSLESS job's reader. It takes no offsets: each reply goes on where the one before it
    // ended, so several requests can be under way.
    UNTIL_OUTPUT = 1,
    UNTIL_ALL_GONE = 2,
    UNTIL_STDIN_TAKEN = 3,
    UNTIL_NEWS = 4, // all is gone, or there is output past the offsets
};

enum wire_problem {
    PROBLEM_FAILED = 0,
    PROBLEM_INVALID = 1,
    PROBLEM_NOT_FOUND = 2,
    PROBLEM_FORBIDDEN = 3,
    PROBLEM_TOO_LARGE = 4,
    PROBLEM_TOO_MANY = 5,
    PROBLEM_TIMED_OUT = 6,
    PROBLEM_CONFLICT = 7,
    PROBLEM_NOT_UNDOABLE = 8,
};

// A remedy that names a tool. The gateway words it, since the tools can change under a runner.
enum wire_advice {
    WIRE_ADVICE_NONE = 0,
    WIRE_ADVICE_END_JOBS = 1,
    WIRE_ADVICE_FREE_PROCESSES = 2,
    WIRE_ADVICE_USE_DEBUGGER = 3,
};

// Why a change was not recorded whole. These numbers are stored.
enum wire_gap {
    GAP_NONE = 0,
    GAP_LARGE_FILE = 1,
    GAP_LARGE_CHANGE = 2,
    GAP_MANY_PATHS = 3,
    GAP_NO_ROOM = 4,
    GAP_UNSEEN = 5,
    GAP_UNREADABLE = 6,
    GAP_OTHER_NAMES = 7,
    GAP_INTERRUPTED = 8,
    GAP_UNSUPPORTED = 9,
    GAP_DAMAGED = 10,
    GAP_IN_USE = 11,
    GAP_SHARED = 12,
    GAP_OVER_KEEP_SIZE = 13,
    GAP_UNFINISHED = 14,
    GAP_FILTER_TAKEN = 15,
    GAP_NO_PEEKING = 16,
    // These are only ever why a write was refused.
    GAP_PINNED = 17,
    GAP_DISK_FLOOR = 18,
    GAP_COUNT,
};

// Why a stage of a probe failed.
enum wire_cause {
    CAUSE_OTHER = 1,
    CAUSE_REFUSED = 2,
    CAUSE_NOT_CHECKED = 3,
    CAUSE_NO_SUCH_NAME = 4,
    CAUSE_UNTRUSTED = 5,
};
