"""undo_on_failure, as a procedure. tests/unit/readiness.c has the rules for `ready`."""
import contextlib
import json
import re
import threading

import pytest

from harness import until
from harness.changes import IN_APP, change_of
from harness.daemons import OPERATE_KEY
from harness.engine import started_at
from harness.site import stored_step

SERVER = """
trap 'grep -q port=1 /data/app.conf || echo "nginx: [emerg] unknown directive"' HUP; echo started
httpd -p 8080 -h /etc -c /data/httpd.conf
grep -q port=1 /data/app.conf || { sleep 1; echo failed to load; exit 3; }
while :; do sleep 1000 & wait; done
"""
BREAK, HARMLESS = "sed -i s/port=1/port=x/ /data/app.conf", "touch /data/fix"


@pytest.fixture
def server(engine, data):
    def start(*flags, command=SERVER, httpd="", **options):
        (data / "httpd.conf").write_text(httpd)
        app = engine.app(f"-v{data}:/data", *flags, name="web", command=command, **options)
        until(lambda: "started" in engine.docker("logs", app).stdout)
        return app

    return start


def restart(operator, edit, action="restart", **arguments):
    change = change_of(operator, edit)["id"]
    return change, operator.call("control_app", action=action, undo_on_failure=change, **arguments)


def audit_of(gateway):
    return [json.loads(line) for line in (gateway.state / "audit.log").read_text().splitlines()]


def test_server_that_listens_before_it_loads_is_rolled_back_with_no_caller(gateway, operator, server):
    server("--restart=always", labels={"check": " localhost:8080 "})
    change = change_of(operator, BREAK)["id"]
    with contextlib.closing(operator.begin("control_app", action="restart", undo_on_failure=change)):
        job, _ = until(lambda: stored_step(gateway))
    result = operator.call("job", action="output", job_id=job, wait_seconds=60)
    assert (result["undone"], result["ready"], result["ready_by"]) == ([change], True, "check")
    assert result["first"]["ready"] is False and "failed to load" in result["first"]["logs"]
    ended = [line for line in audit_of(gateway) if line["outcome"] == "ok" and "job" not in line["tool"]][1:]
    assert [line.get("action", line.get("change_id")) for line in ended] == [
        "stop",
        change,
        "start",
        "restart",
    ]
    assert {line["part_of"] for line in ended[:3]} == {ended[3]["call"]} and ended[3][
        "undo_on_failure"
    ] == change


def test_reload_that_logs_an_error_is_undone_with_no_stop(engine, operator, server, data):
    app = server()
    started = started_at(engine.inspect(app))
    change, result = restart(operator, BREAK, "signal", signal="HUP", check="localhost:8080")
    assert (result["undone"], result["ready"], result["first"]["ready"]) == ([change], True, False)
    assert started_at(engine.inspect(app)) == started and "port=1" in (data / "app.conf").read_text()


def test_start_that_fails_is_rolled_back(operator, server, data):
    (data / "run").write_text(f"#!/bin/sh{SERVER}")
    (data / "run").chmod(0o755)
    server(command=("/data/run",))
    change, result = restart(operator, "chmod 644 /data/run", check="localhost:8080")
    assert (result["undone"], result["ready"]) == ([change], True)
    assert "permission denied" in result["first"]["error"]


@pytest.mark.parametrize(
    "flags, httpd, arguments, words",
    [
        (["--health-cmd=true"], "", {"wait_seconds": 3}, "starting"),
        ([], "/:user:secret\n", {"check": "http://localhost:8080/passwd", "wait_seconds": 3}, "4xx"),
    ],
)
def test_fix_stays_when_it_cannot_be_told(operator, server, data, flags, httpd, arguments, words):
    server(*flags, httpd=httpd)
    _, result = restart(operator, HARMLESS, **arguments)
    assert (result["ready"], result["undone"]) == (None, []) and words in result["note"]
    assert (data / "fix").exists()


def test_one_shot_job_that_succeeds_is_ready(engine, operator, server):
    app = server(command="echo started; test -e /data/fix")
    until(lambda: engine.state(app) == "exited")
    change = change_of(operator, HARMLESS, rescue=True)["id"]
    result = operator.call("control_app", action="start", undo_on_failure=change)
    assert (result["ready"], result["ready_by"], result["exit_code"], result["undone"]) == (
        True,
        "exit",
        0,
        [],
    )


