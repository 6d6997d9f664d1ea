"""The activity and the audit log follow a job to its end, and say whether a call has worked."""
import contextlib
import json
import sqlite3
import subprocess

import pytest

from harness import until
from harness.changes import IN_APP
from harness.daemons import ADMIN_KEY, OPERATE_KEY
from harness.engine import sandbox_name
from harness.record import audited, await_stored_job, calls, row
from harness.terminal import Terminal

WAITS = (
    "echo begun; until [ -e /data/go ]; do sleep 0.05; done; "
    "echo x >/data/made; echo password=hunter2; exit 3"
)


def ids(gateway, query):
    return [call["id"] for call in calls(gateway, query)]


@pytest.mark.parametrize("end", [None, "stop", "kill"])
def test_a_background_job_is_followed_to_its_end(engine, daemons, gateway, app, end):
    job = gateway.exec(WAITS, background=True)["job_id"]
    call = row(gateway, job_id=job, left_running=True, failed=False)
    assert ids(gateway, "outcome=running") == [call["id"]]
    if end:
        getattr(gateway, end)()
        gateway = daemons.gateway()
    engine.shell(app, "touch /data/go")

    ended = row(gateway, id=call["id"], left_running=False, exit_code=3, outcome="ok", failed=True)
    assert ended["output"] == "begun\npassword=****\n" and ended["duration_ms"] != call["duration_ms"]
    (line,) = audited(gateway, outcome="job_ended")
    assert (line["call"], line["job_id"], line["exit_code"]) == (call["id"], job, 3)
    assert (line["key"], line["change"], line["output_bytes"]) == ("env-write", ended["change"], 23)
    assert line["duration_ms"] == ended["duration_ms"] and "hunter2" not in json.dumps(line)

    assert gateway.call("job", action="output", job_id=job)["change"]["id"] == ended["change"]
    assert ids(gateway, "outcome=failed") == ids(gateway, "outcome=changed") == [call["id"]]
    assert ids(gateway, "outcome=running") == []
    before = row(gateway, id=call["id"])["revision"]
    gateway.call("undo", change_id=ended["change"])
    assert row(gateway, id=call["id"], undone=True)["revision"] > before, "a feed is told"


def test_a_call_that_is_cut_off_keeps_its_change(engine, daemons, keys, app):
    gateway = daemons.gateway(f"--keys-file={keys.path}")
    agent = gateway.using(keys.create("agent"))
    left = gateway.begin("exec_command", command="touch /data/left; sleep 1000")
    revoked = agent.begin("exec_command", command="touch /data/revoked; sleep 1000")
    until(lambda: engine.shell(app, "ls /data").stdout == "left\nrevoked\n")
    left.close()
    keys.run("revoke", "agent")
    for outcome, path in ("cancelled", "/data/left"), ("unauthorized", "/data/revoked"):
        call = row(gateway, outcome=outcome, exit_code=143)
        change = until(lambda: gateway.call("changes", key=call["key"])["changes"])[0]
        assert (call["change"], [path]) == (change["id"], change["paths"]) and not call.get("left_running")
    revoked.close()


def test_a_command_whose_gateway_dies_is_followed_by_the_next(engine, daemons, gateway, app):
    command = gateway.spawn_cli("exec", "web", "sh", "-c", WAITS, stdout=subprocess.DEVNULL)
    until(lambda: gateway.call("job", action="list")["jobs"])
    await_stored_job(gateway, "echo begun")
    call = row(gateway, tool="stream", outcome="started")
    gateway.kill()
    assert command.wait(60) == 125
    gateway = daemons.gateway()
    assert row(gateway, id=call["id"], outcome="interrupted", left_running=True)["job_id"]
    engine.shell(app, "touch /data/go")
    ended = row(gateway, id=call["id"], left_running=False, exit_code=3)
    assert ended["change"] and "password=****" in ended["output"]


def test_a_job_whose_row_a_crash_has_lost_gets_another(daemons, gateway, app):
    job = gateway.exec("sleep 1000", background=True)["job_id"]
    gateway.stop()
    with contextlib.closing(sqlite3.connect(gateway.state / "state.db")) as database, database:
        database.execute("DELETE FROM activity")
    gateway = daemons.gateway()
    [call] = until(lambda: calls(gateway, "key=env-write&app=web"))
    assert (call["job_id"], call["command"], call["left_running"]) == (job, "sleep 1000", True)


