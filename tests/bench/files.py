"""Copying files, against `docker cp`."""
import functools
import os
import pathlib
import random

from harness import RELEASE
from rig import host, in_turn, milliseconds, row, start_gateway


def copying(folder: pathlib.Path) -> None:
    tree = folder / "tree"
    for number in range(1000):
        file = tree / str(number // 100) / str(number)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(random.Random(number).randbytes(2000))
    with host(folder) as (engine, daemons):
        gateway = start_gateway(daemons)
        engine.app("-v", "data:/data", name="web")
        engine.app("-v", "other:/data", name="unrecorded", labels={"undo": "off"})
        tools = {"ours": functools.partial(gateway.cli, program=RELEASE), "theirs": engine.docker}

        def copy(name: str, app: str, is_inward: bool, is_on_disk: bool) -> float:
            remote = f"{app}:/data/{name}"
            paths = (f"{tree}/.", remote) if is_inward else (f"{remote}/.", folder / name)
            # Files that are still only in memory are cheaper to replace, and `docker cp` leaves them so.
            if is_on_disk:
                os.sync()
            return milliseconds(lambda: tools[name]("cp", *paths))

        for what, *how in (
            ("into a volume, over files on disk", "web", True, True),
            ("into a volume, over files copied a moment ago", "web", True, False),
            ("into a volume, over files copied a moment ago, unrecorded", "unrecorded", True, False),
            ("out of a volume, over files on disk", "web", False, True),
        ):
            measures = [functools.partial(copy, name, *how) for name in tools]
            in_turn(1, *measures)
            ours, theirs = in_turn(9, *measures)
            row(f"`cp` of 1,000 files {what}", ours, "ms", "`docker cp`", theirs)
