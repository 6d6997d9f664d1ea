"""Diagnosing many apps, and what their history costs. BEFORE names an earlier sidebox to compare with."""
import os
import pathlib
from collections.abc import Callable
from typing import Any

from harness import RELEASE, until
from harness.engine import debugger_name
from rig import host, in_turn, milliseconds, row

CHATTY = "seq 300 | sed 's/^/a line of about the usual length in a log, numbered /'; exec httpd -f -p 8080"


def diagnose_forty(engine: Any, daemons: Any) -> None:
    apps = [engine.app("-p8080", command=CHATTY) for _ in range(40)]
    programs = [RELEASE, *map(pathlib.Path, os.environ.get("BEFORE", "").split())]

    def measure(program: pathlib.Path, is_warm: bool) -> Callable[[], float]:
        def once() -> float:
            gateway = daemons.gateway(
                "--state-dir", daemons.folder / str(programs.index(program)), program=program
            )
            gateway.call("diagnose")  # so that each sandbox has this program's runner
            for app in [] if is_warm else apps:
                engine.api("POST", f"/containers/{debugger_name(app)}/stop")
            until(lambda: is_warm or not any("debug" in one["Names"][0] for one in engine.containers()))
            took = milliseconds(lambda: gateway.call("diagnose"))
            gateway.stop()
            return took

        return once

    for what, is_warm in ("with no debugger running", False), ("again", True):
        ours, *theirs = in_turn(3, *(measure(program, is_warm) for program in programs))
        row(f"Diagnosis of 40 web apps, {what}", ours, "ms", "before" if theirs else "", sum(theirs))


def diagnose_noisy_project(engine: Any, daemons: Any) -> None:
    """Each app has as many kinds of error, and as many pages, as a diagnosis reads."""
    noise = "for n in $(seq 249); do w=$(echo $n | tr 0-9 a-j); echo ERROR connect to $w:1 refused;"
    noise += ' echo \\"GET /$w HTTP/1.1\\" 502 1; done; exec sleep 1000'
    apps = [engine.app("--label=com.docker.compose.project=noisy", command=noise) for _ in range(20)]
    until(lambda: all(engine.docker("logs", app).stdout.count("\n") == 498 for app in apps))
    gateway = daemons.gateway(program=RELEASE)
    took = in_turn(3, lambda: milliseconds(lambda: gateway.call("diagnose")))[0]
    row("Diagnosis of 20 apps that log 500 different errors each", took, "ms")
    gateway.stop()


def many_apps(folder: pathlib.Path) -> None:
    with host(folder) as (engine, daemons):
        diagnose_forty(engine, daemons)
        engine.wipe()
        diagnose_noisy_project(engine, daemons)
        engine.wipe()
        gateway = daemons.gateway(program=RELEASE)
        empty = gateway.memory_kb / 1024
        apps = [engine.app("--network=none", command=CHATTY) for _ in range(200)]
        for app in apps:
            for limit in 100, 101:
                engine.api("POST", f"/containers/{app}/update", {"PidsLimit": limit})
            engine.api("POST", f"/containers/{app}/restart?t=0")
        took = milliseconds(lambda: gateway.call("history"))
        row(
            "The gateway with 200 idle apps and their history",
            gateway.memory_kb / 1024,
            "MiB",
            "none",
            empty,
        )
        row("The history of all 200", took, "ms")
