#include "reconcile/plan/capability.h"

#include <string.h>

#include "base/text.h"

// In the kernel's order.
static const char *const names[] = { "CHOWN",
                                     "DAC_OVERRIDE",
                                     "DAC_READ_SEARCH",
                                     "FOWNER",
                                     "FSETID",
                                     "KILL",
                                     "SETGID",
                                     "SETUID",
                                     "SETPCAP",
                                     "LINUX_IMMUTABLE",
                                     "NET_BIND_SERVICE",
                                     "NET_BROADCAST",
                                     "NET_ADMIN",
                                     "NET_RAW",
                                     "IPC_LOCK",
                                     "IPC_OWNER",
                                     "SYS_MODULE",
                                     "SYS_RAWIO",
                                     "SYS_CHROOT",
                                     "SYS_PTRACE",
                                     "SYS_PACCT",
                                     "SYS_ADMIN",
                                     "SYS_BOOT",
                                     "SYS_NICE",
                                     "SYS_RESOURCE",
                                     "SYS_TIME",
                                     "SYS_TTY_CONFIG",
                                     "MKNOD",
                                     "LEASE",
                                     "AUDIT_WRITE",
                                     "AUDIT_CONTROL",
                                     "SETFCAP",
                                     "MAC_OVERRIDE",
                                     "MAC_ADMIN",
                                     "SYSLOG",
                                     "WAKE_ALARM",
                                     "BLOCK_SUSPEND",
                                     "AUDIT_READ",
                                     "PERFMON",
                                     "BPF",
                                     "CHECKPOINT_RESTORE",
                                     NULL };

static const char *const usual[] = {
    "AUDIT_WRITE", "CHOWN",   "DAC_OVERRIDE",     "FOWNER",     "FSETID",
    "KILL",        "MKNOD",   "NET_BIND_SERVICE", "NET_RAW",    "SETFCAP",
    "SETGID",      "SETPCAP", "SETUID",           "SYS_CHROOT", NULL
};
// Published in docs/inside.md.
static const char *const harmless[] = { "IPC_LOCK", "IPC_OWNER",  "NET_ADMIN",    "NET_BROADCAST",
                                        "SYS_NICE", "SYS_PTRACE", "SYS_RESOURCE", NULL };

static const uint64_t EVERY = (UINT64_C(1) << (COUNT(names) - 1)) - 1;

const char *capability_name(const char *typed, struct error *err) {
    auto_free char *upper = text_upper(xstrdup(typed));
    const char *name = text_starts(upper, "CAP_") ? upper + strlen("CAP_") : upper;
    const char *near = text_nearest(name, names);
    if (text_is(name, near))
        return near;
    error_format(err, ERR_INVALID, "'%.80s' is not a capability; name one such as %s", typed,
                 near ? near : "SYS_PTRACE");
    return NULL;
}

static uint64_t set_of(const char *const *members) {
    uint64_t set = 0;
    for (size_t bit = 0; names[bit]; bit++)
        set |= (uint64_t)text_is_one_of(names[bit], members) << bit;
    return set;
}

// ALL is not a name, and neither is one that is newer than this list. Both count as every one.
static uint64_t read_set(json_object *container, const char *field) {
    uint64_t set = 0;
    struct error unknown;
    json_each (item, json_get(json_get(container, "HostConfig"), field)) {
        const char *name = capability_name(json_as_text(item) ? json_as_text(item) : "", &unknown);
        set |= name ? set_of(WORDS(name)) : EVERY;
    }
    return set;
}

uint64_t capabilities_of(json_object *container) {
    uint64_t added = read_set(container, "CapAdd"), dropped = read_set(container, "CapDrop");
    if (json_get_bool(json_get(container, "HostConfig"), "Privileged"))
        return EVERY;
    return added == EVERY ? EVERY & ~dropped : (set_of(usual) & ~dropped) | added;
}

const char *capabilities_find_dangerous(json_object *container) {
    uint64_t dangerous = read_set(container, "CapAdd") & ~(set_of(usual) | set_of(harmless));
    return dangerous ? names[__builtin_ctzll(dangerous)] : NULL;
}
