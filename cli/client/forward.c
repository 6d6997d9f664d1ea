// `sidebox forward`. The local ports outlast any one tunnel, and so an app's restart.
#include <errno.h>
#include <stdio.h>
#include <sys/socket.h>

#include "base/text.h"
#include "cli/client/attach.h"
#include "cli/client/near_end.h"
#include "cli/interrupt.h"
#include "cli/run.h"
#include "gateway/api/advice.h"
#include "gateway/api/routes.h"

struct forward {
    struct client client;
    struct ports ports;
    json_object *arguments;
    struct near_end near_end;
    size_t attempts;
    bool has_started; // this attempt
};

static void forward_free(struct forward *forward) {
    client_close(&forward->client);
    ports_free(&forward->ports);
    json_object_put(forward->arguments);
}

static void on_started(void *owner) {
    struct forward *forward = owner;
    forward->has_started = true;
    if (forward->attempts > 1) {
        fputs("sidebox: forwarding again\n", stderr);
        return;
    }
    for (size_t i = 0; i < forward->ports.count; i++)
        printf("127.0.0.1:%d -> %s\n", forward->ports.items[i].local,
               forward->ports.items[i].target);
    fflush(stdout);
}

static int on_output(void *owner, const char *data, size_t length, struct error *err) {
    const struct forward *forward = owner;
    if (interrupt_write(forward->near_end.stream, data, length) == 0)
        return 0;
    return error_set(err, ERR_UNAVAILABLE, "the sandbox broke the tunnel's protocol");
}

static int run_tunnel(struct forward *forward, struct error *err) {
    forward->attempts++;
    forward->has_started = false;
    if (near_end_start(&forward->near_end, &forward->ports, err) < 0)
        return EXIT_FAILURE;
    int code = attach_run(&forward->client,
                          &(struct attachment){ ROUTE_FORWARD, forward->arguments,
                                                forward->near_end.stream, on_output,
                                                .started = on_started, .owner = forward },
                          err);
    near_end_stop(&forward->near_end);
    return code;
}

// What a person decided, by a key, a denial or a kill, is not tried again.
static bool may_pass(const struct forward *forward, const struct error *err) {
    return (forward->attempts > 1 || forward->has_started) && err->kind != ERR_UNAUTHORIZED &&
           err->kind != ERR_FORBIDDEN && err->kind != ERR_DENIED;
}

static void turn_away_waiting(const struct ports *ports) {
    for (size_t i = 0; i < ports->listener_count; i++)
        for (int fd; (fd = accept(ports->listeners[i].fd, NULL, NULL)) >= 0;)
            tunnel_reset(fd);
}

// A tunnel is made again only for a connection, so an idle forward asks nobody for approval.
static int keep_forwarding(struct forward *forward, struct error *err) {
    for (;;) {
        int code = run_tunnel(forward, err);
        if (interrupt_signal())
            return code;
        if (!err->kind)
            error_format(err, ERR_DENIED, "%s",
                         code ? "the forward was killed in the sandbox"
                              : "the process that accepts connections has ended");
        if (!may_pass(forward, err))
            return EXIT_FAILURE;
        if (err->kind == ERR_SANDBOX_RESTARTED)
            error_format(err, err->kind,
                         "the app has stopped, or the link to its sandbox was lost");
        auto_free char *why = advice_message(err, AUDIENCE_PERSON);
        fprintf(stderr, "sidebox: %s\nsidebox: the next connection will try again\n",
                text_make_printable(why));
        if (!forward->has_started)
            turn_away_waiting(&forward->ports);
        while (poll(forward->ports.listeners, forward->ports.listener_count, -1) < 0 &&
               errno == EINTR)
            continue;
    }
}

int run_forward(const struct config *config, char *const *words, struct error *err) {
    __attribute__((cleanup(forward_free))) struct forward forward = { 0 };
    auto_buf targets = { 0 };
    for (char *const *word = words + 1; *word; word++) {
        if (ports_add(&forward.ports, *word, err) < 0)
            return EXIT_USAGE;
        buf_join(&targets, " ", forward.ports.items[forward.ports.count - 1].target);
    }
    if (client_open(&forward.client, config, err) < 0 || ports_listen(&forward.ports, err) < 0)
        return EXIT_FAILURE;
    forward.arguments = json_new_object();
    json_set_text(forward.arguments, "app", words[0]);
    json_set_text(forward.arguments, "target", targets.data);
    json_set_text(forward.arguments, "reason", config->reason);
    return keep_forwarding(&forward, err);
}
