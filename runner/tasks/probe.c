#include "runner/tasks/probe.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runner/tasks/listeners.h"

enum { MAX_ADDRESSES = 8, CURL_MISSING = 127 };

static struct {
    char *host, *scheme, *path;
    char port[8], authority[300], address[INET6_ADDRSTRLEN];
    int64_t deadline_ms;
    struct wire_out *reply;
} probe;

static int probe_fail_for(const char *stage, enum wire_cause cause, const char *text) {
    wire_put_text(probe.reply, TAG_STAGE, stage);
    wire_put_number(probe.reply, TAG_CAUSE, cause);
    wire_put_text(probe.reply, TAG_TEXT, text);
    return -1;
}

static int probe_fail(const char *stage, const char *text) {
    return probe_fail_for(stage, CAUSE_OTHER, text);
}

static int64_t time_left_ms(void) {
    int64_t left = probe.deadline_ms - loop_now_ms();
    return left > 1 ? left : 1;
}

static bool await(int fd, short events, int64_t milliseconds) {
    errno = ETIMEDOUT;
    return poll(&(struct pollfd){ .fd = fd, .events = events }, 1, (int)milliseconds) > 0;
}

// Clouds serve a machine's credentials on these.
static bool is_link_local(const struct sockaddr *address) {
    static const uint8_t mapped[12] = { [10] = 0xff, [11] = 0xff };
    const uint8_t *bytes = (const uint8_t *)&((const struct sockaddr_in *)address)->sin_addr;
    if (address->sa_family == AF_INET6) {
        bytes = ((const struct sockaddr_in6 *)address)->sin6_addr.s6_addr;
        if (memcmp(bytes, mapped, sizeof mapped) != 0)
            return (bytes[0] == 0xfe && (bytes[1] & 0xc0) == 0x80) ||
                   memcmp(bytes, "\xfd\x00\x0e\xc2", 4) == 0;
        bytes += sizeof mapped;
    }
    return bytes[0] == 169 && bytes[1] == 254;
}

static void name_address(const struct addrinfo *one) {
    getnameinfo(one->ai_addr, one->ai_addrlen, probe.address, sizeof probe.address, NULL, 0,
                NI_NUMERICHOST);
}

static int connect_to(const struct addrinfo *one, int64_t milliseconds) {
    int fd = socket(one->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || connect(fd, one->ai_addr, one->ai_addrlen) == 0)
        return fd;
    int cause = 0;
    if (errno != EINPROGRESS || !await(fd, POLLOUT, milliseconds) ||
        getsockopt(fd, SOL_SOCKET, SO_ERROR, &cause, &(socklen_t){ sizeof cause }) < 0)
        return -1;
    errno = cause;
    return cause ? -1 : fd;
}