def test_what_could_not_be_undone_is_refused_at_the_outset(engine, operator, server, data):
    app = server()
    started = started_at(engine.inspect(app))
    in_layer = change_of(operator, "touch /etc/own", **IN_APP)["id"]
    overwritten = change_of(operator, HARMLESS)["id"]
    (data / "fix").write_text("by hand")
    for change, words in (in_layer, "only while the app runs"), (overwritten, "written since"):
        refusal = operator.refusal("control_app", action="restart", undo_on_failure=change)
        assert (
            refusal.code == "conflict" and "nothing was done" in refusal.message and words in refusal.message
        )
    assert started_at(engine.inspect(app)) == started


def test_others_stop_undoes_nothing_and_our_own_waits_its_turn(engine, gateway, operator, server):
    app = server()
    change = change_of(operator, HARMLESS)["id"]
    first = operator.begin("control_app", action="restart", undo_on_failure=change, check="localhost:1")
    job, _ = until(lambda: (step := stored_step(gateway)) and step[1] == "wait" and step)
    second = operator.begin("control_app", action="start", check="localhost:8080")
    followed = operator.call("job", action="output", job_id=job)
    assert followed["running"] and followed["steps"] == ["restart", "waiting until the app is ready"]
    engine.docker("stop", app)
    result = operator.finish(first)
    assert (result["ready"], result["undone"]) == (None, []) and "someone else" in result["note"]
    assert operator.finish(second)["ready"]
    assert operator.call("job", action="output", job_id=job)["note"] == result["note"]


def test_others_stop_counts_though_its_event_is_stamped_after_the_exit(engine, proxy, daemons, server):
    """The Engine sends a signal first and notes it then, so an app may have gone in between."""

    def exit_early(exchange):
        if not exchange.path.endswith("/json"):
            return exchange.forward()
        head, body = exchange.ask_whole()
        exchange.answer(head, re.sub(rb'(?<="FinishedAt":")2\d{3}', b"2001", body))

    app, gateway = server(), daemons.gateway(host=proxy(exit_early).host)
    operator = gateway.using(OPERATE_KEY)
    change = change_of(operator, HARMLESS)["id"]
    call = operator.begin("control_app", action="restart", undo_on_failure=change, check="localhost:1")
    until(lambda: (step := stored_step(gateway)) and step[1] == "wait")
    engine.docker("stop", app)
    result = operator.finish(call)
    assert (result["ready"], result["undone"]) == (None, []) and "someone else" in result["note"]


@pytest.mark.slow
def test_rollback_survives_a_kill_at_each_step(engine, proxy, daemons, server, data):
    app, reached, seen = server(), threading.Event(), set()

    def trip_once_a_step(exchange):
        """Each step asks the Engine something, and a gateway dies at its first question."""
        step = is_armed and stored_step(gateway)
        key = step and (step[1], "undo" in seen)
        if not step or step[1] == "ended" or key in seen:
            return exchange.forward()
        seen.update({key, step[1]})
        gateway.kill()
        reached.set()

    is_armed, host = False, proxy(trip_once_a_step).host
    gateway = daemons.gateway(host=host)
    change = change_of(gateway, BREAK)["id"]
    arguments = {"action": "restart", "check": "localhost:8080", "undo_on_failure": change}
    is_armed = True
    with contextlib.closing(gateway.using(OPERATE_KEY).begin("control_app", **arguments)):
        until(lambda: stored_step(gateway))
    while (
        until(lambda: reached.is_set() and "dead" or (stored_step(gateway) or "  ")[1] == "ended") == "dead"
    ):
        is_armed = False
        reached.clear()
        gateway = daemons.gateway(host=host, ready=False)
        is_armed = True
    assert seen >= {"act", "wait", "halt", "undo"}
    result = gateway.using(OPERATE_KEY).call("job", action="output", job_id=stored_step(gateway)[0])
    assert (result["undone"], result["ready"]) == ([change], True), result
    assert engine.state(app) == "running" and "port=1" in (data / "app.conf").read_text()
