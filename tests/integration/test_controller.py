"""The controller's manners: what it says, what it leaves alone, and how it ends."""
import os
import re
import shutil
import signal

import pytest

from harness import SANITIZED, make_certificate, on_both_engines, run, script, sidebox, until
from harness.daemons import Daemons
from harness.engine import Engine, sandbox_name
from harness.registry import Registry


def once(engine, *flags, **options):
    return sidebox("controller", "--once", "--image=busybox", *flags, env=engine.env, **options)


def test_each_step_is_one_line(engine, app):
    lines = once(engine).stderr.splitlines()
    assert len(lines) == 2
    assert re.fullmatch(
        rf'time=\S+Z level=info msg="sandbox started" app=web sandbox={sandbox_name(app)} '
        r'action=start reason="app is running" took=\S+s',
        lines[1],
    )
    assert once(engine).stderr == ""


def test_removal_names_the_app(engine, controller, app):
    engine.converge(app)
    engine.docker("rm", "-f", app)
    assert controller.awaits(action="remove")["app"] == "web"


def test_dry_run_writes_nothing(engine, app):
    assert "action=create" in once(engine, "--dry-run").stderr
    assert engine.sandboxes() == []


def test_once_fails_if_an_app_does_and_serves_the_rest(engine, app):
    engine.app(labels={"memory": "lots"})
    assert once(engine, check=False).returncode == 1
    assert engine.has_converged(app)


@on_both_engines
def test_troubled_apps_get_one_warning_each(engine, proxy, daemons):
    watch = proxy()
    controller = daemons.controller("--resync=100ms", host=watch.host)
    engine.app(name="bad-label", labels={"memory": "lots"})
    engine.app(name="greedy", labels={"cap-add": "SYS_ADMIN"})
    engine.app(name="no-image", labels={"image": "127.0.0.1:1/nothing"})
    engine.app("--network=host", name="on-host", command="sleep 1000")
    engine.app("--network=container:on-host", name="via-host", command="sleep 1000")
    engine.container("--label=sandbox.enable=true", name="typo")
    squatted = engine.app(name="squatted", verb=["create"])
    squatter = engine.container(name=sandbox_name(squatted))
    engine.docker("start", squatted)
    engine.converge(engine.app())
    cures = {
        "bad-label": "sandbox.memory: 'lots'",
        "greedy": "--allow cap:SYS_ADMIN",
        "no-image": "cannot be pulled",
        "on-host": "--allow host-network",
        "via-host": "host-network",
        "typo": "did you mean sandbox.enabled",
        "squatted": "rename or remove it",
    }
    for name, cure in cures.items():
        assert cure in controller.awaits(level="warn", app=name)["error"]
    before = len(watch.seen), watch.count("/containers/json")
    until(lambda: watch.count("/containers/json") >= before[1] + 15)
    assert len(watch.seen) - before[0] < 100
    assert len(controller.lines(level="warn")) == len(cures)
    assert engine.state(squatter) == "running" and len(engine.sandboxes()) == 1
    engine.docker("rm", "-f", squatter)
    engine.converge(squatted)


@on_both_engines
def test_settled_controller_only_lists(engine, proxy, daemons):
    watch = proxy()
    apps = [engine.app(), engine.app()]
    once(engine)
    engine.docker("stop", apps[1])
    engine.converge(*apps)
    controller = daemons.controller("--resync=50ms", host=watch.host)
    until(lambda: len(watch.seen) > 10 and all(item.path == "/containers/json" for item in watch.seen[-10:]))
    quiet_from = len(watch.seen)
    until(lambda: len(watch.seen) > quiet_from + 10)
    assert {item.path for item in watch.seen[quiet_from:]} == {"/containers/json"}
    assert not any(item.is_write for item in watch.seen)
    assert [line["msg"] for line in controller.lines()] == ["serving metrics", "controller started"]


def test_removed_app_is_forgotten_when_listings_outrun_its_pass(engine, proxy, daemons):
    def answer_inspects_after_a_listing(exchange):
        if exchange.path.endswith("/json") and exchange.path != "/containers/json":
            listings = watch.count("/containers/json")
            until(lambda: watch.count("/containers/json") > listings + 1)
        exchange.forward()

    watch = proxy(answer_inspects_after_a_listing)
    daemons.controller("--resync=20ms", host=watch.host)
    app = engine.app()
    engine.converge(app)
    engine.docker("rm", "-f", app)
    engine.converge(app)
    until(lambda: all(item.path == "/containers/json" for item in watch.seen[-10:]), 10)


def test_labels_as_people_type_them(engine, controller):
    spellings = [
        "sandbox.enabled= Yes ",
        'sandbox.enabled="TRUE"',
        "Sandbox.Enabled=on\r",
        "sandbox.enabled:1",
    ]
    apps = [engine.container("--label", spelling, "--label=sandbox.memory='64 MB'") for spelling in spellings]
    engine.converge(*apps)
    assert {engine.sandbox(app)["HostConfig"]["Memory"] for app in apps} == {64 << 20}


def test_sandbox_that_cannot_start_is_replaced_once_and_then_left(engine, daemons):
    controller = daemons.controller()
    engine.docker("build", "-t", "blocked", "-", input="FROM busybox\nRUN mkdir -p /.sidebox/run/socket/x")
    engine.app(name="web", labels={"image": "blocked"})
    assert "keeps exiting" in controller.awaits(level="warn", app="web")["error"]
    assert len(controller.lines(action="replace")) == 1


