"""A configure beside `docker compose up -d`, and a snapshot beside `cp -a`."""
import os
import pathlib
import re
import shutil
import socket
import threading
import time
from collections.abc import Callable
from typing import Any

from harness import RELEASE, run, until
from harness.daemons import DEPLOY_KEY
from harness.site import AT_ONCE, Site
from rig import host, in_turn, milliseconds, row


def is_up(port: int) -> bool:
    with socket.socket() as client:
        client.settimeout(0.2)
        try:
            client.connect(("127.0.0.1", port))
            client.sendall(b"GET /passwd HTTP/1.0\r\n\r\n")
            return client.recv(4) == b"HTTP"
        except OSError:
            return False


def longest_gap(engine: Any, action: Callable[[], object]) -> float:
    """The most milliseconds between two answers of the app, as a visitor sees them."""
    answers: list[float] = []
    ended = threading.Event()

    def visit() -> None:
        with engine.in_network():
            while True:
                is_last = ended.is_set()
                if is_up(18080):
                    answers.append(time.perf_counter())
                    if is_last:
                        return
                time.sleep(0.005)

    visitor = threading.Thread(target=visit)
    visitor.start()
    until(lambda: answers)
    action()
    ended.set()
    visitor.join()
    return max(after - before for before, after in zip(answers, answers[1:])) * 1000


def downtime(folder: pathlib.Path) -> None:
    with host(folder) as (engine, daemons):
        site = Site(engine, folder / "shop")
        site.web("ports: ['127.0.0.1:18080:8080']", "volumes: [/data]", "environment: {MODE: a}")
        engine.shell("shop-web-1", "for n in $(seq 100); do head -c 100000 /dev/urandom >/data/$n; done")
        daemons.controller(program=RELEASE)
        deployer = daemons.gateway(program=RELEASE).using(DEPLOY_KEY)

        def compare(what: str, first: str, second: str, arguments: dict[str, Any]) -> None:
            def ours() -> float:
                return longest_gap(engine, lambda: deployer.call("configure_app", **arguments, **AT_ONCE))

            def theirs() -> float:
                site.write(re.sub(second, first, site.read()))
                return longest_gap(engine, site.up)

            times = in_turn(9, ours, theirs)
            row(f"The app is down for {what}", times[0], "ms", "`docker compose up -d`", times[1])

        compare("a new variable", "MODE: a", 'MODE: "?b"?', {"env": {"MODE": "b"}})
        compare("a new image, with a snapshot of 10 MB", "shop:1", "shop:2", {"image": "shop:2"})


def peak_of_chores(engine: Any, action: Callable[[], object]) -> float:
    """In MiB."""
    peak, worker = 0, threading.Thread(target=action)
    worker.start()
    while worker.is_alive():
        for item in engine.containers():
            if "sidebox.chore" in item["Labels"] and (found := engine.inspect(item["Id"])):
                path = f"/proc/{engine.pid}/root/proc/{found['State']['Pid']}/status"
                told = run("grep", "VmHWM", path, check=False).stdout.split()
                peak = max(peak, int(told[1]) if told else 0)
        time.sleep(0.05)
    return peak / 1024


def compare_copies(operator: Any, app: str, source: pathlib.Path, rounds: int) -> list[float]:
    """The milliseconds of a snapshot, of its pause, and of `cp -a`."""
    taken: dict[str, Any] = {}

    def whole() -> float:
        os.sync()
        took = milliseconds(lambda: taken.update(operator.call("snapshot", app=app, action="create")))
        operator.call("snapshot", action="remove", snapshot_id=taken["snapshot_id"])
        return took

    def plain() -> float:
        os.sync()
        took = milliseconds(lambda: run("cp", "-a", source, source.with_name("copy"), timeout=600))
        shutil.rmtree(source.with_name("copy"))
        return took

    return in_turn(rounds, whole, lambda: float(taken["paused_ms"]), plain)


def snapshots(folder: pathlib.Path) -> None:
    with host(folder) as (engine, daemons):
        operator = daemons.gateway(program=RELEASE).using(DEPLOY_KEY)
        (database := folder / "database").mkdir()
        run("dd", "if=/dev/urandom", f"of={database}/pages", "bs=1M", "count=1024")
        write = "dd if=/dev/urandom of=/data/pages bs=8k count=4 conv=notrunc seek=$((RANDOM * 3))"
        engine.app(f"-v{database}:/data", name="db", command=f"while :; do {write}; sleep 0.05; done")
        whole, pause, plain = compare_copies(operator, "db", database, 5)
        row("The pause of a busy database of 1 GiB", pause, "ms", "`cp -a`", plain)
        row("Its whole snapshot, which is then on the disk", whole, "ms", "`cp -a`", plain)
        engine.wipe()
        for count in 20_000, 200_000:
            files = folder / f"files{count}"
            for number in range(count):
                (files / str(number // 100)).mkdir(parents=True, exist_ok=True)
                (files / str(number // 100) / str(number)).write_bytes(os.urandom(2000))
            name = f"site{count}"
            engine.app(f"-v{files}:/data", name=name, command="while :; do date >/data/0/1; sleep 0.05; done")
            whole, pause, plain = compare_copies(operator, name, files, 5 if count == 20_000 else 3)
            row(f"A snapshot of {count:,} mostly idle files", whole, "ms", "`cp -a`", plain)
            row("Its pause", pause, "ms", "`cp -a`", plain)
        peak = peak_of_chores(engine, lambda: operator.call("snapshot", app=name, action="create"))
        row("The most memory that its copier takes", peak, "MiB")
