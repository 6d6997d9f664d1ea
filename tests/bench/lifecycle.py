"""Following apps: the controller beside a client that makes the same Engine calls and nothing else."""
import contextlib
import io
import json
import pathlib
import statistics
import tarfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from harness import RELEASE, ROOT, sidebox, status_field
from harness.engine import SERVER, UnixConnection, sandbox_name
from rig import host, in_turn, milliseconds, row, start_gateway


def converge_once(engine: Any) -> None:
    sidebox("controller", "--once", "--image=busybox", env=engine.env, program=RELEASE, timeout=600)


def new_app(engine: Any, network: str = "bridge") -> str:
    body = {
        "Image": "busybox",
        "Cmd": SERVER,
        "Labels": {"sandbox.enabled": "true"},
        "HostConfig": {"NetworkMode": network},
    }
    return str(engine.api("POST", "/containers/create", body)[1]["Id"])


def post(engine: Any, container: str, action: str) -> None:
    status, answer = engine.api("POST", f"/containers/{container}/{action}")
    if status != 204:
        raise RuntimeError(f"{action}: {answer}")


class Direct:
    """Makes a sandbox with three calls, copied from one that sidebox made."""

    def __init__(self, engine: Any) -> None:
        self.engine, self.model = engine, new_app(engine)
        post(engine, self.model, "start")
        converge_once(engine)
        made = engine.sandbox(self.model)
        self.body = json.dumps({**made["Config"], "Hostname": "", "HostConfig": made["HostConfig"]})
        engine.wipe()
        archive = io.BytesIO()
        with tarfile.open(fileobj=archive, mode="w") as tar:
            tar.add(ROOT / "build/sidebox-runner", ".sidebox/runner")
            tar.add(ROOT / "runner", ".sidebox/run", recursive=False)
        self.archive = archive.getvalue()

    def make(self, app: str) -> None:
        name = sandbox_name(app)
        with contextlib.closing(UnixConnection(self.engine.socket)) as connection:
            for method, path, body in [
                ("POST", f"create?name={name}", self.body.replace(self.model, app)),
                ("PUT", f"{name}/archive?path=/", self.archive),
                ("POST", f"{name}/start", ""),
            ]:
                connection.request(method, f"/containers/{path}", body, {"Content-Type": "application/json"})
                reply = connection.getresponse()
                if (answer := reply.read()) and reply.status >= 300:
                    raise RuntimeError(answer)


def follow(engine: Any, app: str, action: str, event: str, react: Callable[[], None] | None) -> float:
    """Milliseconds from the app's event to its sandbox's. `react` runs on the first."""
    with contextlib.closing(UnixConnection(engine.socket)) as connection, ThreadPoolExecutor() as pool:
        connection.request("GET", f"/events?since={time.time():.9f}")
        events = (item for item in map(json.loads, connection.getresponse()) if item["Action"] == event)
        pool.submit(post, engine, app, action)
        first = next(item for item in events if item["Actor"]["ID"] == app)
        if react:
            react()
        second = next(item for item in events if item["Actor"]["Attributes"]["name"] == sandbox_name(app))
    return float(second["timeNano"] - first["timeNano"]) / 1e6


def reaction(folder: pathlib.Path) -> None:
    with host(folder) as (engine, daemons):
        direct = Direct(engine)

        def life(is_direct: bool) -> tuple[float, float]:
            app = new_app(engine, "none")  # with an address to lose, the runner would stop by itself
            make, kill = partial(direct.make, app), partial(post, engine, sandbox_name(app), "kill")
            times = (
                follow(engine, app, "start", "start", make if is_direct else None),
                follow(engine, app, "kill", "die", kill if is_direct else None),
            )
            engine.wipe()
            return times

        ours, theirs = [], []
        for _ in range(8):
            controller = daemons.controller(program=RELEASE)
            ours += [life(False) for _ in range(5)]
            controller.stop()
            theirs += [life(True) for _ in range(5)]
        for index, what in enumerate(
            ["App's start event to sandbox running", "App's death to sandbox stopped"]
        ):
            row(
                what,
                statistics.median(times[index] for times in ours),
                "ms",
                "the same calls",
                statistics.median(times[index] for times in theirs),
            )


def cpu_seconds(pid: int) -> float:
    return int(pathlib.Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9


def idle(engine: Any, daemons: Any, apps: list[str]) -> None:
    controller, gateway = daemons.controller(program=RELEASE), start_gateway(daemons)
    for app in apps:
        gateway.output("true", app=app)
    time.sleep(15)  # what is measured is doing nothing
    before = cpu_seconds(controller.process.pid)
    time.sleep(60)
    row(
        "Controller's CPU, idle with 200 apps", (cpu_seconds(controller.process.pid) - before) / 60 * 100, "%"
    )
    for name, daemon in ("Controller", controller), ("Gateway", gateway):
        row(f"{name}'s RSS, idle with 200 apps", status_field(daemon.process.pid, "VmRSS") / 1024, "MiB")
    row("A runner's RSS", int(gateway.output("grep VmRSS /proc/1/status", app=apps[0]).split()[1]), "KiB")


def scale(folder: pathlib.Path) -> None:
    with host(folder) as (engine, daemons):
        direct = Direct(engine)
        apps: list[str] = []

        def per_app(action: Callable[[], object]) -> float:
            sidebox("clean", env=engine.env, program=RELEASE, timeout=600)
            return milliseconds(action) / len(apps)

        def directly(workers: int) -> float:
            with ThreadPoolExecutor(workers) as pool:
                return per_app(lambda: list(pool.map(direct.make, apps)))

        for count in 20, 200:
            while len(apps) < count:
                apps.append(new_app(engine))
                post(engine, apps[-1], "start")
            # Measured again, since the least of four readings is also the luckiest.
            best = min(2, 4, 8, 16, key=directly)
            theirs, ours = in_turn(
                5, partial(directly, best), partial(per_app, partial(converge_once, engine))
            )
            what = f"{count} running apps from nothing, per app"
            row(what, ours, "ms", f"the same calls, {best} at once", theirs)
        idle(engine, daemons, apps)
