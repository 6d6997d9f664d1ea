// Published ports, certificates, and addresses that the app should have forgotten.
#include <arpa/inet.h>
#include <string.h>

#include "gateway/tools/app/describe.h"
#include "gateway/tools/app/net_hints.h"
#include "gateway/tools/diagnose/checks/checks.h"

// A port is often published for a feature that is not set up, such as 443 beside 80.
void check_ports(const struct observations *seen, struct list *findings) {
    auto_json *described = json_new_object();
    describe_ports(described, seen->app);
    json_object *ports = seen->listeners ? json_get(described, "ports") : NULL;
    bool serves_one = false;
    json_each (port, ports)
        serves_one |= json_length(json_get(port, "published")) &&
                      net_hints_is_listening(seen->listeners, json_get_int(port, "port"));
    json_each (port, ports) {
        auto_free char *hint = net_hints_for_published_port(seen->listeners, port);
        bool is_open = net_hints_is_listening(seen->listeners, json_get_int(port, "port"));
        if (hint)
            findings_add(findings, seen, is_open ? FINDING_LOOPBACK_ONLY : FINDING_NOT_LISTENING,
                         "Published on %s. %s",
                         json_as_text(json_at(json_get(port, "published"), 0)), hint)
                ->is_remark = !is_open && serves_one;
    }
}

// A request to localhost says nothing of the certificate's names.
static void check_certificate(const struct observations *seen, struct list *findings,
                              json_object *request, bool is_own) {
    json_object *certificate = json_get(request, "certificate");
    const char *problem = json_get_text(certificate, "problem"),
               *logged = errors_find(seen->open_errors, CLUE_CERTIFICATE);
    if (!certificate || (is_own ? !problem || strstr(problem, "for the name")
                                : !problem && !errors_find(seen->errors, CLUE_CERTIFICATE)))
        return;
    struct finding *finding = findings_add(
        findings, seen, FINDING_BAD_CERTIFICATE,
        "At %.200s, %.200s. It is for %.200s, by %.200s, from %s until %s.",
        json_get_text(request, "target"),
        problem ? problem : "the app may not trust the certificate",
        json_get_text_or(certificate, "subject", ""), json_get_text_or(certificate, "issuer", ""),
        json_get_text_or(certificate, "not_before", ""),
        json_get_text_or(certificate, "not_after", ""));
    if (logged)
        buf_format(&finding->evidence, " It logged: %.*s", QUOTED, logged);
}

void check_certificates(const struct observations *seen, struct list *findings) {
    json_each (request, seen->requests)
        check_certificate(seen, findings, request, true);
    json_each (request, seen->handshakes)
        check_certificate(seen, findings, request, false);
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
        if (!state_is_up(container_state(other)) && container_project(other) &&
            text_is(container_project(seen->app), container_project(other)))
            return true;
    }
    return json_get(seen->in_use, address);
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

void check_stale_addresses(const struct observations *seen, struct list *findings) {
    json_each (group, seen->open_errors) {
        const char *line = json_get_text(group, "text");
        auto_free char *address =
            strcasestr(line, "connect") ? find_stale_address(seen, line) : NULL;
        if (address) {
            findings_add(findings, seen, FINDING_STALE_ADDRESS,
                         "%s ago it logged a failed connection to %s. That is on its network, and "
                         "no container has that address now.",
                         observations_age(seen, json_get_int(group, "time")).text, address);
            return;
        }
    }
}