@on_both_engines
def test_slow_pull_with_a_login_holds_up_no_other_app(engine, daemons, tmp_path):
    with Registry(engine) as registry:
        (tmp_path / "config.json").write_text(registry.client_config)
        controller = daemons.controller("--workers=1", env={"DOCKER_CONFIG": tmp_path})
        waiting = engine.app(labels={"image": registry.image})
        assert registry.is_holding_back.wait(30)
        engine.converge(engine.app())
        assert not engine.sandbox(waiting)
        registry.go_on.set()
        engine.converge(waiting)
    assert controller.lines(msg="pulling image") and controller.lines(msg="image ready")
    assert registry.password not in controller.log.read_text()


def test_term_finishes_what_was_seen(engine, daemons):
    apps = [engine.app() for _ in range(3)]
    controller = daemons.controller("--workers=1", ready=False)
    controller.awaits(action="create")
    controller.stop()
    assert len(controller.lines(action="start")) == len(controller.lines(action="create"))
    assert all(engine.has_converged(app) for app in apps)


@pytest.mark.parametrize("command", ["controller", "gateway"])
def test_missing_socket(command, tmp_path):
    with Daemons(tmp_path, f"unix://{tmp_path}/none") as daemons:
        daemon = getattr(daemons, command)(ready=False)
        client = getattr(daemon, "client", daemon)
        assert "-v /var/run/docker.sock" in daemon.awaits(level="error")["error"]
        assert client.request("GET", "/healthz").status == 200
        answer = client.request("GET", "/readyz")
        assert answer.status == 503 and "No such file" in answer.text
        impatient = getattr(daemons, command)("--engine-patience=200ms", ready=False)
        assert impatient.process.wait(30) == 1


def test_forbidden_socket(engine):
    program = shutil.copy(SANITIZED, f"/tmp/sidebox-{os.getpid()}")
    try:
        done = sidebox(
            "controller",
            "--once",
            env=engine.env,
            program=program,
            user=65534,
            group=65534,
            extra_groups=[],
            check=False,
        )
    finally:
        os.unlink(program)
    assert done.returncode == 1 and "Permission denied" in done.stderr and "group_add" in done.stderr


@pytest.mark.parametrize("tls", [False, True])
def test_engine_over_tcp(tmp_path, tls):
    certificate, key = make_certificate(tmp_path)
    for name, source in ("ca", certificate), ("cert", certificate), ("key", key):
        shutil.copy(source, tmp_path / f"{name}.pem")
    flags = ["--tlsverify", f"--tlscacert={certificate}", f"--tlscert={certificate}", f"--tlskey={key}"]
    env = {"DOCKER_TLS_VERIFY": "1", "DOCKER_CERT_PATH": tmp_path} if tls else {}
    with Engine(
        "new", "--host=tcp://127.0.0.1:2376", *(flags if tls else ["--tls=false"])
    ) as engine, engine.in_network(), Daemons(tmp_path, "tcp://127.0.0.1:2376") as daemons:
        daemons.controller(env=env)
        engine.converge(engine.app())
        gateway = daemons.gateway(env=env)
        assert len(gateway.output("head -c 900000 /dev/zero", max_output_bytes=1000000)) == 900000


def test_metrics(engine, controller, gateway, app):
    engine.converge(app)
    engine.app(labels={"cpus": "many"})
    gateway.output("true", app="web")
    gateway.refusal("exec_command", command="reboot", app="web")
    until(lambda: controller.client.metric('sidebox_sandboxes{state="error"}') == 1)
    assert controller.client.metric('sidebox_sandboxes{state="running"}') == 1
    assert gateway.metric('sidebox_refusals_total{code="blocked_command"}') == 1
    assert gateway.using(None).request("GET", "/metrics").status == 401
    for client in controller.client, gateway:
        run(
            script("unpack", "extras") + "/promtool",
            "check",
            "metrics",
            input=client.request("GET", "/metrics").text,
        )


def test_hangup_signal_does_not_end_the_controller(engine, controller):
    controller.process.send_signal(signal.SIGHUP)
    engine.converge(engine.app())


def test_near_miss_of_a_narrowing_label_gives_no_sandbox(engine, controller, gateway):
    labels = "sandbox.volume=ro", "sandbox.profil=locked", "sidebox.profile=locked"
    for label in labels:
        app = engine.app("--label", label)
        [status] = gateway.call("status", app=app)["apps"]
        assert status["state"] == "error" and label.partition("=")[0] in status["reason"]
        assert "did you mean" in gateway.refusal("exec_command", app=app, command="true").message
    until(lambda: len(controller.lines(msg="no sandbox")) == len(labels))
    assert engine.sandboxes() == []


def test_container_with_huge_labels_is_left_out_and_named(engine, daemons, app):
    body = {"Image": "busybox", "Cmd": ["true"], "Labels": {"notes": "x" * (5 << 20)}}
    assert engine.api("POST", "/containers/create?name=huge", body)[0] == 201
    controller, gateway = daemons.controller(), daemons.gateway()
    engine.converge(app)
    status = gateway.call("status")
    assert [item["app"] for item in status["apps"]] == ["web"] and "huge" in status["note"]
    assert gateway.output("echo hi") == "hi\n"
    assert controller.awaits(msg="container left out")["app"] == "huge"
    assert "huge" in sidebox("doctor", "--image=busybox", env=engine.env, check=False).stdout


def test_failed_inspect_is_not_logged_as_a_missing_sandbox(engine, proxy, daemons, app):
    def fail_inspects(exchange):
        if exchange.path == f"/containers/{app}/json":
            exchange.reply(500, '{"message":"busy"}')
        else:
            exchange.forward()

    controller = daemons.controller(host=proxy(fail_inspects).host)
    assert "busy" in controller.awaits(msg="cannot inspect")["error"]
    assert controller.lines(msg="no sandbox") == []
