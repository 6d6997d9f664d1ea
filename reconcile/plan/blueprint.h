// All that is decided about a sandbox before it is made, and the request that makes it.
#pragma once

#include "base/crypto.h"
#include "reconcile/plan/account.h"
#include "reconcile/plan/mounts.h"

struct blueprint {
    unsigned references;
    struct spec spec; // its image is never NULL here
    struct mounts mounts;
    enum role role;
    bool is_toolbox, is_included, allows_visitor;
    int stop_signal; // the app's
    int64_t app_started;
    double idle_limit;
    char hash[17];
    char *why_closed, *why_no_debugger; // see access.h; the second includes the first
    json_object *app;                   // inspected; kept only for a debugger
};

// Takes the spec that `facts` points to, and gives one reference. Pure.
struct blueprint *blueprint_new(struct spec *spec, const struct mount_facts *facts,
                                const struct policy *policy);

struct blueprint *blueprint_keep(struct blueprint *blueprint);
void blueprint_drop(struct blueprint *blueprint); // both accept NULL

// The body of the create request. `image` is inspected: the sandbox would inherit its labels.
json_object *blueprint_request(const struct blueprint *blueprint, json_object *app,
                               json_object *image, const struct app_user *user);
