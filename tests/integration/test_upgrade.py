"""What a release made goes on working. The tests marked `git` build that release from the history."""
import contextlib
import json
import pathlib
import shutil
import sqlite3
import time

import pytest

from harness import ROOT, script, sidebox, until
from harness.daemons import ADMIN_KEY
from harness.engine import started_at
from harness.tools import check_sample_call, edit_in_parallel, schemas

GOLDEN = ROOT / "tests/golden"
GOLDEN_KEYS = json.loads((GOLDEN / "secrets.json").read_text())


@pytest.fixture(params=(GOLDEN / "releases").read_text().split())
def released(request):
    return pathlib.Path(script("build-release", request.param))


def audit_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.fixture
def old_sandbox(daemons, app, released):
    gateway = daemons.gateway(program=released)
    gateway.output("echo kept >/sandbox/note; printf text >/data/file")
    gateway.stop()


@pytest.mark.git
def test_upgrade_disturbs_nothing(engine, daemons, app, released, tmp_path):
    files = "--keys-file", tmp_path / "keys.json", "--audit-log", tmp_path / "audit"
    key = sidebox("key", "create", "agent", "--scope=write", *files[:2], program=released).stdout.strip()
    old = daemons.controller(program=released), daemons.gateway(*files, program=released)
    job = old[1].using(key).exec("cat", background=True, stdin="before ")["job_id"]
    for daemon in old:
        daemon.stop()
    before, audited = engine.sandbox(app), audit_lines(tmp_path / "audit")

    controller, gateway = daemons.controller(), daemons.gateway(*files).using(key)
    edit_in_parallel(gateway, 20)
    ended = gateway.call("job", action="input", job_id=job, stdin="after", close_stdin=True, wait_seconds=30)
    controller.stop()
    assert ended["stdout"] == "before after" and not gateway.call("status")["apps"][0]["outdated"]
    assert controller.writes() == [] and started_at(engine.sandbox(app)) == started_at(before)
    assert audit_lines(tmp_path / "audit")[: len(audited)] == audited


@pytest.mark.git
def test_every_tool_works_with_an_old_runner(operator, old_sandbox):
    assert operator.call("read_file", path="/sandbox", **{"from": "sandbox"})["entries"][0]["name"] == "note"
    assert "older sidebox" in operator.call("write_file", path="/data/new", content="")["unrecorded"]
    # In this order the reset comes first, and gives a sandbox that has changes to undo.
    for tool, schema in sorted(schemas(operator).items(), key=lambda item: item[0] == "undo"):
        check_sample_call(operator, tool, schema)


@pytest.mark.git
def test_old_runner_is_renewed_for_a_copy_unless_a_job_would_be_lost(gateway, old_sandbox, tmp_path):
    (tmp_path / "new").write_text("new")
    job = gateway.exec("cat", background=True)["job_id"]
    refused = gateway.cli("cp", tmp_path / "new", "web:/data", check=False)
    assert refused.returncode == 1 and "older sidebox" in refused.stderr
    assert "older sidebox" in gateway.cli("forward", "web", "0:80", check=False).stderr
    gateway.cli("cp", "web:/data/file", tmp_path)
    assert (
        gateway.call("job", action="input", job_id=job, close_stdin=True, wait_seconds=30)["exit_code"] == 0
    )
    gateway.cli("cp", tmp_path / "new", "web:/data")
    assert gateway.output("cat /sandbox/note /data/new") == "kept\nnew"


@pytest.mark.git
def test_old_gateway_works_with_a_new_runner(engine, daemons, controller, app, released, tmp_path):
    engine.converge(app)
    gateway = daemons.gateway(program=released)
    gateway.output("printf text >/data/file")
    assert "older than this program" in gateway.cli("cp", ROOT / "LICENSE", "web:", check=False).stderr
    assert "older than this program" in gateway.cli("forward", "web", "0:80", check=False).stderr
    assert gateway.cli("exec", "web", "cat", input="streamed").stdout == "streamed"
    assert gateway.lines(action="start") == []
    for tool, schema in schemas(gateway).items():
        check_sample_call(gateway, tool, schema)


@pytest.mark.git
def test_old_cli_works_with_a_new_gateway(gateway, app, released, tmp_path):
    def cli(*arguments, **options):
        return gateway.cli(*arguments, program=released, **options)

    (tmp_path / "tree").mkdir()
    (tmp_path / "tree/file").write_text("text")
    assert cli("exec", "web", "cat", input="streamed").stdout == "streamed"
    assert cli("shell", input="exit 7", check=False).returncode == 7
    assert "running" in cli("status").stdout
    assert "`sidebox status` lists" in cli("exec", "nothing", "true", check=False).stderr
    cli("cp", tmp_path / "tree", "web:/data")
    cli("cp", "web:/data/tree", tmp_path / "back")
    assert (tmp_path / "back/file").read_text() == "text"
    listing = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/list"})
    assert "sandbox_exec_command" in cli("mcp", input=listing + "\n").stdout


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
    assert json.loads(keys.read_text())["keys"][:-1] == json.loads((GOLDEN / "keys.json").read_text())["keys"]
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
