"""Broken stacks, each found through the tools alone."""
import json
import re

from harness import ROOT, on_both_engines, until
from harness.daemons import READ_KEY
from harness.engine import FETCH, sandbox_name

BROKEN = ROOT / "examples/broken"


@on_both_engines
def test_app_listens_on_loopback_only(engine, gateway):
    engine.compose(BROKEN / "loopback.yaml", "up", "-d")
    reader = gateway.using(READ_KEY)
    found = reader.call("inspect_app")
    assert found["listeners"] == [{"protocol": "tcp", "address": "127.0.0.1", "port": 8080, "owner": "app"}]
    assert found["ports"][0]["published"] == ["127.0.0.1:18080"] and "loopback only" in found["note"]
    inside = reader.call("check_connectivity", target="http://localhost:8080/passwd")
    assert (inside["reachable"], inside["http_status"]) == (True, 200) and "bind 0.0.0.0" in inside["hint"]
    outside = reader.call("check_connectivity", target="web:8080")
    assert outside["failed_stage"] == "tcp" and "loopback only" in outside["hint"]


@on_both_engines
def test_mistyped_database_host(engine, gateway):
    engine.compose(BROKEN / "wrong-host.yaml", "up", "-d")
    reader = gateway.using(READ_KEY)
    shown = "postgres://shop:****@databse:5432/orders"
    logs = until(lambda: reader.call("read_logs")["logs"])
    found = reader.call("inspect_app")
    assert (
        f"DATABASE_URL={shown}" in [re.sub(r"\{\w{6}\}", "", item) for item in found["env"]] and shown in logs
    )
    assert reader.call("check_connectivity", target=shown, timeout_seconds=1)["failed_stage"] == "dns"
    assert reader.call("check_connectivity", target="database:5432")["reachable"]
    assert reader.call("read_logs", contains="c0rrect")["logs"] == ""
    everything = [
        found,
        logs,
        reader.call("list_processes"),
        reader.call("status"),
        gateway.exec("env"),
        reader.refusal("read_file", path="/proc/1/environ").message,
        gateway.log.read_text(),
    ]
    assert "c0rrect-horse" not in json.dumps(everything)


@on_both_engines
def test_wrong_config_in_an_image_with_no_shell(engine, gateway, tmp_path):
    engine.docker(
        "build",
        "-t",
        "baked",
        "-",
        input="FROM busybox\nRUN echo port=80a0 >/etc/app.conf && rm /bin/sh /bin/ash /bin/ps",
    )
    (tmp_path / "compose.yaml").write_text(
        json.dumps(
            {
                "services": {
                    "web": {
                        "image": "baked",
                        "command": "httpd -f -r s3cret",
                        "stop_signal": "KILL",
                        "environment": {"PASSWORD": "s3cret"},
                        "labels": {"sandbox.enabled": "true"},
                    }
                }
            }
        )
    )
    engine.compose(tmp_path / "compose.yaml", "up", "-d")
    read = gateway.call("read_file", path="/etc/app.conf")
    assert (read["content"], read["from"]) == ("port=80a0\n", "app")
    assert [process["command"] for process in gateway.call("list_processes")["processes"]] == [
        "httpd -f -r ****"
    ]
    assert "never see" in gateway.refusal("write_file", path="/etc/app.conf", content="port=8080").message
    assert (
        "never see" in gateway.refusal("edit_file", path="/etc/app.conf", old_text="a", new_text="8").message
    )
    written = gateway.call("write_file", path="/etc/app.conf", content="x", **{"from": "sandbox"})
    assert written["visible_to_app"] is False


@on_both_engines
def test_crash_loop_is_fixed_with_rescue(engine, controller, gateway):
    engine.compose(BROKEN / "crash-loop.yaml", "up", "-d")
    app = engine.inspect("shop-web-1")["Id"]
    until(lambda: (found := gateway.call("inspect_app"))["restarts"] > 2 and found["exit_code"] == 78)
    assert gateway.call("read_logs", tail=1)["logs"] == "/config/app.conf: port '80a0' is not a number\n"
    until(
        lambda: '"port=80a0\\n"'
        in gateway.request("POST", "/v1/tools/sandbox_read_file", {"path": "/config/app.conf"}).text
    )
    assert gateway.output("ls /sys/class/net | grep -c eth; ls /config", rescue=True) == "0\napp.conf\n"
    fixed = gateway.call("edit_file", path="/config/app.conf", old_text="80a0", new_text="8080", rescue=True)
    assert fixed["visible_to_app"]
    until(
        lambda: gateway.call("status")["apps"][0]["state"] == "running"
        and "app.conf.read" in gateway.output("ls /config", rescue=True)
    )
    assert gateway.call("check_connectivity", target="http://localhost:8080/app.conf")["http_status"] == 200
    assert engine.state(sandbox_name(app) + "-rescue") == "running"
    engine.compose(BROKEN / "crash-loop.yaml", "down", "-v")
    until(lambda: (engine.containers(), engine.volumes()) == ([], []))


