"""sandbox_diagnose tells present trouble from past, asks the app, and joins causes to symptoms."""
import pytest

from harness import until
from harness.daemons import READ_KEY
from harness.engine import SERVER

SLEEP = "exec sleep 1000"
HEALTHY = "--health-cmd=true", "--health-interval=100ms"


def serving(status, then=":", body=""):
    """A script that answers each request on port 8080 with a status, after a command."""
    answer = rf"read -r line; {then}; printf 'HTTP/1.0 {status} X\r\n\r\n{body}'"
    return f"cat >/tmp/answer <<'END'\n{answer}\nEND\nexec nc -ll -p 8080 -e sh /tmp/answer"


def service(script, **more):
    return {"command": ["sh", "-c", script.replace("$", "$$")], **more}


def diagnose(client, **arguments):
    return client.call("diagnose", **arguments)


def told(diagnosis):
    """Each finding's app and kind, and the kind of its cause."""
    return [
        (found["app"].removeprefix("shop-"), found["kind"], found.get("caused_by", {}).get("kind"))
        for found in diagnosis["findings"]
    ]


def logs(engine, name):
    done = engine.docker("logs", name)
    return done.stdout + done.stderr


def await_port(engine, name, port=8080):
    until(lambda: f":{port} " in engine.shell(name, "netstat -ltn").stdout)


def test_failed_request_comes_with_the_lines_that_it_caused(engine, gateway, project):
    to_file = "exec 3>>/tmp/app.log; echo old error >&3\n" + serving(500, "echo KeyError: theme >&3", "oops")
    front = serving(502, "wget -qO- api:8080 2>/dev/null; echo upstream failed >/proc/1/fd/1")
    project.up(front=service(front, ports=["8080"]), api=service(to_file))
    for name in "shop-front-1", "shop-api-1":
        await_port(engine, name)
    assert diagnose(gateway, passive=True)["findings"] == [] and logs(engine, "shop-front-1") == ""

    diagnosis = diagnose(gateway.using(READ_KEY), project="shop")
    assert told(diagnosis) == [
        ("api-1", "log_errors", None),
        ("front-1", "log_errors", "log_errors"),
        ("front-1", "request_failed", "log_errors"),
    ]
    assert diagnosis["findings"][-1]["evidence"].splitlines() == [
        "GET http://localhost:8080/ gave status 502. The logs got these lines meanwhile:",
        *sorted(
            ["shop-api-1 | /tmp/app.log: KeyError: theme", "shop-front-1 | upstream failed"],
            key=diagnosis["findings"][-1]["evidence"].index,
        ),
    ]
    [verdict] = diagnosis["projects"]
    assert (diagnosis["verdict"], verdict["project"]) == ("broken", "shop") and "KeyError" in verdict["cause"]
    assert logs(engine, "shop-front-1") == "upstream failed\n"


def test_label_chooses_the_request_or_forbids_it(engine, gateway):
    log = "echo $line >/proc/1/fd/1"
    engine.app(
        "-p8080", name="checked", labels={"check": "http://localhost:8080/up"}, command=serving(404, log)
    )
    engine.app("-p8080", name="shy", labels={"check": "None"}, command=serving(500, log))
    engine.app("-p8080", name="plain", command=serving(404, log))
    engine.app("-p6379", name="cache", command=serving(500, log).replace("8080", "6379"))
    for name, port in ("checked", 8080), ("shy", 8080), ("plain", 8080), ("cache", 6379):
        await_port(engine, name, port)
    diagnosis = diagnose(gateway)
    assert told(diagnosis) == [("checked", "request_failed", None)]
    assert [(one["app"], one["verdict"]) for one in diagnosis["projects"]][:2] == [
        ("checked", "broken"),
        ("cache", "ok"),
    ]
    assert told(diagnose(gateway, passive=True)) == [("checked", "request_failed", None)]
    asked = [logs(engine, name).split()[1::3] for name in ("checked", "shy", "plain", "cache")]
    assert asked == [["/up", "/up"], [], ["/"], []]


