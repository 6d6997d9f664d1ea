#include "cli/client/near_end.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"
#include "common/files/descriptor.h"

static void on_refused(void *owner, size_t target, struct wire_view reason) {
    const struct ports *ports = owner;
    auto_free char *text = xstrndup(reason.data, MIN(reason.length, 300));
    fprintf(stderr, "sidebox: cannot connect to %s: %s\n", ports->items[target].target,
            text_make_printable(text));
}

// Past the tunnel's limit, connections wait in their listener's queue.
static _Noreturn void serve(struct ports *ports, int stream) {
    static struct tunnel tunnel;
    tunnel = (struct tunnel){ stream, stream, ports->count, on_refused, ports };
    fcntl(stream, F_SETFL, O_NONBLOCK);
    while (tunnel_turn(&tunnel, ports->listeners,
                       tunnel_has_room(&tunnel) ? ports->listener_count : 0)) {
        for (size_t i = 0; i < ports->listener_count; i++) {
            int fd = ports->listeners[i].revents && tunnel_has_room(&tunnel)
                         ? accept4(ports->listeners[i].fd, NULL, NULL, SOCK_NONBLOCK)
                         : -1;
            if (fd >= 0)
                tunnel_open(&tunnel, fd, i / LISTENERS_PER_PORT);
        }
    }
    tunnel_free(&tunnel);
    _exit(0);
}

int near_end_start(struct near_end *end, struct ports *ports, struct error *err) {
    int ends[2] = { -1, -1 };
    end->pid = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0 ? -1 : fork();
    if (end->pid == 0) {
        close(ends[0]);
        serve(ports, ends[1]);
    }
    descriptor_close(&ends[1]);
    end->stream = ends[0];
    if (end->pid > 0)
        return 0;
    descriptor_close(&end->stream);
    return error_set(err, ERR_UNAVAILABLE, "cannot start a process: %s", strerror(errno));
}

void near_end_stop(struct near_end *end) {
    kill(end->pid, SIGKILL);
    waitpid(end->pid, NULL, 0);
    descriptor_close(&end->stream);
}
