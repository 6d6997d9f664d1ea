// What we know of the Engine: where it is, its API version, its clock, and whether it answers.
#pragma once

#include "base/json.h"
#include "base/op.h"

struct docker;
struct docker_host;

struct docker *docker_new(struct error *err);
void docker_free(struct docker *docker); // after every request has ended

// Calls back once the version is agreed. The three below need that to have happened once.
void docker_connect(struct docker *docker, struct op **slot, op_done *done, void *owner);
const char *docker_api_version(const struct docker *docker);
json_object *docker_info(const struct docker *docker); // lent until the loop's next turn
int64_t docker_time(const struct docker *docker);      // up to a second behind the Engine's clock
// The best guess at that clock, for a place among the Engine's own events; and how far off it may
// be.
int64_t docker_latest_time(const struct docker *docker);
int64_t docker_time_doubt(const struct docker *docker);

// Makes the next request agree on the version again.
void docker_forget_version(struct docker *docker);

const struct docker_host *docker_get_host(const struct docker *docker);

// Lends why the Engine cannot be used just now, or NULL.
const char *docker_last_error(const struct docker *docker);

// `give_up` runs when the Engine has been away for `seconds`, or is one that we cannot work with.
void docker_set_timeout(struct docker *docker, double seconds, op_done *give_up, void *owner);