def test_error_counts_while_it_goes_on(engine, gateway):
    noise = "while :; do echo 'FATAL: role \"root\" does not exist'; sleep 0.2; done"
    engine.app(*HEALTHY, name="db", command=noise)
    engine.app(name="late", command=f"for n in 1 2 3; do echo connection refused; done; echo ready; {SLEEP}")
    worker = "for n in $(seq 90); do echo job $n failed; done"
    worker += "; until [ -e /fixed ]; do echo job 7 failed; sleep 0.2; done"
    engine.app(name="worker", command=f"{worker}; {SLEEP}")
    until(lambda: logs(engine, "db").count("FATAL") > 3 and logs(engine, "worker").count("job") > 90)
    print(diagnose(gateway))
    [found] = diagnose(gateway)["findings"]
    assert found["app"] == "worker" and int(found["evidence"].partition("x,")[0]) > 90

    engine.shell("worker", "touch /fixed")
    until(lambda: "sleep 1000" in engine.docker("top", "worker").stdout.splitlines()[-1][-12:])
    assert (diagnose(gateway)["verdict"], diagnose(gateway)["findings"]) == ("ok", [])
    past = diagnose(gateway, since="1h")
    assert past["verdict"] == "ok" and all(found["ended"] for found in past["findings"])
    assert [found["app"] for found in past["findings"]] == ["db", "late", "worker"]

    engine.app(name="flood", command="seq 600 | sed 's/^/error in row-/'; exit 1")
    engine.docker("wait", "flood")
    assert "at least 500x" in diagnose(gateway, app="flood")["findings"][1]["evidence"]


def test_restarts_until_a_database_is_up_are_over_once_it_answers(engine, gateway):
    script = "echo >>/runs; [ $(wc -l </runs) -gt 2 ] || { echo connection refused; exit 1; }\n" + serving(
        200
    )
    engine.app("--restart=always", "-p8080", name="web", command=script)
    until(lambda: engine.inspect("web")["RestartCount"] == 2 and engine.state("web") == "running")
    await_port(engine, "web")
    assert diagnose(gateway)["findings"] == []
    assert ("web", "restarted", None) in told(diagnose(gateway, since="10m"))


def test_wrong_port_and_wrong_name_are_joined_to_the_neighbour(engine, gateway, project):
    refused = "echo connect to api:8001 failed: Connection refused >/proc/1/fd/1"
    worker = 'echo could not translate host name \\"$DB_HOST\\" to address; exit 1'
    project.up(
        proxy=service(serving(502, refused), ports=["8080"]),
        api={"command": SERVER},
        worker=service(worker, environment={"DB_HOST": "postgres", "DB_PORT": "5432"}),
        store=service("exec nc -ll -p 5432 -e true"),
    )
    for name, port in ("proxy", 8080), ("api", 8080), ("store", 5432):
        await_port(engine, f"shop-{name}-1", port)
    port, *rest = diagnose(gateway, app="proxy")["findings"]
    assert port["kind"] == "cannot_connect" and {one["caused_by"]["kind"] for one in rest} == {
        "cannot_connect"
    }
    assert "api:8001, which is shop-api-1" in port["evidence"] and "port 8080" in port["evidence"]
    diagnosis = diagnose(gateway, app="worker")
    assert told(diagnosis)[:2] == [
        ("worker-1", "unresolved_host", None),
        ("worker-1", "exited", "unresolved_host"),
    ]
    assert diagnosis["findings"][0]["evidence"].endswith(
        "shop-store-1 listens on that port, under the name store."
    )


def test_service_that_waits_for_a_health_check_that_cannot_run(gateway, project):
    check = {"test": ["CMD", "curl", "localhost"], "interval": "100ms", "retries": 1}
    project.up(
        check=False, db={"healthcheck": check}, web={"depends_on": {"db": {"condition": "service_healthy"}}}
    )
    diagnosis = diagnose(gateway, app="web")
    assert told(diagnosis) == [("db-1", "unhealthy", None), ("web-1", "stopped", "unhealthy")]
    assert "executable file not found" in diagnosis["findings"][0]["evidence"]
    assert "fix" not in diagnosis["findings"][1]


