#include "gateway/tools/app/net_hints.h"

#include <string.h>

#include "base/text.h"
#include "base/units.h"

struct port_use {
    bool is_open, is_open_to_others, is_the_sandboxes;
};

static bool is_loopback(const char *address) {
    return text_starts(address, "127.") || text_starts(address, "::ffff:127.") ||
           text_is(address, "::1");
}

static bool is_tcp(json_object *listener) {
    return text_is(json_get_text(listener, "protocol"), "tcp");
}

static struct port_use use_of(json_object *listeners, int64_t port) {
    struct port_use use = { 0 };
    json_each (listener, listeners) {
        if (!is_tcp(listener) || json_get_int(listener, "port") != port)
            continue;
        use.is_open = true;
        use.is_open_to_others |= !is_loopback(json_get_text(listener, "address"));
        use.is_the_sandboxes |= text_is(json_get_text(listener, "owner"), "sandbox");
    }
    return use;
}

static char *say_loopback_only(int64_t port) {
    return xformat("Port %d listens on loopback only, so it works from the sandbox but not through "
                   "a published port or from other containers. Make the server bind 0.0.0.0.",
                   (int)port);
}

static char *say_nothing_listens(json_object *listeners, int64_t port) {
    auto_buf others = { 0 };
    json_each (listener, listeners) {
        if (is_tcp(listener) && others.length < 200)
            buf_format(&others, "%s%s port %d", others.length ? ", " : "",
                       json_get_text_or(listener, "address", ""),
                       (int)json_get_int(listener, "port"));
    }
    return xformat("Nothing listens on port %d here. Listening: %s.", (int)port,
                   others.length ? others.data : "nothing");
}

char *net_hints_for_published_port(json_object *listeners, json_object *described) {
    return json_length(json_get(described, "published")) && is_tcp(described)
               ? net_hints_for_port(listeners, json_get_int(described, "port"))
               : NULL;
}

char *net_hints_for_port(json_object *listeners, int64_t port) {
    struct port_use use = use_of(listeners, port);
    return !use.is_open            ? say_nothing_listens(listeners, port)
           : use.is_open_to_others ? NULL
                                   : say_loopback_only(port);
}

bool net_hints_is_listening(json_object *listeners, int64_t port) {
    return use_of(listeners, port).is_open;
}

static char *explain_answer(json_object *probe, json_object *listeners, bool is_local) {
    int64_t port = json_get_int(probe, "port"), status = json_get_int(probe, "http_status");
    struct port_use use = is_local ? use_of(listeners, port) : (struct port_use){ 0 };
    if (use.is_the_sandboxes)
        return xstrdup("A process in the sandbox answered, not the app.");
    if (status >= 502 && status <= 504)
        return xstrdup("The server answered, but what it depends on did not. Its logs usually name "
                       "that address.");
    if (status >= 500)
        return xstrdup("The server answered with an error of its own. Its logs usually say why.");
    if (use.is_open && !use.is_open_to_others)
        return say_loopback_only(port);
    return is_local ? xstrdup("The app itself answered.") : NULL;
}

static char *explain_tls(json_object *certificate, enum wire_cause cause) {
    const char *problem = json_get_text(certificate, "problem");
    if (problem)
        return xformat("The port is open, but %s, whoever trusts its issuer.", problem);
    if (cause == CAUSE_UNTRUSTED)
        return xstrdup("The port is open, but the toolbox does not trust the certificate's issuer. "
                       "The app may, "
                       "so pass the file with its authority as ca_file.");
    return xstrdup(certificate ? "The port is open and has a certificate, but TLS failed; it may "
                                 "want a client's certificate."
                               : "The port is open, but TLS failed and no certificate was seen. It "
                                 "may speak plain HTTP or another protocol.");
}

static char *explain_no_connection(json_object *probe, json_object *listeners,
                                   enum wire_cause cause, bool is_local) {
    int64_t port = json_get_int(probe, "port");
    struct port_use use = use_of(listeners, port);

    if (is_local && !use.is_open)
        return say_nothing_listens(listeners, port);
    if (is_local)
        return xstrdup("The port is open, but not on this address, or the server is not accepting; "
                       "see sandbox_inspect_app's listeners.");
    if (cause != CAUSE_REFUSED)
        return xstrdup("Nothing came back. The host is down, on a network that the app is not on, "
                       "or behind a firewall.");
    if (use.is_open && !use.is_open_to_others) {
        auto_free char *hint = say_loopback_only(port);
        return xformat("If this is the app's own address: %s", hint);
    }
    return xstrdup("The host is up but refuses this port. Check the port (between containers it is "
                   "the container's own, not the published one), and that the server has started "
                   "and binds more than loopback.");
}

char *net_hints_for_probe(json_object *probe, enum wire_cause cause, json_object *listeners) {
    const char *stage = json_get_text(probe, "failed_stage");
    const char *first = json_as_text(json_at(json_get(probe, "addresses"), 0));
    bool is_local = is_loopback(first) || text_is(first, "0.0.0.0");
    if (text_is(stage, "dns"))
        return xstrdup("The name does not resolve. A container's name resolves only while it runs, "
                       "and only on a network "
                       "that both are on; Docker's default bridge has no names. sandbox_diagnose "
                       "tells which holds for the "
                       "hosts in the app's variables. Otherwise, check its spelling.");
    if (text_is(stage, "tcp"))
        return explain_no_connection(probe, listeners, cause, is_local);
    if (cause == CAUSE_NOT_CHECKED)
        return xstrdup("The port is open. Nothing is known of its TLS.");
    if (text_is(stage, "tls"))
        return explain_tls(json_get(probe, "certificate"), cause);
    if (stage)
        return xstrdup("The port is open, but gave no HTTP answer. It may be hung, or speak TLS or "
                       "another protocol.");
    return explain_answer(probe, listeners, is_local);
}
