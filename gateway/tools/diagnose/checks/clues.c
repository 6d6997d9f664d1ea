#include "gateway/tools/diagnose/checks/clues.h"

#include <string.h>

#include "base/alloc.h"
#include "base/pattern.h"
#include "base/text.h"

#define HOST "([[:alpha:]][[:alnum:]_.-]*[[:alnum:]]|[0-9]+\\.[0-9]+\\.[0-9]+\\.[0-9]+)"
#define QUOTE "\\\\?[\"']?"

static struct pattern clues[CLUES] = {
    [CLUE_NO_CONNECTION] = { "refused|no route to host|EHOSTUNREACH|host is unreachable|"
                             "can't connect|failed to connect|connect.*(timed out|timeout)",
                             .any_case = true },
    [CLUE_NO_SUCH_NAME] = { "ENOTFOUND|EAI_AGAIN|name or service not known|name resolution|"
                            "resolve|translate host name|host not found|no such host|bad address|"
                            "unknown ?host|unknown .*server host|getaddrinfo",
                            .any_case = true },
    [CLUE_DENIED] = { "permission denied|EACCES|AccessDenied|not (writ|read)able",
                      .any_case = true },
    [CLUE_READ_ONLY] = { "read-only file ?system|EROFS", .any_case = true },
    [CLUE_NO_SPACE] = { "no space left|ENOSPC|disk (is )?full", .any_case = true },
    [CLUE_NO_DESCRIPTORS] = { "too many open files|EMFILE", .any_case = true },
    [CLUE_NO_PROCESSES] = { "can't start new thread|can(no|')t fork|could not fork|"
                            "unable to create.*thread|(fork|pthread_create|spawn).*(fail|EAGAIN|"
                            "temporarily)",
                            .any_case = true },
    [CLUE_CERTIFICATE] = { "certificate|x509|CERT_", .any_case = true },
    [CLUE_UPSTREAM] = { "upstream|backend|proxy", .any_case = true },
    [CLUE_CLIENT] = { "(no such file or directory|is not found|is forbidden|forbidden by rule|"
                      "limiting requests).*client: |file does not exist|script .* (not found|"
                      "unknown)|while SSL handshaking, client|SSL handshake failure|"
                      "TLS handshake error|bad request|invalid (http )?(request|method)|"
                      "HTTP_HOST|startup packet|frontend protocol|protocol error|"
                      "client.*(reset by peer|closed|denied by server)|broken pipe",
                      .any_case = true },
};

bool clue_is_in(enum clue clue, const char *line) {
    return pattern_is_in(&clues[clue], line);
}

// A quoted one is likelier to be the file than the program or the URL that is also named.
char *clue_path(const char *line) {
    static struct pattern quoted = { "[\"'(]((/[[:alnum:]_.@+-]+)+)/?\\\\?[\"')]" };
    static struct pattern bare = { "(^|[ =])((/[[:alnum:]_.@+-]+)+)/?(: [^/]*|[ ,][^/]*|)$" };
    char *path = pattern_part(&quoted, line, 1);
    return path ? path : pattern_part(&bare, line, 2);
}

char *clue_unresolved_name(const char *line) {
    static struct pattern after = {
        "(ENOTFOUND|EAI_AGAIN|not found in upstream|host name|lookup|UnknownHostException:|"
        "bad address|resolve host:|resolve address|server host|getaddrinfo for) " QUOTE HOST
    };
    char *name = pattern_part(&after, line, 2);
    int port;
    const char *end = name ? NULL : strstr(line, " could not be resolved"), *start = end;
    while (end && start > line && strchr(TEXT_ALNUM "_.-", start[-1]))
        start--;
    name = start != end ? xstrndup(start, (size_t)(end - start)) : name;
    return name ? name : clue_peer(line, &port);
}

char *clue_peer(const char *line, int *port) {
    static struct pattern joined = { "(//| to | at |tcp |ECONN[A-Z]+ |EHOSTUNREACH |\\()" QUOTE HOST
                                     ":([0-9]{1,5})" };
    static struct pattern apart = { "( to | at | on |host=)" QUOTE HOST QUOTE
                                    "[0-9a-f.:(), ]{0,45}port[ =]([0-9]{1,5})" };
    struct pattern *pattern = pattern_is_in(&joined, line) ? &joined : &apart;
    auto_free char *digits = pattern_part(pattern, line, 3);
    *port = digits ? (int)strtol(digits, NULL, 10) : 0;
    return pattern_part(pattern, line, 2);
}

bool clue_names(const char *line, const char *name) {
    for (const char *at = line; *name && (at = strcasestr(at, name)); at++) {
        const char *end = at + strlen(name);
        if ((at == line || !strchr(TEXT_ALNUM "_.-", at[-1])) &&
            (!*end || !strchr(TEXT_ALNUM "_-", *end)))
            return true;
    }
    return false;
}
