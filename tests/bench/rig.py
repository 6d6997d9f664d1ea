"""What the parts of the benchmark share. The Engines and daemons are the tests' own, which have no types."""
import contextlib
import json
import pathlib
import statistics
import time
from collections.abc import Callable, Iterator
from typing import Any

from harness import RELEASE, ROOT, environment, run, sidebox
from harness.daemons import Daemons
from harness.engine import Engine


@contextlib.contextmanager
def host(folder: pathlib.Path) -> Iterator[tuple[Any, Any]]:
    with Engine() as engine, Daemons(folder, engine.host) as daemons:
        yield engine, daemons


def start_gateway(daemons: Any, *flags: str, **options: Any) -> Any:
    """As in production: an optimised build, a keys file and an audit log."""
    keys = daemons.folder / "keys.json"
    name = f"key{len(daemons.started)}"
    key = sidebox("key", "create", name, "--scope=write", "--keys-file", keys, program=RELEASE).stdout.strip()
    gateway = daemons.gateway(
        "--keys-file", keys, "--audit-log", daemons.folder / "audit", *flags, program=RELEASE, **options
    )
    gateway.key = key
    return gateway


def load(way: str, clients: int, seconds: float, *targets: str, env: dict[str, Any]) -> dict[str, float]:
    result: dict[str, float] = json.loads(
        run(ROOT / "build/tests/bench/load", way, clients, seconds, *targets, env=environment(**env)).stdout
    )
    if result["errors"]:
        raise RuntimeError(f"{way}: {result}")
    return result


def milliseconds(action: Callable[[], object]) -> float:
    began = time.perf_counter()
    action()
    return (time.perf_counter() - began) * 1000


def in_turn(rounds: int, *measures: Callable[[], float]) -> list[float]:
    """The median of each. They take turns, so that a busy moment falls on all alike."""
    readings = [[measure() for measure in measures] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*readings)]


def figure(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:.3g}"


def row(what: str, ours: float, unit: str, baseline: str = "", theirs: float = 0) -> None:
    against = f"{baseline}: {figure(theirs)} {unit} | {figure(ours / theirs)}" if baseline else " | "
    print(f"| {what} | {figure(ours)} {unit} | {against} |", flush=True)
