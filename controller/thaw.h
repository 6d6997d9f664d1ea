// A gateway pauses apps while a chore copies their mounts, and names them in a label of that chore.
// If the gateway's whole container is killed meanwhile, the chore ends, and this unpauses them.
#pragma once

#include "base/list.h"
#include "docker/client.h"
#include "docker/events.h"

// `requests` has those that are under way.
void thaw_note_event(struct docker *docker, struct list *requests,
                     const struct docker_event *event);
void thaw_cancel(struct list *requests);