static int connect_to_any(const struct addrinfo *all) {
    int64_t began = loop_now_us();
    int cause = 0, tried = 0;
    for (const struct addrinfo *one = all; one && tried++ < MAX_ADDRESSES; one = one->ai_next) {
        int fd = connect_to(one, one->ai_next ? time_left_ms() / 2 : time_left_ms());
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

// Reads until `text` is full, the sender is done or time is up.
static void read_text(int fd, char *text, size_t size, int64_t extra_ms) {
    size_t used = 0;
    for (ssize_t got; used < size - 1 && await(fd, POLLIN, time_left_ms() + extra_ms) &&
                      (got = read(fd, text + used, size - 1 - used)) > 0;)
        used += (size_t)got;
    text[used] = '\0';
}

static void get_plain(int fd) {
    int64_t began = loop_now_us();
    dprintf(fd,
            "GET %s HTTP/1.1\r\nHost: %s\r\nUser-Agent: sidebox\r\nAccept: */*\r\nConnection: "
            "close\r\n\r\n",
            probe.path, probe.authority);
    char line[sizeof "HTTP/1.1 200"];
    read_text(fd, line, sizeof line, 0);
    if (strlen(line) == sizeof line - 1 && strncmp(line, "HTTP/", 5) == 0) {
        wire_put_number(probe.reply, TAG_HTTP_STATUS, strtol(line + 9, NULL, 10));
        wire_put_number(probe.reply, TAG_HTTP_US, loop_now_us() - began);
    } else {
        probe_fail("http", *line                ? "The answer is not HTTP"
                           : time_left_ms() > 1 ? "The connection was closed with no answer"
                                                : "Timed out");
    }
}

// No rc file, no proxy, and only the address that was checked. /dev/full ends it at the body.
static _Noreturn void become_curl(int out) {
    char *url = NULL, *pinned = NULL, *seconds = NULL;
    bool is_v6 = strchr(probe.address, ':');
    if (asprintf(&url, "https://%s%s", probe.authority, probe.path) > 0 &&
        asprintf(&pinned, "::%s%s%s:", is_v6 ? "[" : "", probe.address, is_v6 ? "]" : "") > 0 &&
        asprintf(&seconds, "%.3f", (double)time_left_ms() / 1000) > 0 &&
        dup2(out, STDOUT_FILENO) >= 0 && dup2(out, STDERR_FILENO) >= 0)
        execlp("curl", "curl", "-q", "-sSgN", "--noproxy", "*", "--proto", "=https", "--connect-to",
               pinned, "--max-time", seconds, "-o", "/dev/full", "-A", "sidebox", "-w",
               "\n=%{http_code} %{time_connect} %{time_appconnect} %{time_starttransfer}", "--url",
               url, (char *)NULL);
    _exit(CURL_MISSING);
}

static void report_curl(char *said) {
    char *figures = strstr(said, "\n=");
    if (!figures) {
        probe_fail_for("tls", CAUSE_NOT_CHECKED,
                       "TLS was not checked, because this needs curl in the sandbox's image");
        return;
    }
    long status = strtol(figures + 2, &figures, 10);
    double connected = strtod(figures, &figures), secured = strtod(figures, &figures);
    double answered = strtod(figures, NULL);
    said[strcspn(said, "\n")] = '\0';
    if (secured > 0)
        wire_put_number(probe.reply, TAG_TLS_US, (int64_t)((secured - connected) * 1e6));
    if (status) {
        wire_put_number(probe.reply, TAG_HTTP_STATUS, status);
        wire_put_number(probe.reply, TAG_HTTP_US, (int64_t)((answered - secured) * 1e6));
    } else {
        probe_fail(secured > 0 ? "http" : "tls", said);
    }
}

static void get_secure(void) {
    int ends[2];
    pid_t curl = pipe2(ends, O_CLOEXEC) < 0 ? -1 : fork();
    if (curl < 0) {
        probe_fail("tls", strerror(errno));
        return;
    }
    if (curl == 0)
        become_curl(ends[1]);
    close(ends[1]);
    char said[2048];
    read_text(ends[0], said, sizeof said, 300);
    kill(curl, SIGKILL);
    report_curl(said);
}

static int check_addresses(const struct addrinfo *all, struct problem *problem) {
    int count = 0;
    for (const struct addrinfo *one = all; one; one = one->ai_next) {
        name_address(one);
        if (is_link_local(one->ai_addr))
            return problem_set(problem, PROBLEM_FORBIDDEN,
                               "%s is a link-local address, where clouds serve credentials; probes "
                               "do not go there",
                               probe.address);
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
    int result =
        getaddrinfo(probe.host, probe.port, &(struct addrinfo){ .ai_socktype = SOCK_STREAM }, &all);
    wire_put_number(reply, TAG_DNS_US, loop_now_us() - began);
    if (result != 0) {
        probe_fail("dns",
                   result == EAI_AGAIN ? "No name server could resolve it" : gai_strerror(result));
        return 0;
    }
    if (check_addresses(all, problem) < 0)
        return -1;
    int fd = connect_to_any(all);
    if (fd < 0)
        return 0;
    if (strcmp(probe.scheme, "http") == 0)
        get_plain(fd);
    close(fd);
    if (strcmp(probe.scheme, "https") == 0)
        get_secure();
    return 0;
}
