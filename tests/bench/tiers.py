"""The tiers of isolation side by side, and a virtual machine against a bare boot of its guest."""

import functools
import os
import pathlib
import re
import socket
import subprocess
import time
from typing import Any

from harness import images, run, script
from harness.daemons import Daemons
from harness.engine import Engine, sandbox_name
from harness.vm import qemu_of
from rig import in_turn, load, milliseconds, row, start_gateway

TIERS = {
    "a container": {},
    "gVisor": {"runtime": "runsc", "network": "none"},
    "an emulated VM": {"isolation": "vm"},
}


def bare_boot(qemu: Any, folder: pathlib.Path) -> float:
    """A running machine's own command line and initramfs, with a fresh disk, until its runner speaks."""
    initramfs, disk = (
        int(re.findall(rf"{before}/proc/self/fd/(\d+)", " ".join(qemu.words))[0])
        for before in ("-initrd ", "file=")
    )
    enter = ["nsenter", "-t", str(qemu.pid), "-m", "-n"]
    ours, relay = socket.socketpair()
    kept, console = socket.socketpair()
    with ours, relay, kept, console, open(folder / "disk", "w+b") as fresh:
        fresh.truncate(os.path.getsize(f"/proc/{qemu.pid}/fd/{disk}"))
        run("mke2fs", "-q", "-t", "ext4", "-O", "^has_journal,^resize_inode", fresh.name)
        with open(f"/proc/{qemu.pid}/fd/{initramfs}", "rb") as archive:
            changes = {
                rf"^/proc/self/fd/{initramfs}$": f"/proc/self/fd/{archive.fileno()}",
                rf"file=/proc/self/fd/{disk}$": f"file=/proc/self/fd/{fresh.fileno()}",
                r"id=relay,fd=\d+": f"id=relay,fd={relay.fileno()}",
                r"id=console,fd=\d+": f"id=console,fd={console.fileno()}",
            }
            words = [
                functools.reduce(lambda word, change: re.sub(*change, word), changes.items(), word)
                for word in qemu.words
                if word
            ]
            # The container's /proc does not know a process from outside.
            with_proc = ["unshare", "--mount-proc", "-p", "-f", "--kill-child"]
            passed = [archive.fileno(), fresh.fileno(), relay.fileno(), console.fileno()]
            began = time.perf_counter()
            machine = subprocess.Popen(enter + with_proc + words, pass_fds=passed)
            ours.settimeout(120)
            try:
                ours.recv(1)
                return (time.perf_counter() - began) * 1000
            finally:
                machine.kill()
                machine.wait()


def memory_mib(engine: Any, app: str) -> float:
    """As `docker stats` counts it."""
    memory = engine.api("GET", f"/containers/{sandbox_name(app)}/stats?stream=0")[1]["memory_stats"]
    return float(memory["usage"] - memory["stats"]["inactive_file"]) / 2**20


def tiers(folder: pathlib.Path) -> None:
    runsc = folder / "runsc"
    runsc.write_text(f'#!/bin/sh\nexec {script("unpack", "extras")}/runsc --network=none "$@"\n')
    runsc.chmod(0o755)
    with Engine("new", f"--add-runtime=runsc={runsc}") as engine, Daemons(folder, engine.host) as daemons:
        images.load_vm(engine)
        gateway = start_gateway(daemons, "--allow=runtime:runsc", f"--image={images.GUEST}")

        def start(labels: dict[str, str]) -> float:
            app = engine.app(labels=labels)
            took = milliseconds(lambda: gateway.output("true", app=app))
            engine.docker("rm", "-f", app, sandbox_name(app))
            return took

        def warm(way: str, *targets: str) -> float:
            return load(way, 1, 1, *targets, env={**engine.env, **gateway.env})["median_ms"]

        apps = {name: engine.app(labels=labels) for name, labels in TIERS.items()}
        for app in apps.values():
            gateway.output("true", app=app)
        qemu, plain = qemu_of(engine, apps["an emulated VM"]), sandbox_name(apps["a container"])
        starts = (functools.partial(start, labels) for labels in TIERS.values())
        *started, bare = in_turn(5, *starts, lambda: bare_boot(qemu, folder))
        *commands, by_exec = in_turn(
            5,
            *(functools.partial(warm, "rest", gateway.url, app) for app in apps.values()),
            lambda: milliseconds(lambda: engine.docker("exec", plain, "sh", "-c", "true")),
        )
        for (name, app), took, command in zip(apps.items(), started, commands):
            against = ("bare QEMU boot", bare) if "VM" in name else ("", 0)
            row(f"Start to first command in {name}", took, "ms", *against)
            row(f"Warm `true` in {name}", command, "ms", "`docker exec` in a container", by_exec)
            row(f"Idle memory of {name}", memory_mib(engine, app), "MiB")
