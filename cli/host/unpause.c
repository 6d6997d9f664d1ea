// `sidebox unpause SECONDS ID...`, which only a gateway runs (gateway/copies/guard.h).
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/host/engine.h"
#include "cli/run.h"

// A pause that the gateway had asked for may land after its death, and the Engine may be slow.
enum { ROUNDS = 10, ROUND_MS = 200 };

int run_unpause(const struct config *config, char *const *words, struct error *err) {
    char dismissal;
    auto_site site = { 0 };
    if (!words[0] || (poll(&(struct pollfd){ STDIN_FILENO, POLLIN }, 1,
                           (int)(strtod(words[0], NULL) * 1000)) > 0 &&
                      read(STDIN_FILENO, &dismissal, 1) == 1))
        return 0;
    if (engine_open(&site, config, err) < 0)
        return EXIT_FAILURE;
    for (int round = 0; round < ROUNDS; round++, usleep(ROUND_MS * 1000))
        for (char *const *id = words + 1; *id; id++) {
            struct outcome outcome = { 0 };
            docker_control(site.docker, &outcome.op, *id, "unpause", engine_note_reply, &outcome);
            engine_await(&outcome, err);
        }
    return 0;
}
