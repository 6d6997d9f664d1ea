"""Running commands: one at a time, many at once, and with much output."""
import functools
import pathlib
import shlex
from concurrent.futures import ThreadPoolExecutor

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
        engine.app(name="other")
        for name in ("web", "other"):
            gateway.output("true", app=name)
        env = {**engine.env, **gateway.env}
        source = "dd if=/dev/zero bs=1M count=1024 status=none"
        pipelines = {"out of": f"{{}} {source} | wc -c", "through `cat` in": f"{source} | {{}} cat | wc -c"}
        prefixes = f"{shlex.quote(str(RELEASE))} exec web", f"docker exec -i {sandbox_name(app)}"

        def stream(command: str) -> None:
            if int(run("sh", "-c", command, env=environment(**env)).stdout) != 2**30:
                raise RuntimeError(f"{command} lost data")

        def rate(command: str) -> float:
            return 1024 / milliseconds(lambda: stream(command)) * 1000

        def small_command(name: str = "web") -> float:
            return load("rest", 1, 1, gateway.url, name, env=env)["median_ms"]

        def is_streaming() -> bool:
            return any(job["running"] for job in gateway.call("job", app="web", action="list")["jobs"])

        def small_command_beside(command: str, name: str) -> float:
            with ThreadPoolExecutor() as pool:
                streamed = pool.submit(stream, command)
                until(is_streaming)
                took = small_command(name)
                if streamed.done():
                    raise RuntimeError("the stream ended before the measurement did")
                streamed.result()
            return took

        for what, pipeline in pipelines.items():
            commands = [pipeline.format(prefix) for prefix in prefixes]
            ours, theirs = in_turn(9, *(functools.partial(rate, command) for command in commands))
            row(f"1 GiB {what} a sandbox", ours, "MiB/s", "`docker exec`", theirs)
            # In another sandbox, a command shares the cores with the stream, but not its link.
            beside = [functools.partial(small_command_beside, commands[0], name) for name in ("web", "other")]
            same, other, idle = in_turn(5, *beside, small_command)
            row(f"`true` during 1 GiB {what} the same sandbox", same, "ms", "idle", idle)
            row(f"`true` during 1 GiB {what} another sandbox", other, "ms", "idle", idle)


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
