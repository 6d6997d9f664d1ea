"""QEMU, as the host sees it."""

import collections
import contextlib
import pathlib

from .engine import sandbox_name
from .images import GUEST

IN_VM = {"isolation": "vm", "image": GUEST, "memory": "400m"}
BOOT_ID = "cat /proc/sys/kernel/random/boot_id"
PROGRAM = "/usr/bin/qemu-system-x86_64"
CAPABILITIES = {0: "CHOWN", 1: "DAC_OVERRIDE", 3: "FOWNER"}

# `confinement` is the uid, the capabilities that it could ever have, and its seccomp filters.
Qemu = collections.namedtuple("Qemu", "pid words confinement")


def qemu_of(engine, app):
    container = engine.sandbox(app)["Id"]
    for process in pathlib.Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            words = (process / "cmdline").read_text().split("\0")
            if words[0].startswith(PROGRAM) and container in (process / "cgroup").read_text():
                break
    else:
        raise AssertionError(f"{sandbox_name(app)} has no QEMU")
    status = dict(line.split(":\t") for line in (process / "status").read_text().splitlines())
    capabilities = {CAPABILITIES.get(bit, bit) for bit in range(64) if int(status["CapBnd"], 16) >> bit & 1}
    inherited = dict(line.split(":\t") for line in pathlib.Path("/proc/self/status").read_text().splitlines())
    filters = int(status["Seccomp_filters"]) - int(inherited["Seccomp_filters"])
    return Qemu(int(process.name), words, (int(status["Uid"].split()[1]), capabilities, filters))


@contextlib.contextmanager
def replace_qemu(engine, image, script):
    """Meanwhile, the VM image runs this shell script before QEMU."""
    real = engine.api("GET", f"/images/{image}/json")[1]["Id"]
    wrapper = f'#!/bin/sh\n{script}\nexec {PROGRAM}.real "$@"\n'
    install = f"mv {PROGRAM} {PROGRAM}.real && cat >{PROGRAM} && chmod +x {PROGRAM}"
    engine.docker("run", "-i", "--name=wrapping", "--network=none", image, "sh", "-c", install, input=wrapper)
    engine.docker("commit", "wrapping", image)
    engine.docker("rm", "wrapping")
    try:
        yield
    finally:
        engine.docker("tag", real, image)
