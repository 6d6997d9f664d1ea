// The opted-in containers of this host, kept current from events, so that a call needs no request.
#pragma once

#include "docker/client.h"
#include "gateway/api/keyfile.h"
#include "gateway/apps/vetting.h"
#include "reconcile/plan/role.h"
#include "reconcile/site.h"

struct local_apps {
    const struct site *site;
    struct history *history; // which is told of every event and listing
    const char *node_setting;
    // An app or its sandbox has started, stopped or gone.
    void (*changed)(struct local_apps *local_apps, const char *app_id, bool is_gone);
    // A container among an app's processes has been paused.
    void (*paused)(struct local_apps *local_apps, const char *app_id, enum role role);
    // The Engine has sent an app a signal, at this time on its clock.
    void (*signalled)(struct local_apps *local_apps, const char *app_id, int signal, int64_t time);
    void (*volume_gone)(struct local_apps *local_apps, const char *name, int64_t time);
    void (*created)(struct local_apps *local_apps); // any container but one of ours

    struct vetting vetting;
    json_object *entries;                        // their JSON, by ID
    json_object *unreadable, *listed_unreadable; // the names of containers that are left out
    json_object *listed;                         // what the listing under way has found
    json_object *touched; // IDs that events have spoken of since it began, which they know better
    struct list waiting, waiting_for_next, waiting_for_vetting;
    struct op *events, *listing, *timer;
    bool is_following, is_listed, wants_next, has_unlisted_events;
    char *last_error;
};

// The first eight fields are the caller's to set.
void local_apps_open(struct local_apps *local_apps);
void local_apps_close(struct local_apps *local_apps);

// Whether events are arriving, and so the entries can be trusted without a listing.
bool local_apps_is_current(const struct local_apps *local_apps);

// Calls back after a listing that began after this call.
void local_apps_refresh(struct local_apps *local_apps, struct op **slot, op_done *done,
                        void *owner);

// Lends an app's name, or NULL if the container is none.
const char *local_apps_name(const struct local_apps *local_apps, const char *id);
// Lends the JSON of an app's entry by its lineage, or NULL.
json_object *local_apps_find(const struct local_apps *local_apps, const char *lineage);

// Gives an array of the JSON of the entries that a key sees.
json_object *local_apps_entries_for(const struct local_apps *local_apps, const struct key *key);

// Lends this host's name among its peers.
const char *local_apps_node(const struct local_apps *local_apps);
