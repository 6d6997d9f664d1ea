#include "runner/core/resolve.h"

#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "common/files/descriptor.h"

enum { MAX_NAMES = 7, LONGEST_NAME = 600, HEAD_START_US = 50000 };

struct answer {
    int name, result;
};

static int look_up(const char *name, const char *port, struct addrinfo **all) {
    return getaddrinfo(name, port, &(struct addrinfo){ .ai_socktype = SOCK_STREAM }, all);
}

static bool needs_no_server(const char *host) {
    return strcmp(host, "localhost") == 0 || strchr(host, ':') ||
           !host[strspn(host, "0123456789.")];
}

// The first is the host as it is.
static int list_names(const char *host, char names[MAX_NAMES][LONGEST_NAME]) {
    char settings[4096] = "\n", *rest = NULL;
    descriptor_read_text("/etc/resolv.conf", settings + 1, sizeof settings - 1);
    char *line = strstr(settings, "\nsearch");
    int count = 1;
    snprintf(names[0], LONGEST_NAME, "%s", host);
    if (!line)
        return count;
    line[1 + strcspn(line + 1, "\n")] = '\0';
    strtok_r(line, " \t", &rest);
    for (const char *domain; count < MAX_NAMES && (domain = strtok_r(NULL, " \t\r", &rest));)
        if (strcmp(domain, ".") != 0)
            snprintf(names[count++], LONGEST_NAME, "%s.%s", host, domain);
    return count;
}

static _Noreturn void try_name(const char *name, int number, int answers) {
    struct addrinfo *all;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    usleep((useconds_t)number * HEAD_START_US);
    struct answer answer = { number, look_up(name, NULL, &all) };
    _exit(write(answers, &answer, sizeof answer) < 0);
}

// After a name server's refusal musl waits out its whole time limit, so the names are tried side by
// side, each a moment after the one before. The children end with this task.
int resolve_host(const char *host, const char *port, struct addrinfo **all) {
    char names[MAX_NAMES][LONGEST_NAME];
    int count = list_names(host, names), ends[2], result = EAI_AGAIN;
    if (count == 1 || needs_no_server(host) || pipe2(ends, O_CLOEXEC) < 0)
        return look_up(host, port, all);
    for (int i = 0; i < count; i++)
        if (fork() == 0)
            try_name(names[i], i, ends[1]);
    close(ends[1]);
    for (struct answer answer; read(ends[0], &answer, sizeof answer) == sizeof answer;) {
        if (answer.result == 0)
            return look_up(names[answer.name], port, all);
        result = answer.name == 0 ? answer.result : result;
    }
    return result;
}
