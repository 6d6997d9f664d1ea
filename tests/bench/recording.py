"""What recording costs a command, in the real toolbox."""
import io
import json
import pathlib
import tarfile
from typing import Any

from harness import images, run
from rig import host, in_turn, load, milliseconds, row, start_gateway

FOLDERS, FILES = 200, 99  # with the folders, just within a change's 20,000 paths


def write_tar(path: pathlib.Path, files: dict[str, str]) -> None:
    with tarfile.open(path, "w:gz" if path.suffix == ".tgz" else "w") as tar:
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(text)
            tar.addfile(entry, io.BytesIO(text.encode()))


def write_inputs(folder: pathlib.Path) -> None:
    """A tree to unpack, and 100 packages of 30 files for npm, which thus needs no registry."""
    write_tar(
        folder / "tree.tar", {f"{d}/{f}": f"{d} {f}\n" * 200 for d in range(FOLDERS) for f in range(FILES)}
    )
    for number in range(100):
        files = {f"package/{f}.js": f"exports.n = {number + f};\n" * 100 for f in range(30)}
        files["package/package.json"] = json.dumps({"name": f"p{number}", "version": "1.0.0"})
        write_tar(folder / f"p{number}.tgz", files)
    dependencies = {f"p{number}": f"file:/inputs/p{number}.tgz" for number in range(100)}
    (folder / "package.json").write_text(json.dumps({"dependencies": dependencies}))


def compare(what: str, gateway: Any, rounds: int, command: str, tidy: str) -> None:
    def timed(app: str) -> float:
        gateway.output(tidy, app="off")
        run("sync")
        return milliseconds(lambda: gateway.output(command, app=app))

    recorded, bare = in_turn(rounds, lambda: timed("on"), lambda: timed("off"))
    row(what, recorded, "ms", "unrecorded", bare)


def recording(folder: pathlib.Path) -> None:
    (inputs := folder / "inputs").mkdir()
    write_inputs(inputs)
    with host(folder) as (engine, daemons):
        engine.docker("load", "-i", images.toolbox() / "image.tar", timeout=300)
        flags = (f"--state-dir={folder}/state",)
        gateway = start_gateway(daemons, *flags, env={"SIDEBOX_IMAGE": None})
        for mode in "on", "off":
            engine.app("-vdata:/data", f"-v{inputs}:/inputs:ro", name=mode, labels={"undo": mode, "cpus": 2})
            gateway.output("true", app=mode)

        def median(app: str) -> float:
            return load("rest", 1, 1, gateway.url, app, env=gateway.env)["median_ms"]

        recorded, bare = in_turn(7, lambda: median("on"), lambda: median("off"))
        row("`true`, recorded", recorded, "ms", "unrecorded", bare)
        install = (
            "cd $(mktemp -d); cp /inputs/package.json .; npm install --offline --no-audit --cache=$PWD/cache"
        )
        compare("`npm install` outside the mounts", gateway, 5, install, "true")
        compare(
            "Unpacking 20,000 paths onto a volume",
            gateway,
            5,
            "tar xf /inputs/tree.tar -C /data",
            "rm -rf /data/*",
        )

        def edit() -> float:
            return in_turn(100, lambda: milliseconds(lambda: gateway.output("date +%N >/data/f", app="on")))[
                0
            ]

        gateway.output("rm -rf /data/*; sync", app="off")
        on_empty = edit()
        gateway.output(
            "for n in 1 2 3 4 5; do mkdir /data/$n; tar xf /inputs/tree.tar -C /data/$n; done; sync",
            app="off",
        )
        row("A small edit among 100,000 files", edit(), "ms", "on an empty volume", on_empty)
