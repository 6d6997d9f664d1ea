"""`make bench`: every row beside its baseline, from one run. `make bench ROWS=latency` runs one part."""
import pathlib
import sys
import tempfile

import commands
import console
import files
import history
import inside
import lasting
import lifecycle
import nodes
import recording
import shares
import tiers

PARTS = {
    "latency": commands.latency,
    "user": commands.as_app_user,
    "inside": inside.command,
    "diagnosis": inside.diagnosis,
    "history": history.many_apps,
    "throughput": commands.throughput,
    "streaming": commands.streaming,
    "copying": files.copying,
    "recording": recording.recording,
    "downtime": lasting.downtime,
    "snapshots": lasting.snapshots,
    "console": console.console,
    "tiers": tiers.tiers,
    "reaction": lifecycle.reaction,
    "scale": lifecycle.scale,
    "floods": commands.floods,
    "shares": shares.greedy_key,
    "forwarding": nodes.forwarding,
    "fan-out": nodes.fan_out,
}


def main(names: list[str]) -> None:
    if unknown := set(names) - set(PARTS):
        sys.exit(f"There is no part {', '.join(unknown)}; the parts are {', '.join(PARTS)}.")
    print("| What | sidebox | Baseline | Ratio |\n|---|---|---|---|")
    for name in names or PARTS:
        with tempfile.TemporaryDirectory() as folder:
            PARTS[name](pathlib.Path(folder))


if __name__ == "__main__":
    main(sys.argv[1:])
