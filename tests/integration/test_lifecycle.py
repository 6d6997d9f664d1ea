"""A sandbox follows its app, whether or not the controller is there to watch."""
import pytest

from harness import ROOT, on_both_engines, sidebox, until
from harness.engine import FETCH, sandbox_name, started_at

EXAMPLE = ROOT / "examples/compose.yaml"


class Watcher:
    """Runs docker commands with the controller either watching them, or away until they are done."""

    def __init__(self, engine, daemons, is_watching):
        self.engine, self.daemons, self.is_watching = engine, daemons, is_watching
        self.controller = daemons.controller()

    def over(self, action):
        if not self.is_watching:
            self.controller.stop()
        result = action()
        if not self.is_watching:
            self.controller = self.daemons.controller()
        return result

    def docker(self, verb, app, *more):
        self.over(lambda: self.engine.docker(*verb.split(), app, *more))
        self.engine.converge(app)

    def compose(self, *arguments):
        self.over(lambda: self.engine.compose(EXAMPLE, *arguments))
        apps = [item["Id"] for item in self.engine.containers() if "-web-" in item["Names"][0]]
        self.engine.converge(*apps)
        until(lambda: {item["Labels"]["sidebox.app"] for item in self.engine.sandboxes()} <= set(apps))
        return apps


@pytest.fixture(params=["watching", "away"])
def watcher(request, engine, daemons):
    return Watcher(engine, daemons, request.param == "watching")


@on_both_engines
def test_docker_verbs(engine, watcher):
    app = watcher.over(engine.app)
    engine.converge(app)
    first = engine.sandbox(app)["Id"]
    engine.in_sandbox(app, "echo kept >note")
    for down, up in ("stop", "start"), ("kill", "start"), ("pause", "unpause"), ("restart", "restart"):
        watcher.docker(down, app)
        assert engine.state(first) == ("running" if down in ("pause", "restart") else "exited")
        watcher.docker(up, app)
        assert "root:" in engine.in_sandbox(app, FETCH).stdout
    watcher.docker("rename", app, "renamed")
    assert engine.shell(first, "cat /sandbox/note").stdout == "kept\n"
    watcher.docker("rm -f", app)
    assert engine.containers() == []


@on_both_engines
def test_container_that_removes_itself(engine, watcher):
    app = engine.app("--rm")
    engine.converge(app)
    watcher.over(lambda: engine.docker("stop", app))
    until(lambda: engine.containers() == [])


@on_both_engines
def test_crash_loop(engine, watcher):
    def crash_three_times():
        app = engine.app(
            "--restart=always",
            command="echo >>/runs; [ $(wc -l </runs) -gt 3 ] || "
            "{ sleep 0.2; exit 1; }; exec httpd -f -p 8080 -h /etc",
        )
        until(lambda: engine.inspect(app)["RestartCount"] == 3 and engine.state(app) == "running")
        return app

    app = watcher.over(crash_three_times)
    until(lambda: engine.has_converged(app) and engine.in_sandbox(app, FETCH, check=False).returncode == 0)


@on_both_engines
def test_compose(engine, watcher):
    [first] = watcher.compose("up", "-d")
    watcher.compose("restart", "web")
    assert (
        engine.in_sandbox(first, "wget -qO- localhost:8080 api:9000").stdout
        == "hello from web\nhello from api\n"
    )
    [second] = watcher.compose("up", "-d", "--force-recreate", "--remove-orphans")
    assert second != first and not engine.sandbox(first)
    assert len(watcher.compose("up", "-d", "--scale", "web=3")) == len(engine.sandboxes()) == 3
    one_off = engine.compose(EXAMPLE, "run", "-d", "web").stdout.strip()
    sidebox("controller", "--once", "--image=busybox", env=engine.env)
    assert not engine.sandbox(one_off)
    engine.docker("rm", "-f", one_off)
    assert len(watcher.compose("up", "-d", "--scale", "web=1")) == len(engine.sandboxes()) == 1
    watcher.compose("down", "-v")
    assert (engine.containers(), engine.volumes(), engine.networks()) == ([], [], [])


