"""sandbox_control_app, and its commands."""
import json
import threading

import pytest

from harness import on_both_engines, sidebox, until
from harness.daemons import OPERATE_KEY
from harness.engine import sandbox_name, started_at
from harness.proxy import Exchange

SERVER = """
trap 'echo reloaded' HUP; trap 'exit 9' USR1; echo started
[ ! -e /data/broken ] || { echo bad file; exit 3; }
httpd -p 8080 -h /etc; while :; do sleep 1000 & wait; done
"""


@pytest.fixture
def server(engine):
    def start(*flags):
        app = engine.app("-v", "data:/data", *flags, name="web", command=SERVER)
        until(lambda: "started" in engine.docker("logs", app).stdout)
        return app

    return start


@on_both_engines
def test_restart_policy_still_works_after_a_signal(engine, operator, server):
    app = server("--restart=unless-stopped")
    result = operator.call("control_app", action="signal", signal="sighup", check="localhost:8080")
    assert (result["ready"], result["logs"], result["exit_code"]) == (True, "reloaded\n", None)
    engine.shell(app, "kill -USR1 1", check=False)
    until(lambda: engine.inspect(app)["RestartCount"] == 1 and engine.state(app) == "running")


def test_signal_that_is_ignored_or_fatal_is_reported(operator, server):
    server()
    assert (
        "no handler" in operator.call("control_app", action="signal", signal="USR2", wait_seconds=0)["note"]
    )
    ended = operator.call("control_app", action="signal", signal="10")
    assert (ended["ready"], ended["state"], ended["exit_code"]) == (False, "exited", 9)
    assert operator.refusal("control_app", action="signal", signal="HUP").code == "app_not_running"


@on_both_engines
def test_stop_start_and_restart_say_how_it_went(engine, operator, server):
    server()
    stopped = operator.call("control_app", action="stop")
    assert (stopped["state"], stopped["ready"], stopped["logs"]) == ("exited", False, "")
    started = operator.call("control_app", action="start", check="http://localhost:8080/passwd")
    assert (started["ready"], started["logs"], started["check"]["http_status"]) == (True, "started\n", 200)
    operator.call("control_app", action="stop")
    missing = operator.call("control_app", action="start", check="http://localhost:8080/none", wait_seconds=2)
    assert (missing["state"], missing["ready"], missing["check"]["http_status"]) == ("running", False, 404)
    operator.output("touch /data/broken")
    broken = operator.call("control_app", action="restart")
    assert (broken["ready"], broken["exit_code"], broken["logs"]) == (False, 3, "started\nbad file\n")


def test_health_check_decides_when_there_is_no_check(operator, server):
    server("--health-cmd=test -e /data/well", "--health-interval=100ms", "--health-retries=1")
    assert operator.call("control_app", action="restart", wait_seconds=3)["health"] == "unhealthy"
    operator.output("touch /data/well")
    result = operator.call("control_app", action="restart")
    assert (result["ready"], result["health"]) == (True, "healthy")


def test_crash_loop_is_given_up_before_the_wait_is_over(operator, server):
    server("--restart=always")
    operator.output("touch /data/broken")
    result = operator.call("control_app", action="restart", wait_seconds=600)
    assert not result["ready"] and result["logs"].count("bad file") >= 3


class BrokenCheck:
    """A restart with `undo_on_failure`, whose check meets a `fault` as it starts the sandbox."""

    def __init__(self, engine, proxy, daemons, app):
        self.fault, self.turn = None, threading.Lock()
        self.operator = daemons.gateway(host=proxy(self.rule).host).using(OPERATE_KEY)
        self.change = self.operator.call("write_file", path="/data/fix", content="")["change"]["id"]
        self.sandbox = engine.inspect(sandbox_name(app))["Id"]

    def rule(self, exchange):
        with self.turn:  # a fault that holds it leaves the gateway blind meanwhile
            is_hit = self.fault and exchange.path.endswith(f"{self.sandbox}/start")
        (self.fault if is_hit else Exchange.forward)(exchange)

    def restart(self, fault, **arguments):
        self.fault = fault
        return self.operator.call(
            "control_app", action="restart", check="localhost:8080", undo_on_failure=self.change, **arguments
        )


def refuse(exchange):
    exchange.reply(403, "Forbidden", "text/plain")


@pytest.mark.parametrize("fault", [refuse, Exchange.stall])
def test_fix_of_a_sound_app_stays_when_the_check_cannot_be_made(engine, proxy, daemons, server, fault):
    app = server()
    result = BrokenCheck(engine, proxy, daemons, app).restart(fault, wait_seconds=3)
    assert (result["state"], result["ready"], result["undone"]) == ("running", None, [])
    assert "the check could not be made" in result["note"] and result["check"]["error"]
    engine.shell(app, "test -e /data/fix")


def test_fix_is_undone_when_the_app_crashes_under_a_check_that_cannot_be_made(engine, proxy, daemons, server):
    app = server("--restart=always")
    broken = BrokenCheck(engine, proxy, daemons, app)

    def crash_then_refuse(exchange):
        with broken.turn:
            for crashes in 1, 2, 3:
                until(lambda: engine.shell(app, "pidof httpd", check=False).stdout)
                engine.shell(app, "kill -USR1 1", check=False)
                until(lambda: engine.inspect(app)["RestartCount"] == crashes)
            until(lambda: engine.state(app) == "running")
            broken.fault = None
        refuse(exchange)

    result = broken.restart(crash_then_refuse, wait_seconds=600)
    assert (result["ready"], result["undone"]) == (True, [broken.change])
    assert (result["first"]["state"], result["first"]["ready"]) == ("running", False)


