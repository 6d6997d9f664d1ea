#include "runner/tasks/probe.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/wire/link_local.h"
#include "runner/core/resolve.h"
#include "runner/tasks/listeners.h"
#include "runner/tasks/probe_state.h"
#include "runner/tasks/probe_tls.h"

enum { MAX_ADDRESSES = 8 };

static void name_address(const struct addrinfo *one) {
    getnameinfo(one->ai_addr, one->ai_addrlen, probe.address, sizeof probe.address, NULL, 0,
                NI_NUMERICHOST);
}

static int connect_to(const struct addrinfo *one, int64_t milliseconds) {
    int fd = socket(one->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || connect(fd, one->ai_addr, one->ai_addrlen) == 0)
        return fd;
    int cause = 0;
    if (errno != EINPROGRESS || !probe_await(fd, POLLOUT, milliseconds) ||
        getsockopt(fd, SOL_SOCKET, SO_ERROR, &cause, &(socklen_t){ sizeof cause }) < 0)
        return -1;
    errno = cause;
    return cause ? -1 : fd;
}

static int connect_to_any(const struct addrinfo *all) {
    int64_t began = loop_now_us();
    int cause = 0, tried = 0;
    for (const struct addrinfo *one = all; one && tried++ < MAX_ADDRESSES; one = one->ai_next) {
        int fd = connect_to(one, one->ai_next ? probe_time_left_ms() / 2 : probe_time_left_ms());
        if (fd >= 0) {
            name_address(one);
            wire_put_text(probe.reply, TAG_CONNECTED_TO, probe.address);
            wire_put_number(probe.reply, TAG_TCP_US, loop_now_us() - began);
            return fd;
        }
        // That a family is missing here says less than a refusal does.
        if (cause != ECONNREFUSED && cause != ETIMEDOUT)
            cause = errno;
    }
    return probe_fail_for("tcp", cause == ECONNREFUSED ? CAUSE_REFUSED : CAUSE_OTHER,
                          cause == ETIMEDOUT ? "Timed out" : strerror(cause));
}

static void get_plain(int fd) {
    int64_t began = loop_now_us();
    dprintf(fd,
            "GET %s HTTP/1.1\r\nHost: %s\r\nUser-Agent: sidebox\r\nAccept: */*\r\nConnection: "
            "close\r\n\r\n",
            probe.path, probe.authority);
    char line[sizeof "HTTP/1.1 200"];
    probe_read_text(fd, line, sizeof line, 0);
    if (strlen(line) == sizeof line - 1 && strncmp(line, "HTTP/", 5) == 0) {
        wire_put_number(probe.reply, TAG_HTTP_STATUS, strtol(line + 9, NULL, 10));
        wire_put_number(probe.reply, TAG_HTTP_US, loop_now_us() - began);
    } else {
        probe_fail("http", *line                      ? "The answer is not HTTP"
                           : probe_time_left_ms() > 1 ? "The connection was closed with no answer"
                                                      : "Timed out");
    }
}

static int check_addresses(const struct addrinfo *all, struct problem *problem) {
    int count = 0;
    for (const struct addrinfo *one = all; one; one = one->ai_next) {
        name_address(one);
        if (address_is_link_local(one->ai_addr))
            return problem_set(problem, PROBLEM_FORBIDDEN,
                               LINK_LOCAL_REFUSAL "; probes do not go there", probe.address);
        if (count++ < MAX_ADDRESSES)
            wire_put_text(probe.reply, TAG_ADDRESS, probe.address);
    }
    return 0;
}

static void read_request(struct wire_view request) {
    probe.host = wire_text(request, TAG_HOST);
    probe.scheme = wire_text(request, TAG_SCHEME);
    probe.path = wire_text(request, TAG_PATH);
    probe.deadline_ms = loop_now_ms() + wire_count(request, TAG_WAIT_MS, INT32_MAX / 2);
    int port = (int)wire_count(request, TAG_PORT, UINT16_MAX);
    bool is_v6 = strchr(probe.host, ':'),
         is_usual = port == (strcmp(probe.scheme, "https") == 0 ? 443 : 80);
    snprintf(probe.port, sizeof probe.port, "%d", port);
    snprintf(probe.authority, sizeof probe.authority, "%s%s%s%s%s", is_v6 ? "[" : "", probe.host,
             is_v6 ? "]" : "", is_usual ? "" : ":", is_usual ? "" : probe.port);
}

int probe_run(struct wire_view request, struct wire_out *reply, struct problem *problem) {
    probe.reply = reply;
    listeners_list(request, reply, problem);
    read_request(request);

    int64_t began = loop_now_us();
    struct addrinfo *all;
    int result = resolve_host(probe.host, probe.port, &all);
    wire_put_number(reply, TAG_DNS_US, loop_now_us() - began);
    if (result != 0) {
        probe_fail_for("dns", result == EAI_NONAME ? CAUSE_NO_SUCH_NAME : CAUSE_OTHER,
                       result == EAI_AGAIN ? "No name server could resolve it"
                                           : gai_strerror(result));
        return 0;
    }
    if (check_addresses(all, problem) < 0)
        return -1;
    int fd = wire_number(request, TAG_RESOLVE_ONLY) ? -1 : connect_to_any(all);
    if (fd < 0)
        return 0;
    if (strcmp(probe.scheme, "http") == 0)
        get_plain(fd);
    close(fd);
    if (strcmp(probe.scheme, "https") == 0)
        probe_get_secure(wire_get(request, TAG_AUTHORITIES));
    return 0;
}
