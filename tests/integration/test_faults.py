"""Real Engines that misbehave, behind a proxy or by themselves."""
import contextlib
import itertools
import json
import random
import re
import threading

import pytest

from harness import on_both_engines, sidebox, soak_all_but, until
from harness.daemons import Daemons
from harness.engine import FETCH, STAND_IN, Engine, sandbox_name, started_at
from harness.proxy import Proxy, pump

VERBS = "restart", "stop", "start", "rm -f"


def live_a_life(engine):
    app = engine.app("-v", "/data")
    engine.converge(app)
    for verb in VERBS:
        engine.docker(*verb.split(), app)
        engine.converge(app)


def quick_or_long(quick, long):
    return [quick, pytest.param(long, marks=pytest.mark.soak)]


@on_both_engines
def test_kill_after_each_write(engine, proxy, daemons):
    """Each controller lives until its first write has been carried out, and hears no answer."""
    writes = []

    def kill_the_writer(exchange):
        if not exchange.is_write:
            return exchange.forward()
        exchange.ask()
        writes.append(f"{exchange.method} {exchange.path.rsplit('/', 1)[1][:7]}")
        daemons.started[-1].kill()

    def converge(app):
        for _ in range(10):
            # The upload changes nothing that a look can see, so the start that follows it is let through.
            front.rule = skip_upload if writes[-1:] == ["PUT archive"] else kill_the_writer
            done = daemons.controller("--once", host=front.host, ready=False).process.wait(30)
            if done == 0:
                return engine.converge(app)
        raise AssertionError(writes)

    def skip_upload(exchange):
        return exchange.forward() if exchange.method == "PUT" else kill_the_writer(exchange)

    front = proxy()
    app = engine.app("--network=none", "-v", "/data")  # with no address, the controller must do the killing
    converge(app)
    for verb in VERBS:
        engine.docker(*verb.split(), app)
        converge(app)
    assert {write.split()[0] for write in writes} == {"POST", "PUT", "DELETE"} and len(writes) >= 10
    assert engine.containers() == [] and len(engine.volumes()) == 1