def test_restart_goes_on_when_its_caller_leaves(engine, proxy, daemons, server):
    app = server("--stop-signal=HUP", "--stop-timeout=2")
    before, front = started_at(engine.inspect(app)), proxy()
    gateway = daemons.gateway(host=front.host)
    operator = gateway.using(OPERATE_KEY)
    leaving = operator.begin("control_app", action="restart")
    until(lambda: "reloaded" in engine.docker("logs", app).stdout)
    leaving.close()
    until(lambda: gateway.metric("sidebox_open_calls") == 0)
    assert any(exchange.path.endswith("/restart") for exchange in list(front.open))
    until(lambda: started_at(engine.inspect(app)) > before)


def test_what_would_harm_the_app_or_means_nothing_is_refused(engine, operator, server):
    app = server("--rm")
    for arguments, named in (
        ({"action": "stop"}, "--rm"),
        ({"action": "signal"}, "takes a signal"),
        ({"action": "restart", "signal": "HUP"}, "takes a signal"),
        ({"action": "signal", "signal": "KILL"}, "stop"),
        ({"action": "signal", "signal": "reload"}, "such as HUP"),
        ({"action": "connect"}, "take a network"),
        ({"action": "restart", "check": "not a url"}, "check must be"),
    ):
        assert named in operator.refusal("control_app", **arguments).message
    assert engine.docker("logs", app).stdout == "started\n"
    assert operator.call("control_app", action="restart", check="localhost:8080")["ready"]


def test_swarm_task_takes_only_a_signal(operator, server):
    server("--label=com.docker.swarm.service.name=shop_web")
    assert (
        "`docker service update --force shop_web`"
        in operator.refusal("control_app", action="restart").message
    )
    assert operator.call("control_app", action="signal", signal="HUP", check="localhost:8080")["ready"]


def test_network_is_joined_only_where_the_key_already_is(engine, daemons, tmp_path):
    def service(network, *labels):
        return {
            "image": "busybox",
            "command": "httpd -f -p 80",
            "stop_signal": "KILL",
            "networks": [network],
            "labels": labels,
        }

    services = {
        "web": service("front", "sandbox.enabled=true"),
        "db": service("back", "sandbox.enabled=true"),
        "billing": service("beyond", "sandbox.enabled=true"),
        "vault": service("closed", "sandbox.enabled=true", "sandbox.operate=false"),
        "plain": service("private"),
    }
    file, keys = tmp_path / "compose.yaml", tmp_path / "keys.json"
    file.write_text(
        json.dumps({"services": services, "networks": {one["networks"][0]: {} for one in services.values()}})
    )
    engine.compose(file, "up", "-d")
    key = sidebox(
        "key", "create", "k", "--scope=operate", "--apps=*web*,*db*,*vault*,*plain*", "--keys-file", keys
    )
    operator = daemons.gateway("--keys-file", keys).using(key.stdout.strip())

    refusals = {
        operator.refusal("control_app", app="web", action="connect", network=name).message.replace(
            name, "NAME"
        )
        for name in ("shop_beyond", "shop_closed", "shop_private", "shop_absent", "host")
    }
    assert len(refusals) == 1 and "only the operator" in refusals.pop()
    joined = operator.call("control_app", app="web", action="connect", network="back", check="db:80")
    assert (
        joined["ready"]
        and f"service web of {file}" in joined["note"]
        and joined["compose"]["files"] == [str(file)]
    )
    assert operator.call("check_connectivity", app="db", target="web:80")["reachable"]
    operator.call("control_app", app="web", action="disconnect", network="shop_back", wait_seconds=0)
    assert list(engine.inspect("shop-web-1")["NetworkSettings"]["Networks"]) == ["shop_front"]


def test_commands_and_the_reason_in_the_audit_log(daemons, server, tmp_path):
    server()
    gateway = daemons.gateway("--audit-log", tmp_path / "audit")
    operator = gateway.using(OPERATE_KEY)
    signalled = operator.cli("signal", "web", "HUP", "--check=localhost:8080", "--reason=new certificate")
    assert signalled.stdout.endswith("web is running and ready\n")
    assert operator.cli("stop", "web").stdout == "web is exited (exit code 137)\n"
    assert (
        json.loads(operator.cli("start", "web", "--json", "--check=localhost:8080").stdout)["logs"]
        == "started\n"
    )
    operator.cli("exec", "--in=app", "--reason=to see it fail", "web", "touch", "/data/broken")
    failed = operator.cli("restart", "web", check=False)
    assert failed.returncode == 1 and "| bad file" in failed.stdout and "not ready" in failed.stdout
    assert "--scope operate" in gateway.cli("start", "web", check=False).stderr

    lines = [json.loads(line) for line in (tmp_path / "audit").read_text().splitlines()]
    for wanted in {"action": "signal", "signal": "HUP", "reason": "new certificate"}, {
        "in": "app",
        "reason": "to see it fail",
    }:
        assert [line["outcome"] for line in lines if wanted.items() <= line.items()] == ["started", "ok"]
