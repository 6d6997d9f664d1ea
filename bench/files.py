"""Copying files, against `docker cp`."""
import functools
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
        ours = functools.partial(gateway.cli, "cp", program=RELEASE)
        theirs = functools.partial(engine.docker, "cp")
        for what, paths in (
            ("into a volume", lambda name: (f"{tree}/.", f"web:/data/{name}")),
            ("out of a volume", lambda name: (f"web:/data/{name}/.", folder / name)),
        ):
            ours(*paths("ours"))
            theirs(*paths("theirs"))
            took, baseline = in_turn(
                9,
                lambda: milliseconds(lambda: ours(*paths("ours"))),
                lambda: milliseconds(lambda: theirs(*paths("theirs"))),
            )
            row(f"`cp` of 1,000 files over existing ones, {what}", took, "ms", "`docker cp`", baseline)
