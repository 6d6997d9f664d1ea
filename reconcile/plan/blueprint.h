// All that is decided about a sandbox before it is made, and the request that makes it.
#pragma once

#include "base/crypto.h"
#include "reconcile/plan/account.h"
#include "reconcile/plan/mounts.h"
#include "reconcile/plan/vm.h"

struct blueprint {
    unsigned references;
    struct spec spec; // its image is never NULL here
    struct mounts mounts;
    enum role role;
    bool is_toolbox, is_included, allows_visitor;
    bool is_barred; // see gather_for_reading
    bool escapes_remap;
    bool lacks_data_root; // the Engine can bind nothing from there, as on Docker Desktop
    bool is_in_snap;      // where no container starts that has the option no-new-privileges
    int stop_signal;      // the app's
    int64_t app_started;
    double idle_limit;
    struct vm_kvm kvm;
    char hash[17];
    char *app_name;
    char *why_closed, *why_no_debugger; // see access.h; the second includes the first
    json_object *app;                   // inspected; kept only for a debugger
    json_object *configured;            // only its Config.Env and Args, which hold its secrets
};

// Takes the spec that `facts` points to, and gives one reference. Pure.
struct blueprint *blueprint_new(struct spec *spec, const struct mount_facts *facts,
                                const struct policy *policy);

struct blueprint *blueprint_keep(struct blueprint *blueprint);
void blueprint_drop(struct blueprint *blueprint); // both accept NULL

// The image that a sandbox runs in, and whether a VM image must be built around it.
struct image_need {
    const char *name;
    bool is_toolbox, is_for_vm;
};
struct image_need blueprint_image(const struct blueprint *blueprint);

// The body of the create request. `image` is inspected: the sandbox would inherit its labels.
// `made_from` names that image, or else the VM image.
json_object *blueprint_request(const struct blueprint *blueprint, json_object *app,
                               json_object *image, const char *made_from,
                               const struct app_user *user);

// What an existing sandbox has, whose settings may have been others: the first withholds the
// mounts that it lacks, and the second gives the user of its commands.
void blueprint_confirm(struct blueprint *blueprint, json_object *sandbox);
struct account blueprint_account_in(json_object *sandbox);

// Leaves out the bind that the Engine's complaint is about. Returns whether there was one.
bool blueprint_drop_missing(struct blueprint *blueprint, json_object *app, const char *complaint);
// Likewise, the read-only mount in which the Engine cannot have this file of the container's.
bool blueprint_drop_holder(struct blueprint *blueprint, const char *file);
// Whether an inspected sandbox can write to the app's hosts, resolv.conf and hostname.
bool blueprint_exposes_network_files(json_object *sandbox, json_object *app);

// Adds an item to a HostConfig's Mounts, and lends it.
json_object *blueprint_add_mount(json_object *list, const char *type, const char *source,
                                 const char *target, bool read_only);
