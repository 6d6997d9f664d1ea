#include "gateway/tools/control/readiness.h"
#include "tests/unit/unit.h"

#define RUNNING "'State':{'Status':'running'}"
#define EXITED(code) "'State':{'Status':'exited','ExitCode':" #code "}"
#define PORTS ",'HostConfig':{'PortBindings':{'80/tcp':[{}],'443/tcp':[{}],'53/udp':[{}]}}"
#define HEALTH(status, second, code)                                                               \
    "'Config':{'Healthcheck':{'Test':['CMD','x']}},'State':{'Status':'running','Health':{'Status'" \
    ":'" status "','Log':[{'Start':'1970-01-01T00:00:0" #second "Z','ExitCode':" #code "}]}}"
#define HTTP(status) "{'reachable':true,'http_status':" #status "}"

enum { CHECK = 1, ROLLBACK = 2, OVER = 4, CRASHED = 8 };

// The action was at second 5.
static const struct { // NOLINT(*Padding): in the order that reads best
    const char *app, *action;
    int flags;
    double seconds;
    enum readiness readiness;
    const char *probe, *earlier;
} sightings[] = {
    { RUNNING, "restart", 0, 9, READINESS_PENDING },
    { RUNNING, "restart", OVER, 9, READINESS_UNKNOWN },
    { RUNNING, "restart", OVER | CRASHED, 1, READINESS_UNREADY },
    { RUNNING, "restart", 0, 10, READINESS_READY },
    { RUNNING PORTS, "restart", 0, 10, READINESS_READY, "{'closed':[]}" },
    { RUNNING PORTS, "restart", 0, 10, READINESS_PENDING, "{'closed':[80,443]}" },
    { RUNNING PORTS, "restart", OVER, 30, READINESS_UNREADY, "{'closed':[80,443]}" },
    { RUNNING PORTS, "restart", OVER, 30, READINESS_UNREADY, "{'closed':[443]}", "{'closed':[]}" },
    { RUNNING PORTS, "restart", OVER, 30, READINESS_UNKNOWN, "{'closed':[443]}",
      "{'closed':[443]}" },
    { EXITED(0), "start", ROLLBACK, 0, READINESS_READY },
    { EXITED(1), "start", 0, 0, READINESS_UNREADY },
    { EXITED(0) PORTS, "start", 0, 0, READINESS_UNREADY },
    { EXITED(0), "signal", 0, 0, READINESS_UNREADY },
    { HEALTH("starting", 6, 1), "restart", OVER, 30, READINESS_UNKNOWN },
    { HEALTH("unhealthy", 6, 1), "restart", 0, 3, READINESS_PENDING },
    { HEALTH("unhealthy", 6, 1), "restart", OVER, 30, READINESS_UNREADY },
    { HEALTH("healthy", 6, 0), "restart", 0, 0, READINESS_READY },
    { HEALTH("healthy", 4, 0), "signal", 0, 20, READINESS_PENDING },
    { HEALTH("healthy", 4, 0), "signal", OVER, 20, READINESS_UNKNOWN },
    { HEALTH("healthy", 6, 1), "signal", OVER, 20, READINESS_UNREADY },
    { HEALTH("healthy", 6, 0), "signal", 0, 2, READINESS_READY },
    { RUNNING, "restart", CHECK, 0, READINESS_READY, HTTP(200) },
    { RUNNING, "restart", CHECK | ROLLBACK | OVER, 4, READINESS_PENDING, HTTP(200) },
    { RUNNING, "restart", CHECK | ROLLBACK, 5, READINESS_READY, HTTP(200) },
    { RUNNING, "restart", CHECK, 5, READINESS_UNKNOWN, HTTP(404), HTTP(404) },
    { RUNNING, "start", CHECK, 5, READINESS_UNKNOWN, HTTP(401) },
    { RUNNING, "restart", CHECK | OVER, 5, READINESS_UNREADY, HTTP(403), HTTP(200) },
    { RUNNING, "restart", CHECK | OVER, 5, READINESS_UNREADY, HTTP(502), HTTP(502) },
};

EACH_ROW(sightings) {
    auto_free char *text = xformat("{%s}", row->app);
    auto_json *app = unit_json(text), *probe = row->probe ? unit_json(row->probe) : NULL,
              *earlier = row->earlier ? unit_json(row->earlier) : NULL;
    struct sighting sighting = { row->action,
                                 row->flags & CHECK,
                                 row->flags & ROLLBACK,
                                 row->flags & OVER,
                                 INT64_C(5000000000),
                                 app,
                                 (row->flags & CRASHED) != 0,
                                 row->seconds,
                                 probe,
                                 earlier,
                                 .same_for = row->seconds };
    assert_int_equal(readiness_needs_probe(&sighting), probe != NULL);
    assert_int_equal(readiness_judge(&sighting).readiness, row->readiness);
}

TEST(usual_wait_outlasts_the_health_check) {
    auto_json *plain = unit_json("{}"),
              *usual = unit_json("{'Config':{'Healthcheck':{'Test':['CMD','x']}}}");
    assert_int_equal(readiness_usual_wait(plain), 30);
    assert_int_equal(readiness_usual_wait(usual), 95);
}
