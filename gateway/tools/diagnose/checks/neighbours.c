// The hosts that an app depends on, set against the apps that there are.
#include <string.h>

#include "gateway/tools/app/net_hints.h"
#include "gateway/tools/diagnose/checks/checks.h"
#include "gateway/tools/diagnose/checks/dependencies.h"
#include "net/url.h"

// One dependency, as the functions below see it.
struct need {
    const struct observations *seen;
    struct list *findings;
    const char *host;
    int port;
    const char *named; // such as "DB_URL names db:5432"
    int64_t logged_at; // the time of an open error about it, or 0
};

static bool is_of_same_project(json_object *app, json_object *other) {
    return text_is(compose_label(app, "project"), compose_label(other, "project"));
}

static bool has_address_or_alias(json_object *container, const char *host) {
    json_each_member (member, container_networks(container)) {
        if (text_is(json_get_text(json_member_value(member), "IPAddress"), host))
            return true;
        json_each (alias, json_get(json_member_value(member), "Aliases"))
            if (text_is_any_case(json_as_text(alias), host))
                return true;
    }
    return false;
}

// Of several replicas, one that runs. A listing has no aliases.
static json_object *neighbour_named(const struct observations *seen, const char *host) {
    json_object *found = NULL;
    json_each (other, seen->neighbours) {
        const struct observations *examined = observations_of(seen, container_name(other));
        bool is_named = text_is_any_case(container_name(other), host) ||
                        (is_of_same_project(seen->app, other) &&
                         (text_is_any_case(compose_label(other, "service"), host) ||
                          has_address_or_alias(examined ? examined->app : other, host)));
        if (is_named && container_state(found) != STATE_RUNNING)
            found = examined ? examined->app : other;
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

// Lends one of the other's that has names, which Docker's default bridge has not. With `app`, only
// one that the two share.
static const char *named_network_of(json_object *other, json_object *app) {
    json_each_member (member, container_networks(other))
        if (!text_is_one_of(json_member_key(member), WORDS("bridge", "host", "none")) &&
            (!app || json_get(container_networks(app), json_member_key(member))))
            return json_member_key(member);
    return NULL;
}

static const char *name_in_network(json_object *container) {
    return *compose_label(container, "service") ? compose_label(container, "service")
                                                : container_name(container);
}

// Which app may have been meant: one that serves that port, or else one with a like name.
static char *suggest(const struct need *need, bool by_name) {
    const struct observations *seen = need->seen;
    auto_strings names = { 0 };
    each_examined (other, seen)
        if (other != seen && is_of_same_project(seen->app, other->app) &&
            named_network_of(other->app, seen->app) &&
            net_hints_is_listening(other->listeners, need->port))
            return xformat(" %s listens on that port, under the name %s.",
                           container_name(other->app), name_in_network(other->app));
    json_each (other, by_name ? seen->neighbours : NULL)
        if (is_of_same_project(seen->app, other))
            strings_add(&names, name_in_network(other));
    const char *near =
        names.count ? text_nearest(need->host, (const char *const *)names.items) : NULL;
    return near && !text_is(near, need->host) ? xformat(" The nearest name is %s.", near) : NULL;
}

// Many a working app has a variable for something that it does not use.
static void add_absent(const struct need *need, enum finding_kind kind, const char *fact) {
    const struct observations *seen = need->seen;
    auto_free char *suggestion = suggest(need, kind == FINDING_UNRESOLVED_HOST);
    bool has_other_trouble = seen->standing == STANDING_FAILING && json_length(seen->errors);
    findings_add(need->findings, seen, kind, "%s, %s.%s", need->named, fact,
                 suggestion ? suggestion : "")
        ->is_remark = !need->logged_at && (seen->is_trusted || (has_other_trouble && !suggestion));
}

static void add_other_network(const struct need *need, json_object *other) {
    auto_free char *ours = list_networks(need->seen->app), *theirs = list_networks(other);
    findings_add(need->findings, need->seen, FINDING_OTHER_NETWORK,
                 "%s, which does not resolve. %s is on %s, and this app on %s.", need->named,
                 container_name(other), theirs, ours)
        ->network = named_network_of(other, NULL);
}

// `error` is that of our own connection, if one was made.
static void check_port(const struct need *need, const char *name, const char *error) {
    const struct observations *other = observations_of(need->seen, name);
    json_object *listeners = other ? other->listeners : NULL;
    auto_free char *hint =
        listeners && need->port ? net_hints_for_port(listeners, need->port) : NULL;
    if (!error && !(hint && (need->logged_at || !need->seen->listeners)))
        return;
    struct finding *finding = findings_add(need->findings, need->seen, FINDING_CANNOT_CONNECT,
                                           "%s, which is %s.", need->named, name);
    finding->about = other ? container_name(other->app) : NULL;
    if (error)
        buf_format(&finding->evidence, " A connection gave: %.100s.", error);
    if (hint)
        buf_format(&finding->evidence, " In %s: %s", name, hint);
    if (hint && net_hints_is_listening(listeners, need->port) &&
        !findings_find(need->findings, name, FINDING_LOOPBACK_ONLY))
        findings_add(need->findings, other, FINDING_LOOPBACK_ONLY, "%s connects to it. %s",
                     container_name(need->seen->app), hint);
}

// An address in an error is one that the app resolved at some time. Returns whether it has since
// passed to another container.
static bool check_reused_address(const struct need *need, json_object *holder) {
    const struct observations *held = observations_of(need->seen, container_name(holder));
    if (!text_is_made_of(need->host, TEXT_DIGITS ".") || !held ||
        net_hints_is_listening(held->listeners, need->port))
        return false;
    if (need->logged_at && need->logged_at < container_time(held->app, "StartedAt"))
        return true;
    each_of_project (other, need->seen)
        if (other != need->seen && net_hints_is_listening(other->listeners, need->port) &&
            container_time(other->app, "StartedAt") >
                container_time(need->seen->app, "StartedAt")) {
            findings_add(need->findings, need->seen, FINDING_STALE_ADDRESS,
                         "%s. That address now belongs to %s. It is %s that listens on the port, "
                         "and it was started after this app.",
                         need->named, container_name(holder), container_name(other->app));
            return true;
        }
    return false;
}

static void check_dependency(const struct need *need, json_object *dependency) {
    const struct observations *seen = need->seen;
    json_object *other = json_get(dependency, "address") ? NULL : neighbour_named(seen, need->host);
    const char *reached = json_get_text(dependency, "neighbour");
    bool is_unresolved = json_get_bool(dependency, "unresolved");
    if (other && !json_get(dependency, "variable") && check_reused_address(need, other))
        return;
    if (json_get_bool(dependency, "is_local")) {
        if (seen->listeners ? !net_hints_is_listening(seen->listeners, need->port)
                            : need->logged_at)
            add_absent(need, FINDING_NOT_LISTENING,
                       "which is the app's own container. Nothing listens on that port there");
    } else if (other && other != seen->app && !state_is_up(container_state(other))) {
        findings_add(need->findings, seen, FINDING_DEPENDENCY_DOWN, "%s, and %s is %s.",
                     need->named, container_name(other), state_name(container_state(other)))
            ->about = container_name(other);
    } else if (other && is_unresolved && !named_network_of(other, seen->app)) {
        add_other_network(need, other);
    } else if (reached || other) {
        check_port(need, reached ? reached : container_name(other),
                   json_get_text(dependency, "error"));
    } else if (is_unresolved && (need->logged_at || !strchr(need->host, '.') ||
                                 json_get_bool(dependency, "no_such_name"))) {
        // For a name of the wider world, a name server that cannot be asked proves nothing.
        add_absent(need, FINDING_UNRESOLVED_HOST, "which does not resolve");
    }
}

void check_dependencies(const struct observations *seen, struct list *findings) {
    auto_json *all = dependencies_add_logged(seen->dependencies, seen->errors, seen->open_errors);
    json_each (dependency, all) {
        const char *host = json_get_text(dependency, "host"),
                   *variable = json_get_text(dependency, "variable");
        int port = (int)json_get_int(dependency, "port");
        auto_free char *target = port ? url_join_host(host, port) : xstrdup(host);
        auto_free char *named =
            xformat("%.100s names %s", variable ? variable : "An error in its log", target);
        check_dependency(&(struct need){ seen, findings, host, port, named,
                                         json_get_int(dependency, "logged_at") },
                         dependency);
    }
}
