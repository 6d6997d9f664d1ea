"""What a release stored opens whole, and its sandboxes are taken over."""
import contextlib
import json
import pathlib
import shutil
import sqlite3
import time

import pytest

from harness import ROOT, run, sidebox, until
from harness.daemons import ADMIN_KEY
from harness.engine import sandbox_name, started_at
from harness.tools import edit_in_parallel
from harness.trees import snapshot
from harness.wire import Type, frame

GOLDEN = ROOT / "tests/golden"
GOLDEN_KEYS = json.loads((GOLDEN / "secrets.json").read_text())


def audit_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_restart_of_the_daemons_disturbs_nothing(engine, daemons, app):
    old = daemons.controller(), daemons.gateway()
    job = old[1].exec("cat", background=True, stdin="before ")["job_id"]
    for daemon in old:
        daemon.stop()
    before = engine.sandbox(app)

    controller, gateway = daemons.controller(), daemons.gateway()
    edit_in_parallel(gateway, 20)
    ended = gateway.call("job", action="input", job_id=job, stdin="after", close_stdin=True, wait_seconds=30)
    controller.stop()
    assert ended["stdout"] == "before after" and not gateway.call("status")["apps"][0]["outdated"]
    assert controller.writes() == [] and started_at(engine.sandbox(app)) == started_at(before)


@pytest.mark.parametrize("version", [1, 999])
def test_runner_of_another_version_is_restarted_and_its_files_stay(engine, daemons, app, version):
    first = daemons.gateway()
    first.output("echo kept >/sandbox/note")
    job = first.exec("cat", background=True)["job_id"]
    first.stop()
    stand_in = "printf '#!/bin/sh\\ncat /hello; cat' >/new; chmod +x /new; mv /new /.sidebox/runner"
    hello, before = frame(Type.HELLO, protocol=version), engine.sandbox(app)
    engine.docker("exec", "-i", sandbox_name(app), "sh", "-c", f"cat >/hello; {stand_in}", input=hello)

    gateway = daemons.gateway()
    assert gateway.output("cat /sandbox/note") == "kept\n" and engine.sandbox(app)["Id"] == before["Id"]
    assert gateway.refusal("job", action="output", job_id=job).code == "sandbox_restarted"


def make_audited_calls(gateway):
    """The calls behind tests/golden/audit.log."""
    agent = gateway.using(GOLDEN_KEYS["agent"])
    job = agent.exec("echo golden")["job_id"]
    agent.call("job", action="output", job_id=job)
    agent.call("write_file", path="/data/file", content="text", rescue=True)
    agent.call("check_connectivity", target="http://localhost:8080/passwd?token=hunter2")
    agent.refusal("read_file", path="/nothing", max_bytes=-1)
    gateway.using(GOLDEN_KEYS["viewer"]).refusal("exec_command", command="true")
    gateway.using("wrong").refusal("status")


def test_golden_keys_file_and_audit_log(daemons, app, tmp_path):
    keys, audit = (pathlib.Path(shutil.copy(GOLDEN / name, tmp_path)) for name in ("keys.json", "audit.log"))
    sidebox("key", "create", "newer", "--scope=read", "--keys-file", keys)
    agent, viewer = json.loads((GOLDEN / "keys.json").read_text())["keys"]
    assert json.loads(keys.read_text())["keys"][:-1] == [agent, viewer | {"apps": ["*"]}]
    make_audited_calls(daemons.gateway("--keys-file", keys, "--audit-log", audit))

    def without_what_varies(line):
        varying = "time", "call", "job_id", "duration_ms"
        return {name: type(value) if name in varying else value for name, value in line.items()}

    golden = audit_lines(GOLDEN / "audit.log")
    until(lambda: len(audit_lines(audit)) == 2 * len(golden))
    assert audit.read_text().startswith((GOLDEN / "audit.log").read_text())
    assert list(map(without_what_varies, audit_lines(audit))) == list(map(without_what_varies, golden)) * 2


def gateway_on_dump(daemons, folder, dump, statements=""):
    with contextlib.closing(sqlite3.connect(folder / "state.db")) as database:
        database.executescript(dump.read_text().replace("/SOURCE", str(folder / "data")) + statements)
    return daemons.gateway(f"--state-dir={folder}", "--keep=50y")


@pytest.mark.parametrize("dump", sorted(GOLDEN.glob("state-*.sql")), ids=lambda path: path.stem)
def test_golden_state_database(engine, daemons, tmp_path, dump):
    data = tmp_path / "data"
    (data / "new").mkdir(parents=True)
    (data / "app.conf").write_text("port=2\n")
    engine.app(f"-v{data}:/data", name="web")
    gateway = gateway_on_dump(daemons, tmp_path, dump)
    [change] = gateway.call("changes")["changes"]
    assert (
        change["reason"] == "golden"
        and "-port=1\n+port=2" in gateway.call("changes", change_id=change["id"])["diff"]
    )
    gateway.call("undo", change_id=change["id"])
    assert (data / "link").read_text() == "port=1\n" and not (data / "new").exists()


def test_golden_activity_and_approvals(daemons, tmp_path, app):
    # Whatever --keep says, a decided request is kept for a day.
    refresh = f"UPDATE approvals SET time = {time.time_ns()};"
    owner = gateway_on_dump(daemons, tmp_path, GOLDEN / "state-2.sql", refresh).using(ADMIN_KEY)
    calls = owner.ask("activity")["activity"]
    [shell] = [call for call in calls if call.get("terminal")]
    assert "recorded2" in owner.request("GET", f"/v1/activity/{shell['id']}/cast").text
    for state, message in ("approved", "go on"), ("denied", "not today"):
        [call] = [call for call in calls if call.get("command") == f"echo {state}"]
        approval = owner.ask(f"approvals/{call['approval']}")["approval"]
        assert (approval["key"], approval["state"], approval["message"]) == ("agent", state, message)
