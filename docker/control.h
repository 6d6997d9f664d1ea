// The Engine's requests that change an app. Only a key's own call makes them, and never a pass.
// There is none to send a signal: the Engine would switch the app's restart policy off.
#pragma once

#include "docker/client.h"

// `verb` is start, stop or restart. The app gets as long to stop as its own settings say.
void docker_control(struct docker *docker, struct op **slot, const char *container_id,
                    const char *verb, docker_done *done, void *owner);
// `verb` is connect or disconnect. `alias` may be NULL.
void docker_change_network(struct docker *docker, struct op **slot, const char *network_id,
                           const char *verb, const char *container_id, const char *alias,
                           docker_done *done, void *owner);
