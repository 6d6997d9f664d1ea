#include "runner/record/traps.h"

#include <errno.h>
#include <fcntl.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "common/files/descriptor.h"

// musl comes without the kernel's headers, so its interface is declared here.
struct instruction {
    uint16_t code;
    uint8_t if_true, if_false;
    uint32_t operand;
};

struct system_call {
    int number;
    uint32_t architecture;
    uint64_t address, arguments[6];
};

struct notice {
    uint64_t id;
    uint32_t thread, flags;
    struct system_call call;
};

struct answer {
    uint64_t id;
    int64_t value;
    int32_t error;
    uint32_t flags;
};

struct addition {
    uint64_t id;
    uint32_t flags, ours, theirs, their_flags;
};

enum { LOAD = 0x20, IF_EQUAL = 0x15, IF_AT_LEAST = 0x35, IF_ANY_BIT = 0x45, RETURN = 0x06 };
enum { ALLOW = 0x7fff0000, NOTIFY = 0x7fc00000, FAIL = 0x00050000 };
enum {
    SET_FILTER = 1,
    KEEP_SPECULATION = 4,
    NEW_LISTENER = 8,
    WAIT_KILLABLE = 32,
    CONTINUE = 1,
    SYNC_WAKE_UP = 1
};
#define RECEIVE _IOWR('!', 0, struct notice)
#define SEND _IOWR('!', 1, struct answer)
#define ADD_FD _IOW('!', 3, struct addition)
#define SET_FLAGS _IOW('!', 4, uint64_t)
// These are the same on every architecture, and missing from older headers.
enum {
    IO_URING_SETUP = 425,
    OPENAT2 = 437,
    FCHMODAT2 = 452,
    SETXATTRAT = 463,
    REMOVEXATTRAT = 466,
    X32_CALLS = 0x40000000
};

#if defined(__x86_64__)
static const uint32_t ARCHITECTURE = 0xC000003E;
#elif defined(__aarch64__)
static const uint32_t ARCHITECTURE = 0xC00000B7;
#else
static const uint32_t ARCHITECTURE = 0; // commands are not recorded
#endif

static const struct trap traps[] = {
    { SYS_openat, EFFECT_OPENS, { 1, 2 }, .flags = 3 },
    { OPENAT2, EFFECT_OPENS_HOW, { 1, 2 }, .flags = 3 },
    { SYS_truncate, EFFECT_WRITES, { 0, 1 } },
    { SYS_fallocate, EFFECT_ALLOCATES },
    { SYS_mkdirat, EFFECT_CREATES, { 1, 2 } },
    { SYS_mknodat, EFFECT_CREATES, { 1, 2 } },
    { SYS_symlinkat, EFFECT_CREATES_LINK, { 2, 3 } },
    { SYS_unlinkat, EFFECT_REMOVES, { 1, 2 } },
    { SYS_linkat, EFFECT_LINKS, { 1, 2 }, { 3, 4 }, 5 },
    { SYS_renameat2, EFFECT_MOVES, { 1, 2 }, { 3, 4 }, 5 },
    { SYS_fchmod, EFFECT_SETS_STATUS, { 1, 0 } },
    { SYS_fchown, EFFECT_SETS_STATUS, { 1, 0 } },
    { SYS_fsetxattr, EFFECT_SETS_STATUS, { 1, 0 } },
    { SYS_setxattr, EFFECT_SETS_STATUS, { 0, 1 } },
    { SYS_lsetxattr, EFFECT_SETS_LINK_STATUS, { 0, 1 } },
    { SYS_fremovexattr, EFFECT_SETS_STATUS, { 1, 0 } },
    { SYS_removexattr, EFFECT_SETS_STATUS, { 0, 1 } },
    { SYS_lremovexattr, EFFECT_SETS_LINK_STATUS, { 0, 1 } },
    { REMOVEXATTRAT, EFFECT_SETS_STATUS, { 1, 2 }, .flags = 3 },
    { SYS_fchmodat, EFFECT_SETS_STATUS, { 1, 2 } },
    { FCHMODAT2, EFFECT_SETS_STATUS, { 1, 2 }, .flags = 4 },
    { SYS_fchownat, EFFECT_SETS_STATUS, { 1, 2 }, .flags = 5 },
    { SETXATTRAT, EFFECT_SETS_STATUS, { 1, 2 }, .flags = 3 },
#ifdef SYS_renameat
    { SYS_renameat, EFFECT_MOVES, { 1, 2 }, { 3, 4 } },
#endif
#ifdef SYS_open
    { SYS_open, EFFECT_OPENS, { 0, 1 }, .flags = 2 },
    { SYS_creat, EFFECT_WRITES, { 0, 1 } },
    { SYS_mkdir, EFFECT_CREATES, { 0, 1 } },
    { SYS_mknod, EFFECT_CREATES, { 0, 1 } },
    { SYS_symlink, EFFECT_CREATES_LINK, { 0, 2 } },
    { SYS_unlink, EFFECT_REMOVES, { 0, 1 } },
    { SYS_rmdir, EFFECT_REMOVES, { 0, 1 } },
    { SYS_link, EFFECT_LINKS, { 0, 1 }, { 0, 2 } },
    { SYS_rename, EFFECT_MOVES, { 0, 1 }, { 0, 2 } },
    { SYS_chmod, EFFECT_SETS_STATUS, { 0, 1 } },
    { SYS_chown, EFFECT_SETS_STATUS, { 0, 1 } },
    { SYS_lchown, EFFECT_SETS_LINK_STATUS, { 0, 1 } },
#endif
};
enum { TRAP_COUNT = sizeof traps / sizeof *traps };

