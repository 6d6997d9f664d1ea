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
GOLDEN_KEYS = json.loads((GOLDEN / "0.1.0/secrets.json").read_text())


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
    """The calls behind tests/golden/0.1.0/audit.log."""
    agent = gateway.using(GOLDEN_KEYS["agent"])
    job = agent.exec("echo golden")["job_id"]
    agent.call("job", action="output", job_id=job)
    agent.call("write_file", path="/data/file", content="text", rescue=True)
    agent.call("check_connectivity", target="http://localhost:8080/passwd?token=hunter2")
    agent.refusal("read_file", path="/nothing", max_bytes=-1)
    gateway.using(GOLDEN_KEYS["viewer"]).refusal("exec_command", command="true")
    gateway.using("wrong").refusal("status")


def test_keys_file_and_audit_log_of_0_1(daemons, app, tmp_path):
    release = GOLDEN / "0.1.0"
    keys, audit = (pathlib.Path(shutil.copy(release / name, tmp_path)) for name in ("keys.json", "audit.log"))
    sidebox("key", "create", "newer", "--scope=read", "--keys-file", keys)
    agent, viewer = json.loads((release / "keys.json").read_text())["keys"]
    assert json.loads(keys.read_text())["keys"][:-1] == [agent, viewer | {"apps": ["*"]}]
    make_audited_calls(daemons.gateway("--keys-file", keys, "--audit-log", audit))

    def without_what_varies(line):
        varying = "time", "call", "job_id", "duration_ms"
        return {name: type(value) if name in varying else value for name, value in line.items()}

    golden = audit_lines(release / "audit.log")
    until(lambda: len(audit_lines(audit)) == 2 * len(golden))
    assert audit.read_text().startswith((release / "audit.log").read_text())
    lines = audit_lines(audit)
    added = [
        name for line in lines for name in ("change", "reachable", "http_status") if line.pop(name, None)
    ]
    assert added == ["change", "reachable", "http_status"]
    assert list(map(without_what_varies, lines)) == list(map(without_what_varies, golden)) * 2


class Release:
    """A gateway on all that 0.2.0 stored. The rows are moved to the present time, app and folder."""

    folder = GOLDEN / "0.2.0"

    def __init__(self, engine, daemons, tmp_path):
        self.state, self.data = shutil.copytree(self.folder, tmp_path / "stored"), tmp_path / "data"
        self.data.mkdir()
        run("tar", "-xf", self.folder / "data.tar", "-C", self.data)
        app, now = engine.app(f"-v{self.data}:/data", name="web"), time.time_ns()
        with contextlib.closing(sqlite3.connect(self.state / "state.db")) as database, database:
            moved = "UPDATE changes SET summary = replace(summary, '/tmp/golden/data', ?)"
            database.execute(moved, [str(self.data)])
            database.execute("UPDATE approvals SET app_id = ?, time = ?, expires = ?", [app, now, 2 * now])
        files = (f"--keys-file={self.state}/keys.json", f"--audit-log={self.state}/audit.log")
        gateway = daemons.gateway(f"--state-dir={self.state}", "--keep=50y", *files)
        for name, secret in json.loads((self.folder / "secrets.json").read_text()).items():
            setattr(self, name, gateway.using(secret))


@pytest.fixture
def release(engine, daemons, tmp_path):
    return Release(engine, daemons, tmp_path)


def test_keys_and_audit_log_of_0_2(engine, release):
    engine.app(name="other")
    assert [app["app"] for app in release.agent.call("status")["apps"]] == ["web"]
    assert len(release.viewer.call("status")["apps"]) == 2
    assert release.viewer.refusal("exec_command", app="web", command="true").code == "forbidden"
    old, now = audit_lines(release.folder / "audit.log"), audit_lines(release.state / "audit.log")
    [refused] = [line for line in old if line["outcome"] == "forbidden"]
    assert now[: len(old)] == old and now[-1].keys() >= refused.keys()


def test_changes_of_0_2(release):
    undo, edit, command = release.agent.call("changes")["changes"]
    assert (undo["undoes"], edit["undone"], command["reason"]) == (edit["id"], True, "golden")
    assert "-port=1\n+port=2" in release.agent.call("changes", change_id=command["id"])["diff"]
    (release.data / "app.conf").write_text("port=3\n")
    assert release.agent.refusal("undo", change_id=command["id"]).code == "conflict"
    (release.data / "app.conf").write_text("port=2\n")
    for change in undo, command:
        release.agent.call("undo", change_id=change["id"])
    assert {name: (state[0], *state[3:]) for name, state in snapshot(release.data).items()} == {
        "app.conf": ("0o100644", b"port=1\n", {"app.conf"}),
        "d": ("0o40755", None, None),
        "d/f": ("0o100644", b"inner\n", {"d/f"}),
        "edited": ("0o100644", b"second\n", {"edited"}),
        "link": ("0o120777", "app.conf", None),
        "old-name": ("0o100644", b"notes\n", {"old-name"}),
        "one": ("0o100644", b"twin\n", {"one", "two"}),
        "script": ("0o100644", b"mode\n", {"script"}),
        "two": ("0o100644", b"twin\n", {"one", "two"}),
    }


def test_approvals_and_activity_of_0_2(release):
    waiting = {request["tool"]: request for request in release.owner.ask("approvals")["approvals"]}
    assert "-first\n+approved" in waiting["sandbox_edit_file"]["diff"]
    for request in waiting.values():
        release.owner.ask(f"approvals/{request['id']}", {"decision": "approve"})
    results = [
        release.asker.call("approval", approval_id=one["id"], wait_seconds=60) for one in waiting.values()
    ]
    assert "waiting\n" in [result.get("stdout") for result in results]
    assert (release.data / "edited").read_text() == "approved\n"
    calls = release.owner.ask("activity")["activity"]
    assert [call["error"] for call in calls if call["outcome"] == "denied"] == ["not today"]
    [terminal] = [call for call in calls if call.get("terminal")]
    assert '"o","cast' in release.owner.request("GET", f"/v1/activity/{terminal['id']}/cast").text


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
