"""One key's calls, while another key uses all that it may."""
import json
import pathlib
from collections.abc import Callable
from typing import Any

from harness import status_field, until
from harness.greed import HUNG_SERVER, Greed
from harness.keys import KeysFile
from rig import host, in_turn, load, row, start_gateway


def hold_everything(greed: Any, job: str) -> None:
    greed.idle_connections(512)
    greed.unread_answers(5, "/data/zeroes")
    for _ in range(48):
        greed.stream(json.dumps({"command": "exec cat /dev/zero"}).encode())
    greed.calls(15, "exec_command", command="exec sleep 1000")
    greed.calls(64, "check_connectivity", target="http://localhost:9000", timeout_seconds=30)
    greed.stalled_uploads(3)
    for _ in range(3):
        greed.stream(b" " * (2**21 - 1), missing=1)
    greed.calls(140, "job", action="output", job_id=job, wait_seconds=100)


def greedy_key(folder: pathlib.Path) -> None:
    with host(folder) as (engine, daemons):
        gateway = start_gateway(daemons)
        greedy = gateway.using(KeysFile(folder / "keys.json").create("greedy"))
        engine.app("-v", "data:/data", command=HUNG_SERVER)
        gateway.output("truncate -s 1M /data/zeroes")
        job = greedy.exec("exec sleep 1000", background=True)["job_id"]

        def median() -> float:
            return load("rest", 1, 2, gateway.url, "", env=gateway.env)["median_ms"]

        def beside(use: Callable[[Any], object], calls: int) -> float:
            with Greed(greedy) as greed:
                use(greed)
                until(lambda: gateway.metric("sidebox_open_calls") == calls)
                median()  # the unread streams fill their buffers meanwhile
                took = median()
            until(lambda: len(gateway.processes()) == 1 and gateway.metric("sidebox_open_calls") == 0)
            return took

        idle, held, busy = in_turn(
            5,
            median,
            lambda: beside(lambda greed: hold_everything(greed, job), 256),
            lambda: beside(lambda greed: greed.calls(63, "exec_command", command="while :; do :; done"), 63),
        )
        row("`true`, while another key holds every share", held, "ms", "idle", idle)
        row("`true`, while another key's 63 jobs spin in the same sandbox", busy, "ms", "idle", idle)
        row("The gateway's peak memory meanwhile", status_field(gateway.process.pid, "VmHWM") / 1024, "MiB")
