"""App churn and tool calls together: no wrong answer, and nothing leaked."""
import collections
import os
import random
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import RELEASE, SANITIZED, status_field, until
from harness.daemons import Refused

CHURNED, STEADY = ["churn0", "churn1", "churn2"], "steady"
LONG = int(os.environ.get("SOAK_SECONDS", 1200))
WHEN_CHURNED = {"app_not_found", "app_not_running", "sandbox_restarted", "unavailable"}


def make_app(engine, name):
    return engine.app(
        "-v",
        "/data",
        name=name,
        command=f"echo {name} >/tmp/index.html; exec httpd -f -p 8080 -h /tmp",
        labels={"env.APP": name},
    )


def churn(engine, dice):
    name = dice.choice(CHURNED)
    verb = dice.choice(["restart", "stop", "start", "start", "replace"])
    if verb == "replace":
        engine.docker("rm", "-fv", name)
        make_app(engine, name)
    else:
        engine.docker(verb, name)
    return "churn"


def use(gateway, name, dice):
    word, kind = f"{dice.getrandbits(64):x}", dice.randrange(6)
    if kind == 0:
        gateway.call("write_file", app=name, path=f"/data/{word}", content=word)
        assert gateway.call("read_file", app=name, path=f"/data/{word}")["content"] == word
        gateway.exec(f"rm /data/{word}", app=name)
    elif kind == 1:
        job = gateway.exec("sleep 1000 & sleep 1000", app=name, background=True, timeout_seconds=5)["job_id"]
        assert not gateway.call("job", app=name, action="kill", job_id=job)["running"]
    elif kind == 2:
        gateway.begin("exec_command", app=name, command="sleep 1000").close()
    elif kind == 3:
        assert gateway.call("inspect_app", app=name)["app"] == name
    elif kind == 4 and name == STEADY and dice.random() < 0.1:
        assert gateway.cli("exec", name, "cat", input=word).stdout == word
    else:
        assert gateway.output(f"echo $APP {word}", app=name) == f"{name} {word}\n"


def call(gateway, dice):
    name = dice.choice([*CHURNED, STEADY])
    try:
        use(gateway, name, dice)
        return "answered"
    except Refused as refusal:
        # A replaced app has a new volume and no jobs.
        assert name != STEADY and refusal.code in WHEN_CHURNED | {"not_found"}, refusal
        return refusal.code


def stir(engine, gateway, seconds, seed):
    def work(number):
        dice, end, outcomes = (
            random.Random(f"{seed} {number}"),
            time.monotonic() + seconds,
            collections.Counter(),
        )
        while time.monotonic() < end:
            outcomes[call(gateway, dice) if number else churn(engine, dice)] += 1
        return outcomes

    with ThreadPoolExecutor(4) as pool:
        return sum(pool.map(work, range(4)), collections.Counter())


def settle(engine, gateway):
    for name in *CHURNED, STEADY:
        engine.docker("start", name)
        until(lambda: gateway.exec("timeout 5 wget -qO- localhost:8080", app=name)["stdout"] == name + "\n")
        until(lambda: gateway.processes(app=name) == [])
    for name in *CHURNED, STEADY:
        gateway.call("inspect_app", app=name)  # so that each has its sandbox and its debugger

    def count_containers():
        """A read of an app that is down leaves its rescue container for a while."""
        return sum(not item["Names"][0].endswith("-rescue") for item in engine.containers())

    until(lambda: (count_containers(), len(engine.volumes())) == (12, 4))
    assert int(gateway.output("ls /proc/1/fd | wc -l", app=STEADY)) < 20


def allocated_kb(daemon):
    """Without the pages of its program files, which the kernel may drop, and so hide a leak."""
    return status_field(daemon.process.pid, "RssAnon")


# The sanitizers' quarantine takes long to fill, so a short run of that build shows only the leaks that
# it reports at its exit. The plain build shows that memory is flat.
@pytest.mark.parametrize(
    "seconds, program, growth_kb",
    [
        pytest.param(6, SANITIZED, None, id="quick sanitized"),
        pytest.param(LONG, SANITIZED, 20000, id="sanitized", marks=pytest.mark.soak),
        pytest.param(LONG, RELEASE, 1000, id="plain", marks=pytest.mark.soak),
    ],
)
def test_soak(engine, daemons, tmp_path, capsys, seconds, program, growth_kb):
    # Once changes and activity expire as fast as they come, any growth is a leak.
    both = daemons.controller(program=program), daemons.gateway(
        "--keep=30s", "--audit-log", tmp_path / "audit", program=program
    )
    gateway = both[1]
    for name in *CHURNED, STEADY:
        make_app(engine, name)
    outcomes, readings = collections.Counter(), []
    for seed, share in enumerate([0.25, 0.75]):
        outcomes += stir(engine, gateway, seconds * share, seed)
        settle(engine, gateway)
        readings.append([(allocated_kb(daemon), daemon.descriptors) for daemon in both])
    with capsys.disabled():
        print(f"\n{dict(outcomes)}")
        print(f"(kB, descriptors) of controller and gateway: {readings[0]}, then {readings[1]}")
    assert outcomes["answered"] > 20 and outcomes["churn"] > 1
    for daemon, (memory_before, files_before), (_, files) in zip(both, *readings):
        assert files <= files_before + 12  # idle connections
        if growth_kb:
            # What was freed goes back to the kernel only now and then. What leaked never does.
            until(lambda: allocated_kb(daemon) - memory_before < growth_kb)
