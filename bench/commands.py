"""Running commands: one at a time, many at once, and with much output."""
import functools
import pathlib
import shlex

from harness import RELEASE, environment, run, script, until
from harness.engine import sandbox_name
from rig import host, in_turn, load, milliseconds, row, start_gateway


def latency(folder: pathlib.Path) -> None:
    with host(folder) as (engine, daemons):
        engine.docker("import", script("debian-rootfs"), "debian")
        gateway = start_gateway(daemons)
        env = {**engine.env, **gateway.env}

        def median(way: str, *targets: str) -> float:
            return load(way, 1, 1, *targets, env=env)["median_ms"]

        for shell, image, program in ("bash", "debian", "/bin/bash"), ("sh", "busybox", "/bin/busybox"):
            sandbox = sandbox_name(engine.app(name=image, labels={"image": image}))
            gateway.output("true", app=image)
            rest, mcp, spawn, api, cli = in_turn(
                7,
                lambda: median("rest", gateway.url, image),
                lambda: median("mcp", gateway.url, image),
                lambda: median("spawn", program, shell),
                lambda: median("exec", "-", sandbox),
                lambda: milliseconds(lambda: engine.docker("exec", sandbox, shell, "-c", "true")),
            )
            for name, theirs in ("exec API", api), ("`docker exec`", cli), ("bare spawn", spawn):
                row(f"`true` through REST, {image} {shell}", rest, "ms", name, theirs)
            row(f"`true` through MCP, {image} {shell}", mcp, "ms", "bare spawn", spawn)


def as_app_user(folder: pathlib.Path) -> None:
    with host(folder) as (engine, daemons):
        gateway = start_gateway(daemons)
        engine.app("--user=web")
        gateway.output("true", user="app")
        as_app, plain = in_turn(
            1000,
            lambda: milliseconds(lambda: gateway.output("true", user="app")),
            lambda: milliseconds(lambda: gateway.output("true")),
        )
        row('`true` with `user: "app"`', as_app, "ms", "without", plain)


def throughput(folder: pathlib.Path) -> None:
    with host(folder) as (engine, daemons):
        gateway = start_gateway(daemons)
        apps = [engine.app() for _ in range(10)]
        for app in apps:
            gateway.output("true", app=app)
        ours, theirs = in_turn(
            3,
            lambda: load("rest", 32, 4, gateway.url, *apps, env=gateway.env)["per_second"],
            lambda: load("exec", 32, 4, "-", *map(sandbox_name, apps), env=engine.env)["per_second"],
        )
        row("Commands, 32 clients, 10 sandboxes", ours, "/s", "exec API", theirs)


def streaming(folder: pathlib.Path) -> None:
    with host(folder) as (engine, daemons):
        gateway = start_gateway(daemons)
        app = engine.app(name="web")
        gateway.output("true")
        source = "dd if=/dev/zero bs=1M count=1024 status=none"

        def rate(pipeline: str, prefix: str) -> float:
            def stream() -> None:
                counted = run(
                    "sh", "-c", pipeline.format(prefix), env=environment(**engine.env, **gateway.env)
                )
                if int(counted.stdout) != 2**30:
                    raise RuntimeError(f"{pipeline} lost data")

            return 1024 / milliseconds(stream) * 1000

        prefixes = f"{shlex.quote(str(RELEASE))} exec web", f"docker exec -i {sandbox_name(app)}"
        for what, pipeline in ("out of", f"{{}} {source} | wc -c"), (
            "through `cat` in",
            f"{source} | {{}} cat | wc -c",
        ):
            ours, theirs = in_turn(3, *(functools.partial(rate, pipeline, prefix) for prefix in prefixes))
            row(f"1 GiB {what} a sandbox", ours, "MiB/s", "`docker exec`", theirs)


def floods(folder: pathlib.Path) -> None:
    """What use of the sandbox costs the app's stop."""
    with host(folder) as (engine, daemons):
        gateway = start_gateway(daemons, "--debugger=off")
        app = engine.app(command="[ -e /big ] || truncate -s 5G /big; exec sleep 1000")

        def stop(tool: str = "", count: int = 0, **arguments: object) -> float:
            engine.docker("start", app)
            until(lambda: gateway.output("echo up"))
            calls = [gateway.begin(tool, **arguments) for _ in range(count)]
            gateway.output("true")
            took = milliseconds(lambda: engine.api("POST", f"/containers/{app}/stop"))
            for call in calls:
                call.close()
            return took

        idle, writers, readers = in_turn(
            5,
            stop,
            lambda: stop("exec_command", 20, command="yes"),
            lambda: stop("read_file", 50, path="/big", offset=8000000),
        )
        row("The app's stop, beside 20 endless writers", writers, "ms", "idle", idle)
        row("The app's stop, during 50 reads of its image", readers, "ms", "idle", idle)
