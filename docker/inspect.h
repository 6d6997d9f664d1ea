// Reads what the Engine says of a container. Pure.
// "Inspected" is the JSON of an inspect, and "listed" one item of a list.
#pragma once

#include "base/json.h"

enum { ID_LENGTH = 64, SHORT_ID_LENGTH = 12 };

enum state {
    STATE_ABSENT,
    STATE_CREATED,
    STATE_RUNNING,
    STATE_PAUSED,
    STATE_RESTARTING,
    STATE_EXITED,
    STATE_REMOVING,
    STATE_DEAD,
};

const char *state_name(enum state state);
bool state_is_up(enum state state); // running or paused: it has a network namespace

// While one container replaces another, each is for a time *parked* under a name that is no app's.
// `side` is "old" or "new", and the ID is the old one's.
struct parked_name {
    char text[sizeof "sidebox-old-" + SHORT_ID_LENGTH];
};
struct parked_name parked_name(const char *side, const char *id);
bool name_is_parked(const char *name);

// These take either form, or NULL for a container that is absent. Strings are lent.
enum state container_state(json_object *container);
const char *container_id(json_object *container);
const char *container_name(json_object *container);
json_object *container_labels(json_object *container);
bool container_has_address(json_object *container);
json_object *container_networks(json_object *container); // by name
const char *container_network_mode(json_object *container);
// One of compose's labels, such as "service"; or NULL. A clone has them under its own prefix.
const char *container_compose_label(json_object *container, const char *name);
const char *container_project(json_object *container); // of compose, or its Swarm stack; or NULL

// A Swarm task that has stopped lingers, but never starts again.
bool container_is_finished_task(json_object *container);

// `field` is "StartedAt" or "FinishedAt". Gives 0 for never.
int64_t container_time(json_object *inspected, const char *field);
int64_t container_created(json_object *inspected);
// Lend the Engine's record of its health checks, and the status in that; NULL if it has none.
json_object *container_health(json_object *inspected);
const char *container_health_status(json_object *inspected);
int container_exit_code(json_object *inspected);
// Gives the numbers of the TCP ports that it publishes.
json_object *container_published_ports(json_object *inspected);
// Gives { path, type, source, read_only } for each mount, or for a tmpfs perhaps its `options`. A
// volume's source is its name.
json_object *container_describe_mounts(json_object *inspected);
// The CPUs that it may use; 0 for no limit.
double container_cpu_limit(json_object *inspected);

// Whether a listed container's description was too large to read. Nothing is then known of its
// labels, so it must be left out.
bool container_is_unreadable(json_object *listed);
#define CONTAINER_UNREADABLE \
    "its description, usually its labels, is over 4 MiB, so sidebox leaves it out"

// Lends its AppArmor profile, unless that is Docker's usual one or it has none.
const char *container_own_profile(json_object *container);
