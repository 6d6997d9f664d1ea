// What an Engine's /info says that it is, and cannot do. Pure.
#pragma once

#include "base/json.h"

// Whether it has a security option, such as "userns", "rootless" or "selinux".
bool platform_has(json_object *info, const char *option);

// The limits that it accepts but does not enforce, as in "memory, CPU"; or NULL. The caller frees
// it.
char *platform_find_unenforced(json_object *info);

// Fails if the runner in this program was built for another processor.
int platform_check_architecture(json_object *info, struct error *err);

// Fails unless the Engine's host can run a sandbox with sandbox.isolation=vm.
int platform_check_vm(json_object *info, struct error *err);

// The ID that the host gives to a container's root, which is 0 without userns-remap.
int64_t platform_root_uid(json_object *info);

// Whether a sandbox with this runtime, or NULL for the Engine's, can have its commands recorded.
bool platform_can_record(json_object *info, const char *runtime);
