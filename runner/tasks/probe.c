#include "runner/tasks/probe.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/files/descriptor.h"
#include "common/wire/frame.h"
#include "common/wire/link_local.h"
#include "runner/core/loop.h"
#include "runner/core/resolve.h"
#include "runner/tasks/listeners.h"

enum { LONGEST_HEAD = 16384, LONGEST_BODY = 8192, BODY_MS = 300 };

// What the stages of one probe share. A task runs one probe, and then exits.

static struct {
    char *host, *scheme, *path;
    char port[8], authority[300], address[INET6_ADDRSTRLEN];
    int64_t deadline_ms;
    size_t body_wanted;
    bool trusts_any;
    int body; // a file in memory, for curl to write that to
    struct wire_out *reply;
} probe;

// Notes in the reply that a stage has failed, and returns -1.
static int probe_fail_for(const char *stage, enum wire_cause cause, const char *text) {
    wire_put_text(probe.reply, TAG_STAGE, stage);
    wire_put_number(probe.reply, TAG_CAUSE, cause);
    wire_put_text(probe.reply, TAG_TEXT, text);
    return -1;
}

static int probe_fail(const char *stage, const char *text) {
    return probe_fail_for(stage, CAUSE_OTHER, text);
}

static int64_t probe_time_left_ms(void) {
    int64_t left = probe.deadline_ms - loop_now_ms();
    return left > 1 ? left : 1;
}

static bool probe_await(int fd, short events, int64_t milliseconds) {
    errno = ETIMEDOUT;
    return poll(&(struct pollfd){ .fd = fd, .events = events }, 1, (int)milliseconds) > 0;
}

// Reads until `text` is full, the sender is done or time is up.
static void probe_read_text(int fd, char *text, size_t size, int64_t extra_ms) {
    size_t used = 0;
    for (ssize_t got; used < size - 1 && loop_now_ms() <= probe.deadline_ms + extra_ms &&
                      probe_await(fd, POLLIN, probe_time_left_ms() + extra_ms) &&
                      (got = read(fd, text + used, size - 1 - used)) > 0;)
        used += (size_t)got;
    text[used] = '\0';
}

// The stages of a probe that need TLS, which the runner leaves to the toolbox's curl and openssl.

// No rc file, no proxy, and only the address that was checked. The limit on a file's size ends it
// once it has enough of the body.
static void become_curl(const char *address, struct wire_view authorities) {
    char *url = NULL, *pinned = NULL, *seconds = NULL, *file = NULL, *body = NULL;
    signal(SIGXFSZ, SIG_IGN);
    int held = authorities.data ? memfd_create("authorities", 0) : -1;
    if (asprintf(&url, "https://%s%s", probe.authority, probe.path) > 0 &&
        asprintf(&pinned, "::%s:", address) > 0 &&
        asprintf(&seconds, "%.3f", (double)probe_time_left_ms() / 1000) > 0 &&
        asprintf(&file, "/proc/self/fd/%d", held) > 0 &&
        asprintf(&body, "/proc/self/fd/%d", probe.body) > 0 &&
        descriptor_write(held, authorities.data, authorities.length) == 0 &&
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){ probe.body_wanted, probe.body_wanted }) == 0)
        execlp("curl", "curl", "-q", probe.trusts_any ? "-sSgNk" : "-sSgN", "--noproxy", "*",
               "--proto", "=https", "--connect-to", pinned, "--max-time", seconds, "-o", body, "-A",
               "sidebox", "-w",
               "\n=%{http_code} %{time_connect} %{time_appconnect} %{time_starttransfer} "
               "%{redirect_url}",
               "--url", url, authorities.data ? "--cacert" : NULL, file, (char *)NULL);
}

// It shakes hands and sends nothing, so it need not trust the server.
static void become_openssl(const char *address, struct wire_view unused) {
    char *target = NULL;
    if (asprintf(&target, "%s:%s", address, probe.port) > 0)
        execlp("openssl", "openssl", "s_client", "-connect", target, "-servername", probe.host,
               (char *)NULL);
}