@on_both_engines
def test_sandbox_comes_back(engine, watcher):
    app = engine.app()
    engine.converge(app)
    for verb in "kill", "rm -f":
        watcher.over(lambda: engine.docker(*verb.split(), sandbox_name(app)))
        engine.converge(app)
        assert "root:" in engine.in_sandbox(app, FETCH).stdout


@on_both_engines
def test_sandbox_stops_with_no_controller(engine):
    app = engine.app()
    sidebox("controller", "--once", "--image=busybox", env=engine.env)
    assert engine.state(sandbox_name(app)) == "running"
    engine.docker("stop", app)
    until(lambda: engine.state(sandbox_name(app)) == "exited")


@on_both_engines
def test_sandbox_with_no_network_follows_too(engine, watcher):
    app = engine.app("--network=none")
    engine.converge(app)
    for verb in "restart", "stop", "start":
        watcher.docker(verb, app)
    assert "root:" in engine.in_sandbox(app, FETCH).stdout


@on_both_engines
@pytest.mark.slow
@pytest.mark.parametrize("attempts", [2, pytest.param(20, marks=pytest.mark.soak)])
def test_down_leaves_nothing(engine, controller, gateway, attempts):
    for attempt in range(attempts):
        engine.compose(EXAMPLE, "up", "-d", "web")
        gateway.exec(
            "i=0; while :; do : >/srv/$((i += 1)); usleep 1000; done" if attempt % 2 else "true",
            background=True,
        )
        engine.compose(EXAMPLE, "down", "-v")
        assert (engine.volumes(), engine.networks()) == ([], []), f"attempt {attempt}"
    until(lambda: engine.containers() == [])


@on_both_engines
@pytest.mark.parametrize("sharing", ["bind", "volume"])
def test_anonymous_volume_is_kept(engine, daemons, sharing):
    daemons.controller("--volume-sharing", sharing)
    app = engine.app("-v", "/data")
    engine.converge(app)
    engine.in_sandbox(app, "echo precious >/data/file")
    [volume] = engine.volumes()
    engine.docker("rm", "-f", app)
    engine.converge(app)
    assert (
        engine.docker("run", "--rm", "-v", f"{volume}:/v", "busybox", "cat", "/v/file").stdout == "precious\n"
    )


@on_both_engines
def test_what_the_sandbox_image_declares_has_no_effect(engine, controller):
    engine.import_busybox(
        "odd",
        "VOLUME /cache",
        "USER 1234",
        'ENTRYPOINT ["false"]',
        'CMD ["x"]',
        "LABEL sandbox.enabled=true com.docker.compose.project=shop",
    )
    app = engine.app(labels={"image": "odd"})
    engine.converge(app)
    assert engine.in_sandbox(app, "id -u").stdout == "0\n"
    assert engine.sandbox(app)["Config"]["Labels"]["com.docker.compose.project"] == ""
    engine.docker("rm", "-f", app)
    until(lambda: (engine.containers(), engine.volumes()) == ([], []))


@on_both_engines
def test_unusual_apps_get_a_sandbox(engine, controller):
    engine.docker("build", "-t", "no-shell", "-", input='FROM busybox\nRUN ["rm", "/bin/sh", "/bin/ash"]')
    apps = [
        engine.app("--mount=type=tmpfs,target=/a", "--tmpfs=/b"),
        engine.app("--read-only"),
        engine.app(image="no-shell"),
        engine.app("--user=web"),
        engine.app("--init=false", "-t"),
    ]
    engine.converge(*apps)
    for app in apps:
        assert "root:" in engine.in_sandbox(app, FETCH).stdout


def test_files_survive_a_flapping_network_and_a_removed_one(engine, controller):
    engine.docker("network", "create", "flaky")
    owner = engine.container("--network=flaky")
    apps = engine.app("--network=flaky"), engine.app(f"--network=container:{owner}", command="sleep 1000")
    engine.converge(*apps)
    sandboxes = [engine.sandbox(app)["Id"] for app in apps]
    for _ in range(4):
        before = started_at(engine.sandbox(apps[0]))
        engine.docker("network", "disconnect", "flaky", apps[0])
        until(lambda: started_at(engine.sandbox(apps[0])) > before)
        engine.docker("network", "connect", "flaky", apps[0])
    engine.docker("rm", "-f", owner)
    controller.awaits(level="warn")
    assert [engine.sandbox(app)["Id"] for app in apps] == sandboxes
