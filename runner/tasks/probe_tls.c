#include "runner/tasks/probe_tls.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "common/files/descriptor.h"
#include "runner/tasks/probe_state.h"

// No rc file, no proxy, and only the address that was checked. /dev/full ends it at the body.
static void become_curl(const char *address, struct wire_view authorities) {
    char *url = NULL, *pinned = NULL, *seconds = NULL, *file = NULL;
    int held = authorities.data ? memfd_create("authorities", 0) : -1;
    if (asprintf(&url, "https://%s%s", probe.authority, probe.path) > 0 &&
        asprintf(&pinned, "::%s:", address) > 0 &&
        asprintf(&seconds, "%.3f", (double)probe_time_left_ms() / 1000) > 0 &&
        asprintf(&file, "/proc/self/fd/%d", held) > 0 &&
        descriptor_write(held, authorities.data, authorities.length) == 0)
        execlp("curl", "curl", "-q", "-sSgN", "--noproxy", "*", "--proto", "=https", "--connect-to",
               pinned, "--max-time", seconds, "-o", "/dev/full", "-A", "sidebox", "-w",
               "\n=%{http_code} %{time_connect} %{time_appconnect} %{time_starttransfer}", "--url",
               url, authorities.data ? "--cacert" : NULL, file, (char *)NULL);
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
    double answered = strtod(figures, NULL);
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

void probe_get_secure(struct wire_view authorities) {
    static char said[32768];
    if (run(become_curl, authorities, said, 2048) < 0) {
        probe_fail("tls", strerror(errno));
        return;
    }
    report_curl(said);
    if (run(become_openssl, authorities, said, sizeof said) == 0)
        report_certificate(said);
}