@pytest.mark.parametrize(
    "flags, script, kind, evidence",
    [
        (
            ["--tmpfs=/spool:size=1m"],
            "exec 3>/spool/big; head -c 1048576 /dev/zero >&3; rm /spool/big;"
            " while :; do head -c 9999 /dev/zero >/spool/next; echo; sleep 0.2; done",
            "disk_full",
            "/spool is full: it has 0 B free, of 1 MiB. /spool/big was deleted, but process 1 has it open",
        ),
        (
            ["--user=33", "-vdata:/data"],
            "mkdir /data/cache/a || cat /data/cache",
            "access_denied",
            "/data/cache belongs to 0:0 with mode 700, and the app runs as user 33.",
        ),
        (["-vdata:/data:ro"], "touch /data/pid", "not_writable", "/data is mounted read-only"),
    ],
)
def test_error_is_joined_to_the_file_or_mount_behind_it(engine, gateway, flags, script, kind, evidence):
    engine.container("--rm", "-vdata:/data", verb=["run"], command="mkdir -m700 /data/cache")
    engine.app(*flags, name="web", command=script)
    until(lambda: logs(engine, "web").count(":") > 3 or engine.state("web") == "exited")
    cause, *rest = diagnose(gateway.using(READ_KEY))["findings"]
    assert cause["kind"] == kind and evidence in cause["evidence"], cause
    assert rest and all(found["caused_by"] == {"app": "web", "kind": kind} for found in rest)


def test_trouble_is_joined_to_the_revision_or_change_before_it(engine, operator, project):
    script = 'grep -q good /data/conf && [ "$MODE" = a ] || { echo cannot start; exit 1; }; ' + SLEEP
    top = {"volumes": {"data": {}}}
    engine.container("--rm", "-vshop_data:/data", verb=["run"], command="echo good >/data/conf")
    for mode in "a", "b":
        project.up(top, web=service(script, environment={"MODE": mode}, volumes=["data:/data"]))
        operator.call("history")
    engine.docker("wait", "shop-web-1")
    found = diagnose(operator)["findings"][0]
    assert found["follows"] == {"app": "shop-web-1", "revision": 2}
    assert found["evidence"].endswith("which changed env.MODE from a to b.")

    project.up(top, web=service(script, environment={"MODE": "a"}, volumes=["data:/data"]))
    change = operator.call("write_file", path="/data/conf", content="bad")["change"]["id"]
    operator.call("control_app", action="restart", wait_seconds=5)
    found = diagnose(operator)["findings"][0]
    assert (
        found["follows"]["change_id"] == change
        and "fix" not in diagnose(operator.using(READ_KEY))["findings"][0]
    )
    operator.call(found["fix"]["tool"].removeprefix("sandbox_"), **found["fix"]["arguments"])
    operator.call("control_app", action="start", wait_seconds=0)
    assert diagnose(operator)["findings"] == []


def test_no_undo_is_advised_for_an_error_that_a_command_may_have_mended(engine, operator):
    log = """echo '1.2.3.4 - - [x] "GET /orders HTTP/1.1" 500 1' >/proc/1/fd/1"""

    def fail(times):
        engine.shell("web", log)
        until(lambda: logs(engine, "web").count("/orders") == times)
        return diagnose(operator)["findings"][0]

    engine.app("-vdata:/data", name="web")
    operator.call("write_file", path="/data/login", content="new")
    assert fail(1)["fix"]["tool"] == "sandbox_undo"
    operator.output("true")
    [found] = diagnose(operator)["findings"]
    assert "fix" not in found and "may have mended" in found["next"]
    assert fail(2)["fix"]["tool"] == "sandbox_undo"


