#include "gateway/tools/control/rules.h"

#include <signal.h>

#include "base/clone_name.h"
#include "base/signals.h"
#include "base/units.h"
#include "docker/inspect.h"
#include "gateway/sandbox/report.h"
#include "gateway/tools/table.h"

int rules_signal(json_object *arguments) {
    return signal_parse(json_get_text_or(arguments, "signal", ""));
}

static int check_signal(json_object *arguments, struct error *err) {
    int signal = rules_signal(arguments);
    if (!signal)
        return error_set(err, ERR_INVALID,
                         "signal must be a name such as HUP, USR1 or TERM, or its number");
    if (signal == SIGKILL || signal == SIGSTOP)
        return error_set(
            err, ERR_INVALID,
            "the kernel does not let that signal reach an app's first process from inside; use the "
            "action \"stop\" or \"restart\"");
    return 0;
}

int rules_check_target(json_object *arguments, struct error *err) {
    auto_json *probe = json_new_object();
    json_set_shared(probe, "target", json_get(arguments, "check"));
    if (json_get(arguments, "check") && tool_check_connectivity.check(probe, err) < 0)
        return error_set(err, ERR_INVALID,
                         "check must be a URL or host:port, such as http://localhost:8080/health");
    return 0;
}

int rules_check_arguments(json_object *arguments, struct error *err) {
    const char *action = json_get_text(arguments, "action");
    if (text_is(action, "signal") != (json_get(arguments, "signal") != NULL))
        return error_set(err, ERR_INVALID,
                         "action \"signal\", and no other, takes a signal, such as HUP");
    if (text_ends(action, "connect") != (json_get(arguments, "network") != NULL))
        return error_set(err, ERR_INVALID,
                         "actions \"connect\" and \"disconnect\", and no others, take a network");
    if (text_is(action, "signal") && check_signal(arguments, err) < 0)
        return -1;
    return rules_check_target(arguments, err);
}

int rules_check_app(json_object *arguments, json_object *app, struct error *err) {
    const char *action = json_get_text(arguments, "action");
    const char *service = json_get_text(container_labels(app), "com.docker.swarm.service.name");
    if (service && !text_is(action, "signal"))
        return error_set(err, ERR_FORBIDDEN,
                         "this app is a Swarm task, which only Swarm may start, stop or connect. "
                         "The operator can run "
                         "`docker service update %s %.200s`",
                         text_is(action, "connect")      ? "--network-add NETWORK"
                         : text_is(action, "disconnect") ? "--network-rm NETWORK"
                         : text_is(action, "stop")       ? "--replicas 0"
                                                         : "--force",
                         service);
    if (json_get(arguments, "network") && clone_id_of(container_name(app)))
        return error_set(err, ERR_FORBIDDEN, "a clone keeps the networks that it was made with");
    if (text_is(action, "stop") && json_get_bool(json_get(app, "HostConfig"), "AutoRemove"))
        return error_set(
            err, ERR_FORBIDDEN,
            "this app was started with --rm, so a stop would delete it; a restart keeps it");
    if (json_get(arguments, "undo_on_failure") &&
        json_get_bool(json_get(app, "HostConfig"), "AutoRemove") && !service)
        return error_set(err, ERR_FORBIDDEN,
                         "this app was started with --rm, so if it failed it would be deleted, and "
                         "could not be rolled back. Test the change in the app, and leave out "
                         "undo_on_failure");
    if (container_state(app) == STATE_PAUSED && text_is_one_of(action, WORDS("start", "signal")))
        return error_set(
            err, ERR_APP_NOT_RUNNING,
            "the app is paused; restart it, or have the operator run `docker unpause`");
    return 0;
}