def test_to_stop_watching_a_job_is_no_failure(gateway, app):
    job = gateway.exec("sleep 1000", background=True)["job_id"]
    request = {"action": "output", "job_id": job, "wait_seconds": 30}
    with contextlib.closing(gateway.send("POST", "/v1/tools/sandbox_job", request, {"Sidebox-Polling": "1"})):
        until(lambda: gateway.metric("sidebox_open_calls"))
    assert not row(gateway, tool="sandbox_job", outcome="cancelled")["failed"]


def test_what_a_command_leaves_running_is_followed_too(engine, gateway, app):
    gateway.exec("(until [ -e /data/go ]; do sleep 0.05; done; touch /data/late) &")
    call = row(gateway, left_running=True, exit_code=0)
    engine.shell(app, "touch /data/go")
    later = until(lambda: row(gateway, id=call["id"], left_running=False).get("later_change"))
    assert gateway.call("changes", change_id=later)["files"][0]["path"] == "/data/late"


def test_a_job_that_goes_with_its_sandbox_is_marked(engine, gateway, app):
    job = gateway.exec("sleep 1000", background=True)["job_id"]
    engine.docker("restart", "-t0", app)
    row(gateway, job_id=job, lost=True, left_running=False, failed=True)
    assert "lost" in gateway.cli("jobs").stdout


def test_calls_that_did_not_work_say_so(engine, gateway, operator, app):
    engine.app("-v", "other:/data", name="loose", labels={"undo": "off"})
    gateway.exec("touch /data/x", app="loose")
    assert row(gateway, app="loose", outcome="ok")["unrecorded"] == "sandbox.undo is off"
    assert len(calls(gateway, "outcome=changed&app=l*")) == 1

    gateway.call("check_connectivity", app="web", target="localhost:1")
    change = gateway.call("write_file", app="web", path="/data/x", content="x")["change"]["id"]
    wrong = {"app": "web", "action": "restart", "check": "localhost:1"}
    operator.call("control_app", wait_seconds=1, **wrong)
    assert row(gateway, action="restart", outcome="ok", ready=False)["failed"]
    assert audited(gateway, action="restart", outcome="ok")[0]["ready"] is False
    # Nobody waits for this one.
    begun = operator.send(
        "POST",
        "/v1/tools/sandbox_control_app",
        {**wrong, "wait_seconds": 5, "undo_on_failure": [change]},
        {"Prefer": "respond-async, wait=1"},
    )
    assert operator.finish(begun)["running"]
    assert row(gateway, rolled_back=True, left_running=False)["duration_ms"] > 5000
    failed = [call["tool"] for call in calls(gateway, "outcome=failed")]
    assert failed == ["sandbox_control_app", "sandbox_control_app", "sandbox_check_connectivity"]
    table = gateway.using(ADMIN_KEY).cli("activity", "--outcome", "failed").stdout
    assert all(words in table for words in ("rolled back", "not ready", "not reached", "restart", "probe"))


