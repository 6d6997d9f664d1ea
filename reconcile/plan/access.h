// Whether keys may work inside an app, and whether it can have a debugger. Pure.
#pragma once

#include "reconcile/plan/mounts.h"
#include "reconcile/plan/policy.h"

// Each gives the reason for a refusal, with its remedy, or NULL. The caller frees it.
// This one rules out both a debugger and control of the app...
char *access_why_closed(const struct mount_facts *facts, const struct mounts *mounts,
                        const struct policy *policy);
// ...and this one only a debugger.
char *access_why_no_debugger(json_object *app, const struct policy *policy);

// A visitor gives no key anything, so labels that close the app do not rule it out.
bool access_allows_visitor(json_object *app, const struct spec *spec, const struct policy *policy);

// Why the app may have no container of this role in its network.
char *access_why_barred(const struct mount_facts *facts, const struct policy *policy);
// Whether the app has opted out of userns-remap, as whatever joins its network must then do too.
bool access_escapes_remap(const struct mount_facts *facts);
