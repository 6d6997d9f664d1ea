#include "gateway/sandbox/transport.h"

#include "base/text.h"
#include "common/wire/paths.h"
#include "docker/exec.h"

static void open_exec(void *docker, struct op **slot, const char *container_id,
                      const struct transport_hooks *hooks) {
    docker_exec_start(docker, slot,
                      &(struct docker_exec_request){ container_id, WORDS(PATH_RUNNER, "link"),
                                                     hooks->opened, hooks->received, hooks->closed,
                                                     hooks->owner });
}

const struct transport transport_exec = { open_exec, docker_exec_send, docker_exec_backlog };