struct program {
    struct instruction instructions[5 * TRAP_COUNT + 10];
    unsigned short length;
};

static void emit(struct program *program, uint16_t code, uint32_t operand, uint8_t skip_if_false) {
    program->instructions[program->length++] =
        (struct instruction){ code, 0, skip_if_false, operand };
}

static void return_if(struct program *program, uint16_t test, uint32_t operand, uint32_t verdict) {
    emit(program, test, operand, 1);
    emit(program, RETURN, verdict, 0);
}

// An open for reading is never held, so reads cost nothing.
static void emit_trap(struct program *program, const struct trap *trap) {
    if (trap->effect != EFFECT_OPENS) {
        return_if(program, IF_EQUAL, (uint32_t)trap->number, NOTIFY);
        return;
    }
    emit(program, IF_EQUAL, (uint32_t)trap->number, 4);
    emit(program, LOAD,
         (uint32_t)(offsetof(struct system_call, arguments) + (trap->flags - 1) * sizeof(uint64_t)),
         0);
    return_if(program, IF_ANY_BIT, O_WRONLY | O_RDWR | O_CREAT | O_TRUNC, NOTIFY);
    emit(program, RETURN, ALLOW, 0);
}

static void compile(struct program *program, enum trap_set set) {
    uint32_t if_foreign = set == TRAPS_OF_WRITES ? NOTIFY : ALLOW;
    emit(program, LOAD, offsetof(struct system_call, architecture), 0);
    program->instructions[program->length++] = (struct instruction){ IF_EQUAL, 1, 0, ARCHITECTURE };
    emit(program, RETURN, if_foreign, 0);
    emit(program, LOAD, offsetof(struct system_call, number), 0);
    return_if(program, IF_AT_LEAST, X32_CALLS, if_foreign);
    // Its writes would pass unseen. Programs do without it, as they must under Docker's own filter.
    return_if(program, IF_EQUAL, IO_URING_SETUP, FAIL | ENOSYS);
    for (size_t i = 0; i < TRAP_COUNT; i++)
        if (set == TRAPS_OF_WRITES || traps[i].effect == EFFECT_ALLOCATES)
            emit_trap(program, &traps[i]);
    emit(program, RETURN, ALLOW, 0);
}

// Before Linux 5.5 a call can be held, but not let go on.
static bool can_continue(void) {
    struct utsname system;
    char *rest;
    long major = uname(&system) < 0 ? 0 : strtol(system.release, &rest, 10);
    return major > 5 || (major == 5 && strtol(rest + 1, NULL, 10) >= 5);
}

int traps_install(enum trap_set set) {
    struct program program = { .length = 0 };
    errno = ENOSYS;
    if (!ARCHITECTURE || !can_continue() || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return -1;
    compile(&program, set);
    struct {
        unsigned short length;
        struct instruction *instructions;
    } filter = { program.length, program.instructions };
    long listener =
        syscall(SYS_seccomp, SET_FILTER, KEEP_SPECULATION | NEW_LISTENER | WAIT_KILLABLE, &filter);
    if (listener < 0 && errno == EINVAL) // before Linux 5.19
        listener = syscall(SYS_seccomp, SET_FILTER, KEEP_SPECULATION | NEW_LISTENER, &filter);
    // From Linux 6.6 on, this more than halves the cost of each call.
    if (listener >= 0)
        syscall(SYS_ioctl, listener, SET_FLAGS, SYNC_WAKE_UP);
    return (int)listener;
}

bool traps_receive(int listener, struct trapped *call) {
    struct notice notice = { 0 };
    if (syscall(SYS_ioctl, listener, RECEIVE, &notice) < 0)
        return false;
    *call = (struct trapped){ notice.id, (int)notice.thread };
    memcpy(call->arguments + 1, notice.call.arguments, sizeof notice.call.arguments);
    for (size_t i = 0; i < TRAP_COUNT && notice.call.architecture == ARCHITECTURE; i++)
        if (traps[i].number == notice.call.number)
            call->trap = &traps[i];
    return true;
}

bool traps_answer_with_dud(int listener, const struct trapped *call, bool closes_on_exec) {
    auto_fd dud = memfd_create("refused", MFD_ALLOW_SEALING | MFD_CLOEXEC);
    struct addition addition = { call->id, .ours = (uint32_t)dud,
                                 .their_flags = closes_on_exec ? O_CLOEXEC : 0 };
    long theirs = dud < 0 || fcntl(dud, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW) < 0
                      ? -1
                      : syscall(SYS_ioctl, listener, ADD_FD, &addition);
    if (theirs >= 0)
        syscall(SYS_ioctl, listener, SEND, &(struct answer){ call->id, theirs });
    return theirs >= 0;
}

void traps_answer(int listener, const struct trapped *call, int error) {
    syscall(SYS_ioctl, listener, SEND,
            &(struct answer){ call->id, 0, -error, error ? 0 : CONTINUE });
}
