"""Crashes and full disks never leave a change that wrongly claims to be undoable."""

import contextlib
import fcntl
import http.client
import itertools
import os
import socket
import sqlite3
import threading

import pytest

from harness import run, sidebox, until
from harness.changes import open_folder, small_disk
from harness.daemons import Refused
from harness.engine import sandbox_name
from harness.proxy import pump, read_head
from harness.trees import snapshot

EDIT = "cd /data; echo new >large; rm small; mkdir d; touch d/f"


def plant(data):
    run("sh", "-ec", "rm -rf *; yes old | head -c 2500000 >large; echo old >small", cwd=data)
    return snapshot(data)


@pytest.fixture
def data(tmp_path):
    (tmp_path / "data").mkdir()
    return tmp_path / "data"


class Tripwire:
    """A proxy's rule that acts instead of passing on a gateway's nth write to a runner."""

    def __init__(self):
        self.left, self.action = 0, None

    def __call__(self, exchange):
        if "\r\nUpgrade:" not in exchange.head:
            return exchange.forward()
        exchange.upstream = socket.socket(socket.AF_UNIX)
        exchange.upstream.connect(str(exchange.engine_socket))
        exchange.upstream.sendall(exchange.head.encode("latin-1") + b"\r\n\r\n" + exchange.body)
        threading.Thread(target=self.watch, args=(exchange,), daemon=True).start()
        exchange.answer(*read_head(exchange.upstream))
        pump(exchange.upstream, exchange.client)

    def watch(self, exchange):
        with contextlib.suppress(OSError):
            while piece := exchange.client.recv(1 << 20):
                # The pieces of a large message would each be a step.
                self.left -= len(piece) < 1000
                if self.left == 0 and self.action:
                    action, self.action = self.action, None
                    action()
                    break
                exchange.upstream.sendall(piece)
            exchange.upstream.shutdown(socket.SHUT_RDWR)


@pytest.mark.slow
@pytest.mark.parametrize("victim", ["gateway", "sandbox"])
def test_kill_at_each_step(engine, proxy, daemons, data, tmp_path, victim):
    app, wire = engine.app(f"-v{data}:/data"), Tripwire()
    host = proxy(wire).host

    def start():
        return daemons.gateway(host=host)

    def kill():
        gateway.kill() if victim == "gateway" else engine.docker("kill", sandbox_name(app))

    gateway, known = start(), set()
    for step in itertools.count(1):
        gateway.output("true")
        before = plant(data)
        wire.left, wire.action = step, kill
        with contextlib.suppress(Refused, OSError, http.client.HTTPException):
            known.add(gateway.call("undo", change_id=gateway.exec(EDIT)["change"]["id"])["undone"])
        has_tripped, wire.action = wire.action is None, None
        # A gateway that has seen a sandbox die several times would replace it, with its spool.
        if has_tripped:
            until(gateway.process.poll) if victim == "gateway" else gateway.stop()
            gateway = start()
        until(
            lambda: not any(
                job["running"] and "undo" not in job["command"]
                for job in gateway.call("job", action="list")["jobs"]
            )
        )
        edits = [
            change
            for change in gateway.call("changes", limit=200)["changes"]
            if "command" in change and change["id"] not in known
        ]
        for change in edits:
            known.add(change["id"])
            gateway.call("undo", change_id=change["id"], force=not change["undoable"])
            assert change["undoable"] or change["undone"] or victim == "sandbox"
        assert snapshot(data) == before, step
        if not has_tripped:
            break
    assert step > 8


def test_job_that_is_cut_short_is_not_called_undoable(engine, daemons, data):
    app, gateway, before = engine.app(f"-v{data}:/data"), daemons.gateway(), plant(data)
    gateway.exec(f"{EDIT}; sleep 999", background=True)
    until((data / "d/f").exists)
    engine.docker("kill", sandbox_name(app))
    [change] = until(lambda: gateway.call("changes")["changes"])
    assert not change["undoable"] and "cut short" in change["why_not"]
    gateway.call("undo", change_id=change["id"], force=True)
    assert snapshot(data) == before


def test_interrupted_undo_can_be_finished(engine, daemons, data, tmp_path):
    app = engine.app(f"-v{data}:/data")
    run("sh", "-ec", "for d in 1 2 3; do mkdir $d; seq 20 | split -l 1 - $d/; done", cwd=data)
    gateway, before = daemons.gateway(), snapshot(data)
    change = gateway.exec("cd /data; rm -r 1 2/* 3; echo file >3; mkdir new")["change"]
    # An undo waits a while for a folder that is locked, which is the moment to kill it.
    with open_folder(data / "2") as folder:
        fcntl.flock(folder, fcntl.LOCK_EX)
        (data / "2/.sidebox-undo").write_text("half a file")
        (data / "2/aa").write_bytes(before["2/aa"][3])
        with contextlib.closing(gateway.begin("undo", change_id=change["id"])):
            until(lambda: not (data / "new").exists() and not (data / "3").exists())
            gateway.kill()
            engine.docker("kill", sandbox_name(app))
    assert snapshot(data) != before
    daemons.gateway().call("undo", change_id=change["id"])
    assert snapshot(data) == before


def test_full_state_disk(engine, daemons, data, tmp_path):
    (tmp_path / "state").mkdir()
    engine.app(f"-v{data}:/data")
    plant(data)
    (data / "large").write_bytes(os.urandom(2500000))
    before = snapshot(data)
    with small_disk(tmp_path / "state"):
        gateway = daemons.gateway()
        change = gateway.exec(EDIT)["change"]
        assert not change["undoable"] and "full" in change["reason"]
        assert not any(change["undoable"] for change in gateway.call("changes")["changes"])
        run("mount", "-o", "remount,size=30m", tmp_path / "state")
        assert gateway.call("changes")["changes"][0]["undoable"]
        gateway.call("undo", change_id=change["id"])
        assert snapshot(data) == before
        gateway.stop()


def test_full_volume(engine, daemons):
    engine.docker("volume", "create", "-otype=tmpfs", "-odevice=none", "-oo=size=2m", "small")
    app, gateway = engine.app("-vsmall:/data"), daemons.gateway("--volume-sharing=volume")
    engine.shell(app, "cd /data; echo a >a; yes | head -c 1500000 >b")
    change = gateway.exec("rm /data/a /data/b")["change"]
    engine.shell(app, "yes | head -c 1500000 >/data/filler")
    assert "finishes the rest" in gateway.refusal("undo", change_id=change["id"]).message
    assert engine.shell(app, "ls -A /data; rm /data/filler").stdout == "a\nfiller\n"
    gateway.call("undo", change_id=change["id"])
    assert engine.shell(app, "cat /data/* | wc -c").stdout == "1500002\n"


def test_database_of_a_later_release_is_left_alone(tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / "state.db")) as database:
        database.execute("PRAGMA user_version = 999")
    env = {"SIDEBOX_READ_KEY": "k" * 32}
    done = sidebox("gateway", f"--state-dir={tmp_path}", "--listen=127.0.0.1:0", env=env, check=False)
    assert done.returncode == 1 and "a later sidebox wrote it" in done.stderr
