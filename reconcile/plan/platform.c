#include "reconcile/plan/platform.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/path.h"
#include "base/text.h"
#include "reconcile/plan/embedded.h"

bool platform_has(json_object *info, const char *option) {
    auto_free char *name = xformat("name=%s", option);
    json_each (present, json_get(info, "SecurityOptions"))
        if (text_starts(json_as_text(present), name))
            return true;
    return false;
}

char *platform_find_unenforced(json_object *info) {
    static const char *const limits[][2] = { { "MemoryLimit", "memory" },
                                             { "SwapLimit", "swap" },
                                             { "CpuCfsQuota", "CPU" },
                                             { "PidsLimit", "processes" } };
    struct buf lacking = { 0 };
    for (size_t i = 0; info && i < COUNT(limits); i++)
        if (!json_get_bool(info, limits[i][0]) ||
            text_is(json_get_text(info, "CgroupDriver"), "none"))
            buf_join(&lacking, ", ", limits[i][1]);
    return lacking.length ? buf_take(&lacking) : NULL;
}

int platform_check_architecture(json_object *info, struct error *err) {
    static const struct {
        int machine;
        const char *name; // as uname begins it
    } known[] = { { EM_X86_64, "x86_64" }, { EM_AARCH64, "aarch64" }, { EM_ARM, "arm" },
                  { EM_RISCV, "riscv" },   { EM_PPC64, "ppc64" },     { EM_S390, "s390" } };
    Elf32_Ehdr header; // its start is the same for 64 bits
    memcpy(&header, embedded_runner, sizeof header);
    const char *theirs = json_get_text(info, "Architecture");
    // An Arm of 64 bits usually runs programs of 32.
    if (!theirs || (header.e_machine == EM_ARM && text_is(theirs, "aarch64")))
        return 0;
    for (size_t i = 0; i < COUNT(known); i++)
        if (known[i].machine == header.e_machine && !text_starts(theirs, known[i].name))
            return error_set(err, ERR_UNAVAILABLE,
                             "this sidebox was built for %s, and the Engine's host is %.20s, where "
                             "its runner cannot start. Use a sidebox that was built for %.20s",
                             known[i].name, theirs, theirs);
    return 0;
}

int platform_check_vm(json_object *info, struct error *err) {
    const char *theirs = json_get_text_or(info, "Architecture", "x86_64");
    if (text_is(theirs, "x86_64"))
        return 0;
    return error_set(err, ERR_INVALID,
                     "sandbox.isolation=vm needs an x86-64 host, and the Engine's is %.20s. For a "
                     "kernel of its own there, use sandbox.runtime with gVisor or Kata instead",
                     theirs);
}

// Such an Engine keeps its data in a folder named UID.GID.
int64_t platform_root_uid(json_object *info) {
    return platform_has(info, "userns")
               ? strtoll(path_name(json_get_text_or(info, "DockerRootDir", "")), NULL, 10)
               : 0;
}

bool platform_can_record(json_object *info, const char *runtime) {
    const char *kernel = json_get_text(info, "KernelVersion");
    return !strstr(runtime ? runtime : json_get_text_or(info, "DefaultRuntime", ""), "runsc") &&
           (!kernel || strverscmp(kernel, "5.5") >= 0);
}
