"""No app stays paused, and a restore leaves the old data or the new, whatever fails."""
import contextlib
import os
import signal
import threading

import pytest

from harness import until
from harness.copies import die_at_every_write, snapshot, snapshots, tree_of
from harness.daemons import OPERATE_KEY
from harness.site import stored_step


def guard_of(gateway):
    pid = gateway.process.pid
    with open(f"/proc/{pid}/task/{pid}/children") as children:
        return int(children.read())


@pytest.mark.parametrize("fault", ["killed", "frozen", "killed with its guard"])
def test_app_is_not_left_paused(engine, proxy, daemons, app, fault):
    paused, once = threading.Event(), threading.Lock()

    def strike(exchange):
        if not exchange.path.endswith("/pause") or not once.acquire(blocking=False):
            return exchange.forward()
        exchange.ask()
        assert engine.state("web") == "paused"
        if fault == "killed with its guard":
            os.kill(guard_of(gateway), signal.SIGKILL)
        gateway.process.send_signal(signal.SIGSTOP) if fault == "frozen" else gateway.kill()
        paused.set()

    if fault == "killed with its guard":
        daemons.controller()
    gateway = daemons.gateway(host=proxy(strike).host)
    with contextlib.closing(
        gateway.using(OPERATE_KEY).begin("snapshot", action="create", max_pause_seconds=1)
    ):
        until(paused.is_set)
        until(lambda: engine.state("web") == "running")
    gateway.kill()
    gateway = daemons.gateway()
    until(lambda: stored_step(gateway)[1] == "ended")
    assert len(snapshots(gateway.using(OPERATE_KEY))) == 1 and engine.state("web") == "running"


def test_past_the_longest_pause_the_app_goes_on_and_nothing_is_kept(engine, operator):
    engine.app(
        "-vdata:/data", name="web", command="while :; do head -c 50000000 /dev/zero 1<>/data/hot; done"
    )
    refusal = operator.refusal("snapshot", action="create", max_pause_seconds=0.001)
    assert "max_pause_seconds" in refusal.message and "No snapshot was taken" in refusal.message
    assert engine.state("web") == "running" and list(engine.volumes()) == ["data"]


def test_full_disk_leaves_the_present_data(engine, operator):
    engine.docker("volume", "create", "-otype=tmpfs", "-odevice=tmpfs", "-oo=size=3m", "tiny")
    engine.container("-vtiny:/tiny:ro", name="holder")
    engine.app("-vtiny:/tiny", "-vdata:/data", "--restart=always", name="web")
    engine.shell("web", "head -c 2000000 /dev/urandom >/tiny/old; echo old >/data/file")
    taken = snapshot(operator)
    engine.shell("web", "mv /tiny/old /tiny/new; echo new >/data/file")
    refusal = operator.refusal("snapshot", action="restore", snapshot_id=taken["snapshot_id"])
    assert "/tiny" in refusal.message and "present data, whole" in refusal.message
    assert (
        engine.shell("web", "ls -A /tiny /data; cat /data/file").stdout
        == "/data:\nfile\n\n/tiny:\nnew\nnew\n"
    )
    assert engine.inspect("web")["HostConfig"]["RestartPolicy"]["Name"] == "always"
    assert len(snapshots(operator)) == 1 and len(engine.volumes()) == 3


@pytest.mark.slow
@pytest.mark.parametrize("step", [pytest.param("stage", marks=pytest.mark.soak), "swap"])
def test_gateway_may_die_at_every_write_of_a_restore(engine, proxy, daemons, data, tmp_path, step):
    (tmp_path / "other").mkdir()
    engine.app(f"-v{data}:/data", f"-v{tmp_path}/other:/other", "--restart=always", name="web")
    gateway = daemons.gateway()
    old, taken = tree_of(data), snapshot(gateway.using(OPERATE_KEY))
    gateway.stop()
    engine.shell("web", "echo new | tee /data/app.conf /data/new /other/new")
    new = tree_of(data)

    def app_never_runs_on_a_mixture():
        if engine.state("web") == "running":
            assert (data / "new").exists() == (tmp_path / "other/new").exists()

    operator, job, steps = die_at_every_write(
        daemons,
        proxy,
        OPERATE_KEY,
        "snapshot",
        [step],
        app_never_runs_on_a_mixture,
        action="restore",
        snapshot_id=taken["snapshot_id"],
    )
    result = operator.call("job", action="output", job_id=job)
    assert steps == {step} and "wholly that of the snapshot" in result["note"]
    assert tree_of(data) == old and os.listdir(tmp_path / "other") == []
    now = engine.inspect("web")
    assert now["State"]["Running"] and now["HostConfig"]["RestartPolicy"]["Name"] == "always"
    operator.call("snapshot", action="restore", snapshot_id=result["replaced_snapshot_id"])
    assert {**tree_of(data), ".": None} == {**new, ".": None}
    until(lambda: not [item for item in engine.containers() if "sidebox.chore" in item["Labels"]])
    assert len(engine.volumes()) == 3
