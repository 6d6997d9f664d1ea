#include "gateway/tools/control/readiness.h"

#include <sys/param.h>

#include "base/text.h"
#include "base/timestamp.h"
#include "docker/inspect.h"
#include "gateway/tools/control/probe.h"

// Many servers listen before they load, and a reload takes a moment to be refused.
static const double STEADY_SECONDS = 10, HOLD_SECONDS = 5, RELOAD_SECONDS = 1;
static const double USUAL_WAIT = 30, LONGEST_WAIT = 600;
// A first start may fail only because a dependency was a moment late.
enum { CRASHES_ALLOWED = 2 };

static const struct judgement pending = { READINESS_PENDING }, unready = { READINESS_UNREADY };

static bool has_health_check(json_object *app) {
    json_object *test = json_get(json_get(json_get(app, "Config"), "Healthcheck"), "Test");
    return json_length(test) && !text_is(json_as_text(json_at(test, 0)), "NONE");
}

static size_t count_ports(json_object *app) {
    auto_json *ports = container_published_ports(app);
    return json_length(ports);
}

static struct judgement at_the_end(const struct sighting *sighting, struct judgement last) {
    return sighting->is_over ? last : pending;
}

static struct judgement untold(const struct sighting *sighting, const char *why) {
    return at_the_end(sighting,
                      sighting->crashes ? unready : (struct judgement){ READINESS_UNKNOWN, why });
}

// What has passed in time is given its hold, even past the end of the wait.
static struct judgement passed(const struct sighting *sighting, const char *by, double lasted) {
    double hold = sighting->has_rollback                ? HOLD_SECONDS
                  : text_is(sighting->action, "signal") ? RELOAD_SECONDS
                                                        : 0;
    return lasted >= hold ? (struct judgement){ READINESS_READY, by } : pending;
}

static struct judgement judge_check(const struct sighting *sighting) {
    int64_t status = json_get_int(sighting->probe, "http_status"),
            earlier = json_get_int(sighting->earlier, "http_status");
    if (json_get_bool(sighting->probe, "reachable") && status < 400)
        return passed(sighting, "check", sighting->same_for);
    // With no answer from before, only a refusal to let us in says nothing about the app.
    if (status / 100 != 4 || (earlier ? status != earlier : status != 401 && status != 403))
        return at_the_end(sighting, unready);
    return sighting->same_for >= HOLD_SECONDS || sighting->is_over
               ? (struct judgement){ READINESS_UNKNOWN, "the check gets a 4xx status with or "
                                                        "without the action; choose a URL "
                                                        "that needs no login, or a host:port" }
               : pending;
}

// A start resets the status. After a signal, only a probe that began since says anything.
static struct judgement judge_health(const struct sighting *sighting) {
    json_object *health = container_health(sighting->app), *log = json_get(health, "Log"),
                *last = json_at(log, json_length(log) - 1);
    const char *status = json_get_text(health, "Status");
    int64_t began = 0;
    timestamp_parse(json_get_text_or(last, "Start", ""), &began);
    bool is_reload = text_is(sighting->action, "signal");
    if (is_reload && began <= sighting->acted_at)
        return untold(sighting, "the health check has not run since");
    if (is_reload ? !json_get_int(last, "ExitCode") : text_is(status, "healthy"))
        return passed(sighting, "health", sighting->up_for);
    return text_is(status, "starting") ? untold(sighting, "its health is still \"starting\"")
                                       : at_the_end(sighting, unready);
}

// An app may publish a port that it never uses.
static struct judgement judge_ports(const struct sighting *sighting) {
    json_object *closed = json_get(sighting->probe, "closed");
    if (!json_length(closed))
        return (struct judgement){ READINESS_READY, "uptime" };
    bool is_no_news = sighting->earlier
                          ? json_object_equal(closed, json_get(sighting->earlier, "closed")) &&
                                json_length(closed) < count_ports(sighting->app)
                          : json_length(closed) < count_ports(sighting->app);
    return is_no_news ? untold(sighting, "it listens on only some of the ports that it publishes")
                      : at_the_end(sighting, unready);
}

static struct judgement judge_stopped(const struct sighting *sighting) {
    bool is_one_shot = text_ends(sighting->action, "start") && !sighting->has_check &&
                       !has_health_check(sighting->app) && !count_ports(sighting->app);
    return is_one_shot && container_state(sighting->app) == STATE_EXITED &&
                   !container_exit_code(sighting->app)
               ? (struct judgement){ READINESS_READY, "exit" }
               : unready;
}

// A new health check that never passes would leave the app unhealthy, however well it answers.
static struct judgement with_new_health(const struct sighting *sighting, struct judgement checked) {
    if (checked.readiness != READINESS_READY || !sighting->doubts_health ||
        !has_health_check(sighting->app))
        return checked;
    struct judgement health = judge_health(sighting);
    return health.readiness == READINESS_READY ? checked : health;
}

bool readiness_needs_probe(const struct sighting *sighting) {
    return container_state(sighting->app) == STATE_RUNNING &&
           (sighting->has_check ||
            ((!has_health_check(sighting->app) || sighting->doubts_health) &&
             count_ports(sighting->app) && sighting->up_for >= STEADY_SECONDS));
}

struct judgement readiness_judge(const struct sighting *sighting) {
    enum state state = container_state(sighting->app);
    if (state == STATE_PAUSED)
        return (struct judgement){ READINESS_UNKNOWN, "someone has paused the app" };
    if (state != STATE_RUNNING && state != STATE_RESTARTING)
        return judge_stopped(sighting);
    if (sighting->crashes > CRASHES_ALLOWED)
        return unready;
    if (state == STATE_RESTARTING)
        return at_the_end(sighting, unready);
    if (sighting->cannot_probe)
        return sighting->is_over || sighting->up_for >= STEADY_SECONDS
                   ? (sighting->crashes && sighting->up_for < HOLD_SECONDS
                          ? unready
                          : (struct judgement){ READINESS_UNKNOWN, "the check could not be made" })
                   : pending;
    if (sighting->has_check)
        return with_new_health(sighting, judge_check(sighting));
    if (has_health_check(sighting->app) &&
        !(sighting->doubts_health && judge_health(sighting).readiness == READINESS_READY))
        return judge_health(sighting);
    return sighting->up_for >= STEADY_SECONDS
               ? judge_ports(sighting)
               : untold(sighting,
                        "with no check, it must stay up for 10 s, and the wait was shorter");
}

// The Engine's own default stands for a time of 0.
static double seconds_of(json_object *check, const char *name, double usual) {
    int64_t time = json_get_int(check, name);
    return time > 0 ? (double)time / (double)NANOSECONDS : usual;
}

double readiness_usual_wait(json_object *app) {
    json_object *check = json_get(json_get(app, "Config"), "Healthcheck");
    int64_t retries = json_get_int(check, "Retries");
    double until_unhealthy =
        seconds_of(check, "StartPeriod", 0) +
        (double)(retries > 0 ? retries : 3) * seconds_of(check, "Interval", 30) +
        MIN(seconds_of(check, "Timeout", 30), 5);
    return has_health_check(app) ? MIN(MAX(until_unhealthy, USUAL_WAIT), LONGEST_WAIT) : USUAL_WAIT;
}
