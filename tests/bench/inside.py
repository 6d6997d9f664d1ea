"""Working inside an app, and diagnosing a project."""
import json
import pathlib

from harness import RELEASE, script, until
from harness.daemons import OPERATE_KEY
from harness.engine import debugger_name
from incidents.faults import TwoAtOnce
from incidents.shop import IMAGE, SERVICES, Shop
from rig import host, in_turn, milliseconds, row, start_gateway


def command(folder: pathlib.Path) -> None:
    with host(folder) as (engine, daemons):
        engine.docker("import", script("debian-rootfs"), "debian")
        operator = start_gateway(daemons).using(OPERATE_KEY)
        for image, shell in ("debian", "bash"), ("busybox", "sh"):
            engine.app(name=image, image=image, command=["sleep", "1000"])

            def call() -> float:
                return milliseconds(lambda: operator.output("true", app=image, **{"in": "app"}))

            call()
            ours, theirs = in_turn(
                15,
                lambda: in_turn(50, call)[0],
                lambda: milliseconds(lambda: engine.docker("exec", image, shell, "-c", "true")),
            )
            row(f"`true` in the app, {image} {shell}", ours, "ms", "`docker exec`", theirs)


def diagnosis(folder: pathlib.Path) -> None:
    with host(folder) as (engine, daemons):
        shop = Shop(engine, folder)
        shop.up()
        daemons.controller("--image", IMAGE, program=RELEASE)
        apps = {name: engine.inspect(f"shop-{name}-1")["Id"] for name in SERVICES}
        engine.converge(*apps.values())
        gateway = start_gateway(daemons, "--image", IMAGE)

        def warm() -> float:
            return milliseconds(lambda: gateway.call("diagnose", project="shop"))

        def cold() -> float:
            for app in apps.values():
                engine.api("POST", f"/containers/{debugger_name(app)}/stop")
            until(lambda: len(engine.containers()) == 2 * len(apps))
            return warm()

        def by_hand() -> float:
            return milliseconds(
                lambda: [shop.docker(verb, name) for name in apps for verb in ("inspect", "logs", "top")]
            )

        def size() -> float:
            return len(json.dumps(gateway.call("diagnose", project="shop"), separators=(",", ":")))

        first, again, theirs = in_turn(7, cold, warm, by_hand)
        for what, ours in ("with no debugger running", first), ("again", again):
            row(
                f"Diagnosis of five services, {what}",
                ours,
                "ms",
                "`docker inspect`, `logs` and `top`",
                theirs,
            )
        row("Its size, healthy", size(), "bytes")
        TwoAtOnce.cause(shop)
        shop.is_well()
        row("Its size, with two faults", size(), "bytes")
