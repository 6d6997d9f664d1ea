#include "runner/jobs/forward.h"

#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <unistd.h>

#include "common/files/descriptor.h"
#include "common/tunnel.h"
#include "common/wire/link_local.h"
#include "runner/core/handover.h"
#include "runner/core/loop.h"
#include "runner/core/resolve.h"

// Looking a name up blocks, so a process of its own, a dialer, makes each connection. Each target
// has its own few, so that one which does not answer holds up no other.
enum { DIALERS_PER_TARGET = 4, MAX_DIALERS = DIALERS_PER_TARGET * TUNNEL_MAX_TARGETS };
enum { CONNECT_SECONDS = 10, MAX_ADDRESSES = 4 };

static struct target { char *host, port[8]; } targets[TUNNEL_MAX_TARGETS];
static struct tunnel tunnel = { STDIN_FILENO, STDOUT_FILENO };
static struct pollfd answers[MAX_DIALERS];
static struct connection *dialed[MAX_DIALERS]; // NULL where there is no dialer

static int connect_to(const struct addrinfo *one) {
    auto_fd fd = socket(one->ai_family, SOCK_STREAM, 0);
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){ CONNECT_SECONDS },
               sizeof(struct timeval));
    if (fd < 0 || connect(fd, one->ai_addr, one->ai_addrlen) < 0)
        return -1;
    fcntl(fd, F_SETFL, O_NONBLOCK);
    return dup(fd);
}

static int dial(const struct target *target, struct problem *problem) {
    struct addrinfo *all;
    int result = resolve_host(target->host, target->port, &all);
    if (result != 0)
        return problem_set(problem, PROBLEM_NOT_FOUND, "%s",
                           result == EAI_AGAIN ? "no name server could resolve that name"
                                               : "the app's network does not know that name");
    for (const struct addrinfo *one = all; one; one = one->ai_next)
        if (address_is_link_local(one->ai_addr))
            return problem_set(problem, PROBLEM_FORBIDDEN, LINK_LOCAL_REFUSAL, target->host);
    int cause = 0, tried = 0;
    for (const struct addrinfo *one = all; one && tried++ < MAX_ADDRESSES; one = one->ai_next) {
        int fd = connect_to(one);
        if (fd >= 0)
            return fd;
        // That a family is missing here says less than a refusal does.
        if (cause != ECONNREFUSED && cause != ETIMEDOUT)
            cause = errno == EINPROGRESS ? ETIMEDOUT : errno;
    }
    return problem_set(problem, PROBLEM_FAILED, "%s", strerror(cause));
}

// Its answer is a socket, or else why there is none.
static _Noreturn void run_dialer(const struct target *target, int answer) {
    struct problem problem;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    // Our copies of the other connections would keep them from closing.
    dup2(answer, STDOUT_FILENO);
    loop_close_from(STDERR_FILENO + 1);
    int fd = dial(target, &problem);
    if (fd >= 0)
        handover_send(STDOUT_FILENO, &fd, 1, (struct wire_view){ "", 1 });
    else
        descriptor_write(STDOUT_FILENO, problem.text, strlen(problem.text));
    _exit(0);
}

static void start_dialer(size_t place, struct connection *connection) {
    int ends[2] = { -1, -1 };
    pid_t pid = socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) < 0 ? -1 : fork();
    if (pid == 0)
        run_dialer(&targets[connection->target], ends[1]);
    descriptor_close(&ends[1]);
    if (pid < 0) {
        descriptor_close(&ends[0]);
        tunnel_refuse(&tunnel, connection, "the sandbox has used up its processes (sandbox.pids)");
        return;
    }
    answers[place] = (struct pollfd){ ends[0], POLLIN };
    dialed[place] = connection;
}

static void dial_if_room(struct connection *connection) {
    size_t first = connection->target * DIALERS_PER_TARGET, vacant = MAX_DIALERS;
    for (size_t place = first; place < first + DIALERS_PER_TARGET; place++) {
        if (dialed[place] == connection)
            return;
        vacant = dialed[place] ? vacant : place;
    }
    if (vacant == MAX_DIALERS)
        return;
    if (connection->heard_close)
        tunnel_refuse(&tunnel, connection, "");
    else
        start_dialer(vacant, connection);
}

static void take_answer(size_t place) {
    char reason[256] = "";
    int fd;
    if (handover_receive(answers[place].fd, &fd, 1, reason, sizeof reason - 1) >= 0)
        tunnel_connect(dialed[place], fd);
    else
        tunnel_refuse(&tunnel, dialed[place], *reason ? reason : "the attempt was killed");
    descriptor_close(&answers[place].fd);
    dialed[place] = NULL;
}

static int read_targets(struct wire_view request, struct problem *problem) {
    wire_each (item, request, TAG_ITEM) {
        if (tunnel.target_count == TUNNEL_MAX_TARGETS)
            return problem_set(problem, PROBLEM_INVALID, "a forward has at most %d targets",
                               TUNNEL_MAX_TARGETS);
        struct target *target = &targets[tunnel.target_count++];
        target->host = wire_text(item, TAG_HOST);
        snprintf(target->port, sizeof target->port, "%d",
                 (int)wire_count(item, TAG_PORT, UINT16_MAX));
    }
    return 0;
}

int forward_run(struct wire_view request, struct problem *problem) {
    if (read_targets(request, problem) < 0)
        return -1;
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGCHLD, SIG_IGN); // so that dialers need no reaping
    fcntl(tunnel.in, F_SETFL, O_NONBLOCK);
    fcntl(tunnel.out, F_SETFL, O_NONBLOCK);
    for (size_t place = 0; place < MAX_DIALERS; place++)
        answers[place].fd = -1;
    while (tunnel_turn(&tunnel, answers, MAX_DIALERS)) {
        for (size_t place = 0; place < MAX_DIALERS; place++)
            if (answers[place].revents)
                take_answer(place);
        for (size_t i = 0; i < TUNNEL_MAX_CONNECTIONS; i++)
            if (tunnel.connections[i].state == CONNECTION_ASKED)
                dial_if_room(&tunnel.connections[i]);
    }
    tunnel_free(&tunnel);
    return tunnel.is_broken ? problem_set(problem, PROBLEM_INVALID,
                                          "the client broke the tunnel's protocol; see docs/api.md")
                            : 0;
}