def test_advice_fits_the_state_and_the_key(engine, operator):
    engine.app(name="bare", command="exit 1")
    engine.app("-vdata:/data", name="kept", command="exit 1")
    engine.app("-m=8m", "--memory-swap=8m", name="greedy", command="tail /dev/zero; sleep 0.3; exit 137")
    engine.docker("stop", engine.app(name="stopped"))
    engine.docker("wait", "bare", "kept", "greedy")
    found = {one["app"]: one for one in reversed(diagnose(operator)["findings"])}
    assert "rescue" in found["kept"]["next"] and "rescue" not in found["bare"]["next"]
    assert found["greedy"]["kind"] == "oom_killed" and "list_processes" not in found["greedy"]["next"]
    for_reader = diagnose(operator.using(READ_KEY))["findings"]
    assert not any(
        "fix" in one or "control_app" in one["next"] or "rescue" in one["next"] for one in for_reader
    )
    fix = found["stopped"]["fix"]
    assert fix == {"tool": "sandbox_control_app", "arguments": {"app": "stopped", "action": "start"}}


def test_service_that_was_removed_is_missed_until_the_project_is_deployed_without_it(
    engine, gateway, project
):
    project.up(web={}, cache={}, job={"command": "true"})
    engine.docker("wait", "shop-job-1")
    assert diagnose(gateway)["findings"] == []
    engine.docker("rm", "-f", "shop-cache-1", "shop-job-1")
    diagnosis = diagnose(gateway, project="shop")
    assert told(diagnosis) == [("cache-1", "missing", None)] and diagnosis["verdict"] == "broken"
    assert "\nVerdict: shop is broken\n" in gateway.cli("diagnose").stdout
    project.up(web={"environment": {"CACHE_URL": "redis://cache"}})
    assert told(diagnose(gateway)) == [("cache-1", "missing", None), ("web-1", "unresolved_host", "missing")]
    project.up(web={})
    assert diagnose(gateway)["findings"] == []


def test_service_that_is_done_or_was_dropped_is_not_missed(engine, daemons, project):
    first = daemons.gateway()
    project.up(web={}, extra={"deploy": {"replicas": 2}}, job={"command": "true"})
    engine.docker("wait", "shop-job-1")
    assert diagnose(first)["findings"] == []
    first.stop()
    gateway = daemons.gateway()
    gateway.call("history")
    engine.docker("rm", "shop-job-1")
    engine.compose(project.file, "rm", "-sf", "extra")
    diagnosis = diagnose(gateway)
    assert diagnosis["verdict"] == "ok" and diagnosis["apps"][0].count("service extra") == 1


def test_stop_after_a_childs_oom_kill_is_a_stop(engine, gateway):
    engine.app("-m=8m", "--memory-swap=8m", name="web", command=["sleep", "1000"])
    assert diagnose(gateway)["findings"] == []
    engine.shell("web", "tail /dev/zero", check=False)
    until(lambda: told(diagnose(gateway)) == [("web", "oom_killed", None)])
    engine.docker("stop", "web")
    assert told(diagnose(gateway)) == [("web", "stopped", None)]


@pytest.mark.parametrize("label", ["sandbox.check=none", "sandbox.check: none"])
def test_errors_do_not_lead_a_diagnosis_where_it_may_not_go(engine, daemons, keys, project, label):
    key = keys.create("web", "read", "--apps=shop-web-*")
    gateway = daemons.gateway("--keys-file", keys.path)
    listener = service("while :; do nc -l -p 8443; echo dialled; done")
    listener["labels"] = ["sandbox.enabled=true", label]
    web = "while :; do cat /said; sleep 0.2; done 2>/dev/null"
    project.up(web=service(web), vault=listener)
    address = engine.inspect("shop-vault-1")["NetworkSettings"]["Networks"]["shop_default"]["IPAddress"]
    said = f"ERROR certificate expired, connecting to vault:8443\nconnect to {address}:1 refused"
    engine.shell("shop-web-1", f"echo '{said}' >/said")
    until(lambda: logs(engine, "shop-web-1").count("refused") > 3)
    assert told(diagnose(gateway.using(key))) == [("web-1", "log_errors", None)]
    assert (
        told(diagnose(gateway))[0] == ("web-1", "cannot_connect", None) and logs(engine, "shop-vault-1") == ""
    )