def test_idle_rescue_container_removes_itself(engine, daemons):
    gateway = daemons.gateway("--rescue-idle=2s")
    engine.app("-v", "data:/data", verb=["create"])
    for _ in range(2):
        gateway.output("echo >>/data/runs", rescue=True)
        until(lambda: engine.sandboxes() == [])
    assert gateway.call("read_file", path="/data/runs")["content"] == "\n\n"


@on_both_engines
def test_out_of_memory_and_failing_health_check(engine, gateway):
    engine.compose(BROKEN / "dead-and-sick.yaml", "up", "-d")
    dead = until(lambda: (found := gateway.call("inspect_app", app="worker"))["state"] == "exited" and found)
    # The Engine itself misses a kill that comes before it has begun to watch.
    assert dead["oom_killed"] == engine.inspect("shop-worker-1")["State"]["OOMKilled"]
    assert (dead["exit_code"], dead["memory_limit_bytes"]) == (137, 16 << 20)
    until(lambda: gateway.call("inspect_app", app="web")["health"]["status"] == "unhealthy")
    assert "404" in gateway.call("inspect_app", app="web")["health"]["checks"][-1]["output"]


@on_both_engines
def test_app_killed_for_memory_says_so(engine, gateway):
    app = engine.app(
        "--memory=16m",
        "--memory-swap=16m",
        "-v",
        "data:/data",
        command="until [ -e /data/go ]; do usleep 20000; done; exec tail /dev/zero",
    )
    gateway.output("true")
    engine.docker("run", "--rm", "-v", "data:/data", "busybox", "touch", "/data/go")
    until(lambda: engine.state(app) == "exited" and gateway.call("inspect_app")["oom_killed"])
    assert "out of memory" in gateway.refusal("list_processes").message


@on_both_engines
def test_logs(engine, gateway):
    for name, flags in ("plain", []), ("terminal", ["-t"]):
        app = engine.app(*flags, name=name, command=r"seq 300; printf 'Bad \377\n' >&2; exit 1")
        engine.docker("wait", app)
        assert sorted(gateway.call("read_logs", app=name, tail=500)["logs"].splitlines()) == sorted(
            [*map(str, range(1, 301)), "Bad \ufffd"]
        )
        assert gateway.call("read_logs", app=name)["lines"] == 100
        assert gateway.call("read_logs", app=name, contains="29", tail=2, since="1h")["logs"] == "298\n299\n"
        assert gateway.call("read_logs", app=name, since="2100-01-01T00:00:00Z")["logs"] == ""
    assert gateway.refusal("read_logs", app="plain", since="yesterday").code == "invalid_argument"


def test_probes(gateway, app):
    gateway.exec("nc -l -p 7001 -e sleep 100 & httpd -f -p 7002 -h /", background=True)
    until(lambda: gateway.exec(FETCH.replace("8080", "7002/etc"))["exit_code"] == 0)
    redirect = gateway.call("check_connectivity", target="http://127.0.0.1:7002/etc")
    assert redirect["http_status"] == 302 and "not the app" in redirect["hint"]
    assert set(redirect["timings_ms"]) == {"dns", "tcp", "http"}
    assert (
        gateway.call("check_connectivity", target="http://localhost:7001", timeout_seconds=0.3)[
            "failed_stage"
        ]
        == "http"
    )
    assert "port 8080" in gateway.call("check_connectivity", target="localhost:7003")["hint"]
    # The Engine's namespace has no route out, so even a broken guard would reach nothing.
    for target in "169.254.0.7:1", "http://[::ffff:169.254.0.7]:1", "[fe80::7]:1", "2851995655:1":
        assert gateway.refusal("check_connectivity", target=target).code == "forbidden"
    assert (
        gateway.refusal("check_connectivity", target="http://localhost/a\r\nX: y").code == "invalid_argument"
    )