@pytest.mark.parametrize("seeds", quick_or_long([1], range(2, 22)))
def test_errors_stalls_and_cut_replies(engine, proxy, daemons, seeds):
    dice, faults, calm = random.Random(0), [], threading.Event()

    def misbehave(exchange):
        fault = dice.choice(["500", "404", "500 after", "cut", "drop", "slow"] + [None] * 18)
        if calm.is_set() or not fault or exchange.path == "/events":
            return exchange.forward()
        faults.append(fault)
        if fault == "slow":
            calm.wait(0.3)
            exchange.forward()
        elif fault == "cut":
            head, body = exchange.ask()
            exchange.answer(head, body[: len(body) // 2])
        elif fault != "drop":
            if fault == "500 after":
                exchange.ask()
            exchange.reply(int(fault[:3]), '{"message":"fault"}' if fault != "404" else "no route")

    front = proxy(misbehave)
    daemons.controller("--resync=500ms", host=front.host)
    bystander = engine.app()
    until(lambda: engine.has_converged(bystander), 60)
    untouched = engine.sandbox(bystander)
    for seed in seeds:
        dice.seed(seed)
        calm.clear()
        apps = [engine.app() for _ in range(3)]
        for verb in VERBS[:3] * 2:
            engine.docker(verb, *dice.sample(apps, 2))
        engine.docker("rm", "-f", apps[0])
        calm.set()
        until(lambda: all(map(engine.has_converged, apps)))
        engine.docker("rm", "-f", *apps[1:])
    assert len(faults) > 5 and started_at(engine.sandbox(bystander)) == started_at(untouched)
    assert not any(exchange.is_write and bystander in exchange.path for exchange in front.seen)


@pytest.mark.slow
def test_stalled_request_holds_up_no_other_app_and_is_given_up(engine, proxy, daemons):
    stalled = []

    def stall_once(exchange):
        if exchange.path.endswith("/start") and not stalled:
            stalled.append(exchange)
            return exchange.stall()
        exchange.forward()

    daemons.controller(host=proxy(stall_once).host)
    unlucky = engine.app()
    until(lambda: stalled)
    engine.converge(engine.app())
    until(lambda: engine.has_converged(unlucky), 90)


@pytest.mark.parametrize("fault", ["cut every 2 s", "ends at once", "silent"])
def test_broken_event_stream(engine, proxy, daemons, fault):
    def break_events(exchange):
        if exchange.path != "/events":
            return exchange.forward()
        if fault == "cut every 2 s":
            threading.Timer(2, front.cut, ["/events"]).start()
            return exchange.forward()
        exchange.answer("HTTP/1.1 200 OK\r\nConnection: close", b"")
        if fault == "silent":
            exchange.stall()

    front = proxy(break_events)
    controller = daemons.controller("--resync=500ms" if fault == "silent" else "--resync=1h", host=front.host)
    live_a_life(engine)
    until(lambda: fault == "silent" or front.count("/events") > 1)
    assert front.count("/events") < 20 and not controller.lines(level="error")
    gateway = daemons.gateway(host=front.host)
    for _ in range(2):
        app = engine.app(name="web")
        assert "root:" in gateway.output(FETCH, app="web")
        engine.docker("rm", "-f", app)


def test_engine_29(engine, proxy, daemons):
    """Its floor is API 1.44, and from 1.52 its events lack the old fields."""

    def like_29(exchange):
        version = re.match(r"/v1\.(\d+)/", exchange.target)
        if version and int(version[1]) < 44:
            return exchange.reply(400, "client version is too old", "text/plain")
        head, body = exchange.ask(chunked=exchange.path != "/events")
        head = re.sub(r"Api-Version: \S+", "Api-Version: 1.52", head)
        if exchange.path != "/events":
            exchange.answer(head, body)
            return pump(exchange.upstream, exchange.client)
        exchange.answer(head.replace("application/json", "application/jsonl"), b"")
        while True:
            *lines, body = body.split(b"\n")
            for event in map(json.loads, lines):
                kept = {key: value for key, value in event.items() if key not in ("status", "id", "from")}
                exchange.client.sendall(json.dumps(kept).encode() + b"\n")
            if not (more := exchange.upstream.recv(65536)):
                return
            body += more

    daemons.controller("--resync=1h", host=proxy(like_29).host)
    live_a_life(engine)


@pytest.mark.parametrize(
    "path, named",
    [
        ("/events", "GET /events"),
        ("/create", "POST /containers/create"),
        ("/archive", "/archive"),
        ("/info", "GET /info"),
        ("/exec", "/exec"),
    ],
)
def test_forbidden_endpoint_is_named(proxy, daemons, app, path, named):
    front = proxy(
        lambda exchange: exchange.reply(403, "<h1>Forbidden</h1>", "text/html")
        if exchange.path.endswith(path)
        else exchange.forward()
    )
    gateway = daemons.gateway(host=front.host, ready=False)
    said = (
        gateway.awaits(level="error")["error"]
        if path == "/events"
        else gateway.refusal("exec_command", command="true").message
    )
    assert named in said and "allow this endpoint" in said


def test_replayed_event_does_not_bring_a_removed_app_back(proxy, daemons, app):
    removed = {"ID": "f" * 64, "Attributes": {"name": "web", "sandbox.enabled": "true"}}
    replays, streams = [json.dumps({"Action": "create", "Actor": removed, "timeNano": 1})] * 20, []

    def replay_during_listings(exchange):
        if exchange.path == "/events":
            exchange.answer("HTTP/1.0 200 OK", b"")
            streams.append(exchange.client)
            return exchange.stall()
        if exchange.path == "/containers/json" and replays:
            until(lambda: streams)[0].sendall(replays.pop().encode())
        exchange.forward()

    gateway = daemons.gateway(host=proxy(replay_during_listings).host, ready=False)
    assert gateway.output("echo one") == "one\n"


def test_proxy_that_drops_the_upgrade_is_named(proxy, daemons, app):
    def without_upgrade(exchange):
        exchange.head = exchange.head.replace("\r\nUpgrade: tcp", "")
        exchange.forward()

    said = daemons.gateway(host=proxy(without_upgrade).host).refusal("exec_command", command="true").message
    assert "POST /exec/{id}/start was answered with 200" in said and "pass the Upgrade header" in said


def test_podman_is_refused(proxy, daemons):
    def like_podman(exchange):
        head, body = exchange.ask()
        exchange.answer(head + "\r\nLibpod-Api-Version: 5.0.0", body)
        pump(exchange.upstream, exchange.client)

    front = proxy(like_podman)
    for start in daemons.controller, daemons.gateway:
        daemon = start(host=front.host, ready=False)
        assert (
            daemon.process.wait(30) == 1 and "block the removal" in daemon.lines(level="error")[-1]["error"]
        )
    assert "Podman" in sidebox("doctor", env={"DOCKER_HOST": front.host}, check=False).stdout


@pytest.mark.parametrize("kind", soak_all_but(["old", "new"], "new"))
@pytest.mark.parametrize("live_restore", [False, True])
def test_dockerd_restarts(tmp_path, kind, live_restore):
    with Engine(kind, f"--live-restore={live_restore}", quick=True) as engine, Daemons(
        tmp_path, engine.host
    ) as daemons:
        controller, gateway = daemons.controller(), daemons.gateway()
        app = engine.app("--restart=always")
        job = gateway.exec("touch kept; sleep 1000", background=True)["job_id"]
        until(lambda: gateway.output("ls"))
        engine.control("halt")
        until(lambda: not controller.is_ready() and not gateway.is_ready())
        assert gateway.refusal("status").code == "unavailable"
        engine.control("restart")
        until(lambda: controller.is_ready() and gateway.is_ready() and engine.state(app) == "running")
        engine.converge(app)
        assert gateway.output(f"ls; {FETCH}").startswith("kept\nroot:")
        if live_restore:
            assert gateway.call("job", action="output", job_id=job)["running"]
        else:
            assert gateway.refusal("job", action="output", job_id=job).code == "sandbox_restarted"
        live_a_life(engine)


@pytest.mark.parametrize("before", ["/archive", "/start"])
def test_prune_in_mid_pass(tmp_path, before):
    pruned = []

    def prune_once(exchange):
        if exchange.path.endswith(before) and not pruned:
            pruned.append(engine.docker("system", "prune", "-af").stdout)
        exchange.forward()

    with Engine() as engine, contextlib.closing(
        Proxy(engine.folder / "proxy", engine.socket, prune_once)
    ) as front, Daemons(tmp_path, front.host) as daemons:
        app = engine.app(image=STAND_IN)  # which keeps that image from being pruned
        controller = daemons.controller()
        engine.converge(app)
        assert "Deleted Containers" in pruned[0] and not controller.lines(level="warn")


@on_both_engines
@pytest.mark.parametrize("rounds", quick_or_long(2, 50))
def test_three_writers_do_not_fight(engine, daemons, rounds):
    writers = [
        daemons.controller("--memory=100m", "--resync=100ms"),
        daemons.controller("--memory=200m", "--resync=100ms"),
    ]
    gateway = daemons.gateway("--memory=300m")
    app = engine.app()
    first = gateway.output("touch kept") or engine.sandbox(app)["Id"]
    for verbs in itertools.islice(itertools.cycle([["restart"], ["kill", "start"]]), rounds):
        for verb in verbs:
            engine.docker(verb, app)
        assert gateway.output(f"ls; {FETCH}").startswith("kept\nroot:")
    for writer in writers:
        writer.stop()  # which finishes what it has seen
    settled = engine.sandbox(app)
    for memory in "100m", "200m":
        assert (
            sidebox("controller", "--once", "--image=busybox", "--memory", memory, env=engine.env).stderr
            == ""
        )
    assert settled["Id"] == first and started_at(engine.inspect(sandbox_name(app))) == started_at(settled)
    assert not [line for writer in writers for line in writer.lines(level="warn")]