// Gives what the program said, which is nothing if it is missing.
static int run(void (*become)(const char *address, struct wire_view authorities),
               struct wire_view authorities, char *said, size_t size) {
    char address[sizeof probe.address + 2];
    bool is_v6 = strchr(probe.address, ':');
    snprintf(address, sizeof address, "%s%s%s", is_v6 ? "[" : "", probe.address, is_v6 ? "]" : "");
    int ends[2];
    pid_t program = pipe2(ends, O_CLOEXEC) < 0 ? -1 : fork();
    if (program < 0)
        return -1;
    if (program == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL); // the task is killed if its caller leaves
        if (dup2(ends[1], STDOUT_FILENO) >= 0 && dup2(ends[1], STDERR_FILENO) >= 0)
            become(address, authorities);
        _exit(127);
    }
    close(ends[1]);
    probe_read_text(ends[0], said, size, 200);
    kill(program, SIGKILL);
    return 0;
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
    double answered = strtod(figures, &figures);
    wire_put_text(probe.reply, TAG_LOCATION, *figures && figures[1] ? figures + 1 : NULL);
    said[strcspn(said, "\n")] = '\0';
    if (secured > 0)
        wire_put_number(probe.reply, TAG_TLS_US, (int64_t)((secured - connected) * 1e6));
    if (status) {
        wire_put_number(probe.reply, TAG_HTTP_STATUS, status);
        wire_put_number(probe.reply, TAG_HTTP_US, (int64_t)((answered - secured) * 1e6));
    } else {
        probe_fail_for(secured > 0 ? "http" : "tls",
                       strstr(said, "(60)") ? CAUSE_UNTRUSTED : CAUSE_OTHER, said);
    }
}

static void report_certificate(const char *said) {
    static const char last[] = "-----END CERTIFICATE-----";
    const char *start = strstr(said, "-----BEGIN CERTIFICATE-----"),
               *end = start ? strstr(start, last) : NULL;
    if (end)
        wire_put(probe.reply, TAG_CERTIFICATE, start, (size_t)(end - start) + strlen(last));
}

// Sends the GET to probe.address. `authorities` is PEM to trust, and may be absent.
static void probe_get_secure(struct wire_view authorities) {
    static char said[32768];
    probe.body = memfd_create("body", 0);
    if (probe.body < 0 || run(become_curl, authorities, said, 2048) < 0) {
        probe_fail("tls", strerror(errno));
        return;
    }
    report_curl(said);
    ssize_t length = pread(probe.body, said, probe.body_wanted, 0);
    if (length > 0)
        wire_put(probe.reply, TAG_DATA, said, (size_t)length);
    if (run(become_openssl, authorities, said, sizeof said) == 0)
        report_certificate(said);
}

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

// Joins the chunks of a body in place, as far as they have come.
static void join_chunks(char *body) {
    char *out = body;
    for (const char *in = body, *data; (data = strstr(in, "\r\n"));) {
        size_t length = strnlen(data += 2, strtoul(in, NULL, 16));
        if (!length)
            break;
        memmove(out, data, length);
        out += length;
        in = data + length + strnlen(data + length, 2);
    }
    *out = '\0';
}

// An answer that streams would never end, so little time is left for this.
static void read_rest(int fd) {
    static char answer[LONGEST_HEAD + LONGEST_BODY];
    probe.deadline_ms = MIN(probe.deadline_ms, loop_now_ms() + BODY_MS);
    probe_read_text(fd, answer, sizeof answer, 0);
    char *body = strstr(answer, "\r\n\r\n");
    if (!body)
        return;
    *body = '\0';
    body += strlen("\r\n\r\n");
    const char *location = strcasestr(answer, "\nLocation: ");
    location = location ? location + strlen("\nLocation: ") : NULL;
    if (location)
        wire_put(probe.reply, TAG_LOCATION, location, strcspn(location, "\r\n"));
    if (strcasestr(answer, "\nTransfer-Encoding: chunked"))
        join_chunks(body);
    wire_put(probe.reply, TAG_DATA, body, strnlen(body, probe.body_wanted));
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
        if (probe.body_wanted || line[9] == '3')
            read_rest(fd);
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
    probe.trusts_any = wire_number(request, TAG_TRUSTS_ANY);
    probe.body_wanted = (size_t)wire_count(request, TAG_MAX, LONGEST_BODY);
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