def test_the_activity_has_the_masked_start_of_stdin(gateway, app):
    inputs = {
        "ALTER USER shop PASSWORD 'n3w-s3cret';\n": "ALTER USER shop PASSWORD '****';\n",
        "n3w-s3cret\n": "****",
        "ALTER ROLE a PASSWORD\r\n 'n3w-s3cret';\nEND;": "ALTER ROLE a PASSWORD\r\n '****';\nEND;",
        "SELECT 1;\n\\password shop\nn3w s3cret\nn3w s3cret\n": "SELECT 1;\n\\password ****",
        "SET PASSWORD FOR shop = 'n3w-s3cret';": "SET PASSWORD ****",
        "ALTER USER shop IDENTIFIED WITH x BY 'n3w-s3cret';": "ALTER USER shop IDENTIFIED ****",
        "db.changeUserPassword('shop', 'n3w-s3cret')": "db.changeUserPassword ****",
        "PING\nauth n3w-s3cret\nPING\n": "PING\nauth ****",
        "CONFIG SET requirepass n3w-s3cret\n": "CONFIG SET requirepass ****",
        "SELECT password_hash FROM auth WHERE id = 1;": "SELECT password_hash FROM auth WHERE id = 1;",
        "a\0b": "[3 bytes that are not text]",
    }
    for given, shown in inputs.items():
        gateway.cli("exec", "web", "--", "wc", "-c", input=given)
        assert calls(gateway)[0]["input"] == shown
    assert "ALTER" not in json.dumps(audited(gateway))

    for statement in "ALTER USER shop PASSWORD 'n3w-s3cret'", "ALTER USER shop PASWORD n3w-s3cret":
        gateway.cli("exec", "web", "echo", statement)
        gateway.cli("exec", "web", "cut", "-c24-", input=statement)
    gateway.cli("exec", "web", "cat", input="ALTER ROLE shop PASSWORD\n  'n3w-s3cret';")
    gateway.cli("exec", "web", "echo", "ALTER ROLE shop PASSWORD\n'n3w-s3cret';")
    assert "s3cret" not in json.dumps([calls(gateway), audited(gateway)]) + gateway.cli("jobs").stdout
    gateway.exec("wc", stdin="SELECT 1;\n" * 1000)
    assert calls(gateway)[0]["input"].endswith("[cut: 10000 bytes in all]")
    assert "SELECT" not in json.dumps(audited(gateway))
    table = gateway.using(ADMIN_KEY).cli("activity").stdout
    assert "exec wc -c < ALTER USER shop PASSWORD '****';" in table and "s3cret" not in table


def test_a_shell_is_shown_as_one_and_its_typing_is_not_kept(gateway, app):
    terminal = Terminal(gateway, "shell", "web")
    terminal.type("stty -echo; echo $((6 * 7)); read word\n")
    terminal.shows("42")
    terminal.type("my secret words\n")
    terminal.close()
    call = row(gateway, command="(shell)", outcome="cancelled", left_running=False)
    assert not call["failed"] and "input" not in call
    assert gateway.cli("activity").stdout.splitlines()[1].endswith(" shell")


def test_activity_is_filtered_by_time_key_and_app(engine, gateway):
    engine.app(name="shop-web-1")
    engine.app(name="other")
    gateway.exec("echo early", app="other")
    time = row(gateway, outcome="ok")["time"]
    gateway.using(OPERATE_KEY).exec("echo late", app="shop-web-1", **IN_APP)
    middle = row(gateway, key="env-operate", outcome="ok")["time"]
    admin = gateway.using(ADMIN_KEY)

    def listed(*flags):
        lines = admin.cli("activity", "--json", *flags).stdout.splitlines()
        return [json.loads(line)["command"] for line in lines if "command" in line]

    assert listed("--since", "1h") == ["echo late", "echo early"] and listed("--since", middle) == [
        "echo late"
    ]
    assert listed("--until", time[:-1] + "999Z") == listed("--key", "env-write") == listed("other")
    assert listed("--app", "shop-*") == listed("-n1") == ["echo late"] and listed("other") == ["echo early"]
    assert "only the calls of env-write" in gateway.cli("activity").stderr
    assert "since must be" in admin.cli("activity", "--since", "yesterday", check=False).stderr
    assert "no outcome" in admin.cli("activity", "--outcome", "fail", check=False).stderr
    for _ in range(205):
        gateway.call("status")
    assert len(admin.cli("activity", "--json", "--since=1h").stdout.splitlines()) == 207


def test_a_change_can_be_undone_as_soon_as_its_job_is_seen_to_have_ended(engine, gateway, app):
    gateway.exec("head -c 30000000 /dev/urandom >/data/large")
    job = gateway.exec("until [ -e /data/go ]; do sleep 0.05; done; rm /data/large", background=True)[
        "job_id"
    ]
    # The events of its visitor make the gateway doubt the sandbox, though the link to it is sound.
    until(lambda: engine.state(f"{sandbox_name(app)}-visit") == "running")
    engine.shell(app, "touch /data/go")
    until(lambda: audited(gateway, outcome="job_ended"), pause=0.001)
    change = gateway.call("job", action="output", job_id=job)["change"]
    assert change["undoable"] and gateway.call("undo", change_id=change["id"])
