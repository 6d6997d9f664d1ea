// Published ports, the hosts that the app depends on, and addresses that it should have forgotten.
#include <arpa/inet.h>
#include <string.h>

#include "docker/inspect.h"
#include "gateway/tools/app/describe.h"
#include "gateway/tools/app/net_hints.h"
#include "gateway/tools/diagnose/checks.h"
#include "net/url.h"

void check_ports(const struct observations *seen, struct findings *findings) {
    auto_json *described = json_new_object();
    describe_ports(described, seen->app);
    json_each (port, seen->listeners ? json_get(described, "ports") : NULL) {
        auto_free char *hint = net_hints_for_published_port(seen->listeners, port);
        bool is_open = net_hints_is_listening(seen->listeners, json_get_int(port, "port"));
        if (hint)
            findings_add(findings, is_open ? FINDING_LOOPBACK_ONLY : FINDING_NOT_LISTENING,
                         "Published on %s. %s",
                         json_as_text(json_at(json_get(port, "published"), 0)), hint);
    }
}

static const char *compose_label(json_object *container, const char *name) {
    auto_free char *key = xformat("com.docker.compose.%s", name);
    return json_get_text_or(container_labels(container), key, "");
}

static bool is_of_same_project(json_object *app, json_object *other) {
    return text_is(compose_label(app, "project"), compose_label(other, "project"));
}

// Of several replicas, one that runs.
static json_object *neighbour_named(const struct observations *seen, const char *host) {
    json_object *found = NULL;
    json_each (other, seen->neighbours) {
        bool is_named = text_is_any_case(container_name(other), host) ||
                        (is_of_same_project(seen->app, other) &&
                         text_is_any_case(compose_label(other, "service"), host));
        if (is_named && container_state(found) != STATE_RUNNING)
            found = other;
    }
    return found;
}

static char *list_networks(json_object *container) {
    struct buf names = { 0 };
    json_each_member (member, container_networks(container))
        buf_join(&names, ", ", json_member_key(member));
    buf_add_text(&names, names.length ? "" : "no network");
    return buf_take(&names);
}

// Docker's default bridge has no names.
static bool shares_named_network(json_object *app, json_object *other) {
    json_each_member (member, container_networks(app))
        if (!text_is(json_member_key(member), "bridge") &&
            json_get(container_networks(other), json_member_key(member)))
            return true;
    return false;
}

static char *suggest_name(const struct observations *seen, const char *host) {
    auto_strings names = { 0 };
    json_each (other, seen->neighbours)
        if (is_of_same_project(seen->app, other))
            strings_add(&names, *compose_label(other, "service") ? compose_label(other, "service")
                                                                 : container_name(other));
    const char *near = names.count ? text_nearest(host, (const char *const *)names.items) : NULL;
    return near && !text_is(near, host) ? xformat(" The nearest name is %s.", near) : xstrdup("");
}

static void check_dependency(const struct observations *seen, json_object *dependency,
                             struct findings *findings) {
    const char *host = json_get_text(dependency, "host");
    int port = (int)json_get_int(dependency, "port");
    auto_free char *target = port ? url_join_host(host, port) : xstrdup(host);
    auto_free char *named =
        xformat("%.100s names %s", json_get_text(dependency, "variable"), target);
    json_object *other = json_get(dependency, "address") ? NULL : neighbour_named(seen, host);
    bool is_unresolved = json_get_bool(dependency, "unresolved");
    if (json_get_bool(dependency, "is_local")) {
        if (seen->listeners && !net_hints_is_listening(seen->listeners, port))
            findings_add(
                findings, FINDING_NOT_LISTENING,
                "%s, which is the app's own container. Nothing listens on that port there.", named);
    } else if (other && !state_is_up(container_state(other))) {
        findings_add(findings, FINDING_DEPENDENCY_DOWN, "%s, and %s is %s.", named,
                     container_name(other), state_name(container_state(other)));
    } else if (other && is_unresolved && !shares_named_network(seen->app, other)) {
        auto_free char *ours = list_networks(seen->app), *theirs = list_networks(other);
        findings_add(findings, FINDING_OTHER_NETWORK,
                     "%s, which does not resolve. %s is on %s, and this app on %s.", named,
                     container_name(other), theirs, ours);
    } else if (is_unresolved && (!strchr(host, '.') || json_get_bool(dependency, "no_such_name"))) {
        // For a name of the wider world, a name server that cannot be asked proves nothing.
        auto_free char *suggestion = suggest_name(seen, host);
        findings_add(findings, FINDING_UNRESOLVED_HOST, "%s, which does not resolve.%s", named,
                     suggestion);
    } else if (json_get(dependency, "error")) {
        findings_add(
            findings, FINDING_CANNOT_CONNECT, "%s, which is %s. A connection gave: %.100s.", named,
            json_get_text(dependency, "neighbour"), json_get_text_or(dependency, "error", ""));
    }
}

void check_dependencies(const struct observations *seen, struct findings *findings) {
    json_each (dependency, seen->dependencies)
        check_dependency(seen, dependency, findings);
}

static bool is_in_own_subnet(json_object *app, const char *address) {
    struct in_addr theirs, ours;
    json_each_member (member, container_networks(app)) {
        json_object *network = json_member_value(member);
        int64_t bits = json_get_int(network, "IPPrefixLen");
        if (inet_pton(AF_INET, address, &theirs) == 1 && bits > 0 && bits < 32 &&
            inet_pton(AF_INET, json_get_text_or(network, "IPAddress", ""), &ours) == 1 &&
            ntohl(theirs.s_addr ^ ours.s_addr) >> (32 - bits) == 0)
            return !text_is(address, json_get_text(network, "Gateway"));
    }
    return false;
}

// The address of a neighbour that is down is not stale, and that neighbour has its own finding.
static bool is_accounted_for(const struct observations *seen, const char *address) {
    json_each (other, seen->neighbours) {
        if (!state_is_up(container_state(other)) && is_of_same_project(seen->app, other) &&
            *compose_label(other, "project"))
            return true;
        json_each_member (member, container_networks(other))
            if (text_is(json_get_text(json_member_value(member), "IPAddress"), address))
                return true;
    }
    json_each (dependency, seen->dependencies)
        if (text_is(json_get_text(dependency, "address"), address))
            return true;
    return false;
}

// Gives the first address with a port in a line that no app has. The caller frees it.
static char *find_stale_address(const struct observations *seen, const char *line) {
    for (size_t length; (length = strspn(line += strcspn(line, TEXT_DIGITS), TEXT_DIGITS "."));
         line += length) {
        auto_free char *address = xstrndup(line, length);
        if (line[length] == ':' && is_in_own_subnet(seen->app, address) &&
            !is_accounted_for(seen, address))
            return xstrndup(line, length + 1 + strspn(line + length + 1, TEXT_DIGITS));
    }
    return NULL;
}

void check_stale_addresses(const struct observations *seen, struct findings *findings) {
    for (size_t i = json_length(seen->errors); i-- > 0;) {
        json_object *group = json_at(seen->errors, i);
        const char *line = json_get_text(group, "text");
        auto_free char *address =
            strcasestr(line, "connect") ? find_stale_address(seen, line) : NULL;
        if (address) {
            findings_add(findings, FINDING_STALE_ADDRESS,
                         "%s ago it logged a failed connection to %s. That is on its network, and "
                         "none of this key's apps has that address now.",
                         observations_age(seen, json_get_int(group, "time")).text, address);
            return;
        }
    }
}
