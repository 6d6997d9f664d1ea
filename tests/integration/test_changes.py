"""Changes: what is recorded, shown and undone."""

import contextlib
import os
import sqlite3

import pytest

from harness import until
from harness.changes import IN_APP, IN_DEBUGGER, change_of, listed, undo
from harness.daemons import OPERATE_KEY, READ_KEY
from harness.engine import debugger_name, sandbox_name
from harness.trees import snapshot


@pytest.fixture
def app(engine, data):
    return engine.app(f"-v{data}:/data", name="web")


def count_rows(tmp_path, table):
    with contextlib.closing(sqlite3.connect(tmp_path / "state/state.db")) as database:
        return database.execute(f"SELECT count(*) FROM {table}").fetchone()[0]


def test_command_is_shown_undone_and_redone(gateway, app, data):
    before = snapshot(data)
    assert "change" not in gateway.exec(
        "cat /data/app.conf; : >>/data/app.conf; touch /tmp/own /data/t; rm /data/t"
    )
    change = change_of(gateway, "cd /data; sed -i s/=1/=2/ app.conf; mkdir d; ln -s a d/l", reason="a try")
    assert (change["files"], change["paths"][0], change["undoable"]) == (3, "/data/app.conf", True)
    after = snapshot(data)
    shown = gateway.using(READ_KEY).call("changes", change_id=f" {change['id'].upper()} ")
    assert [file["kind"] for file in shown["files"]] == ["modified", "created", "created"]
    assert "@@ -1,3 +1,3 @@\n host=db\n-port=1\n+port=2\n password=****{" in shown["diff"]
    [item] = listed(gateway)
    assert (item["reason"], item["tool"], item["app_started_since"]) == (
        "a try",
        "sandbox_exec_command",
        False,
    )
    undone = undo(gateway, change)
    assert snapshot(data) == before and [item["undone"] for item in listed(gateway)] == [False, True]
    assert "undone already" in gateway.refusal("undo", change_id=change["id"]).message
    undo(gateway, undone["change"])
    assert snapshot(data) == after and listed(gateway)[-1]["undoable"]


def test_file_tools_and_cp_are_recorded_in_any_image(daemons, app, data, tmp_path):
    gateway, before = daemons.gateway("--image=busybox"), snapshot(data)
    assert "unrecorded" not in gateway.exec("true")
    assert gateway.call("status")["apps"][0]["undo"]["commands"] is True
    assert "change" not in gateway.call("write_file", path="own", content="x")
    assert gateway.call("write_file", path="/data/a/b/c", content="x")["change"]["files"] == 3
    gateway.call("edit_file", path="/data/app.conf", old_text="db", new_text="other")
    (tmp_path / "tree").mkdir()
    (tmp_path / "tree/app.conf").write_text("copied")
    (tmp_path / "tree/link").symlink_to("app.conf")
    gateway.cli("cp", f"{tmp_path}/tree/.", "web:/data")
    assert [change["files"] for change in listed(gateway)] == [2, 1, 3]
    for change in listed(gateway):
        undo(gateway, change)
    assert snapshot(data) == before


def test_cli(gateway, app, data):
    gateway.cli("exec", "web", "--", "sh", "-c", r"printf '\033[2Jhost=x\n' >/data/app.conf")
    line = gateway.cli("changes").stdout.splitlines()[1]
    diff = gateway.cli("diff", line.split()[0]).stdout
    assert "possible" in line and "\n-host=db\n" in diff and "\033" not in diff
    assert gateway.cli("undo", line.split()[0]).stdout.startswith("Undid")
    assert gateway.cli("undo", line.split()[0], check=False).returncode == 1
    assert (data / "app.conf").read_text().startswith("host=db")


def test_the_apps_own_writes_are_in_no_change(engine, gateway, data):
    engine.app(f"-v{data}:/data", command="while echo line >>/data/log; do usleep 2000; done")
    change = change_of(
        gateway, "cd /data; n=$(wc -l <log); until [ $(wc -l <log) != $n ]; do :; done; echo x >f"
    )
    assert change["paths"] == ["/data/f"]
    # Its mode is all that this touches, so what the app appends is no conflict.
    undo(gateway, change_of(gateway, "chmod 600 /data/log"))


@pytest.mark.parametrize("since", ["echo x >>kept", "chmod 600 b", "rm kept", "touch d/theirs"])
def test_conflict_touches_nothing(engine, gateway, app, data, since):
    (data / "kept").touch()
    change = change_of(gateway, "cd /data; mv app.conf b; mkdir d; touch d/ours; echo k >kept")
    engine.shell(app, f"cd /data; {since}")
    before, refusal = snapshot(data), gateway.refusal("undo", change_id=change["id"])
    assert (refusal.status, refusal.code) == (409, "conflict") and snapshot(data) == before
    assert f"/data/{since.split()[-1].strip('>')} " in refusal.message
    undo(gateway, change, force=True)
    assert set(snapshot(data)) == {"app.conf", "kept", *(("d", "d/theirs") if "theirs" in since else ())}


def test_undo_outlives_the_sandbox_the_app_and_the_gateway(engine, daemons, app, data):
    gateway = daemons.gateway()
    changes = [change_of(gateway, f"echo {n} >>/data/app.conf") for n in range(4)]
    gateway.call("reset")
    undo(gateway, changes[3])
    engine.docker("rm", "-f", app)
    app = engine.app(f"-v{data}:/data", name="web")
    undo(gateway, changes[2])
    gateway.kill()
    gateway = daemons.gateway()
    undo(gateway, changes[1])
    engine.docker("stop", app)
    assert listed(gateway)[-1]["app_started_since"] and undo(gateway, changes[0])["change"]["undoable"]
    assert (data / "app.conf").read_text().endswith("hunter2\n")
    engine.docker("rm", app)
    engine.app("-vother:/data", name="web")
    assert "same mount" in gateway.refusal("undo", change_id=changes[0]["id"], force=True).message


def test_jobs_are_spooled_while_no_gateway_runs(engine, daemons, app, data):
    gateway, waits = daemons.gateway(), "until [ -e /data/go ]; do sleep 0.05; done"
    assert change_of(gateway, f"echo 1 >/data/first; ({waits}; echo 2 >/data/left) &")["paths"] == [
        "/data/first"
    ]
    gateway.exec(f"{waits}; echo 3 >/data/background", background=True)
    gateway.stop()
    (data / "go").touch()
    until(lambda: engine.in_sandbox(app, "ls /.sidebox/run/spool").stdout.count(".manifest") == 2)
    gateway = daemons.gateway()
    assert sorted(change["paths"][0] for change in listed(gateway)) == [
        "/data/background",
        "/data/first",
        "/data/left",
    ]
    until(lambda: engine.in_sandbox(app, "ls /.sidebox/run/spool").stdout == "")


def test_in_the_app_and_the_debugger(engine, gateway, app, data):
    operator = gateway.using(OPERATE_KEY)
    own = change_of(operator, "echo x >>/etc/passwd; echo y >/data/y", **IN_APP)
    by_root = change_of(operator, "touch /tmp/own /etc/own; cd $APP_ROOT/etc; rm group", **IN_DEBUGGER)
    by_tool = operator.call("write_file", path="/etc/new", content="n", **IN_APP)["change"]
    assert (own["paths"], by_root["paths"]) == (["/data/y", "/etc/passwd"], ["/etc/group"])
    assert gateway.refusal("undo", change_id=own["id"]).status == 403
    for change in by_tool, by_root, own:
        undo(operator, change)
    assert engine.shell(
        app, "tail -n 1 /etc/passwd; ls /etc/group /etc/new /data/y", check=False
    ).stdout.split()[1:] == ["/etc/group"]
    assert engine.state(debugger_name(app)) == "running"


def test_a_key_sees_only_what_it_could_read(engine, daemons, keys, data, tmp_path):
    (tmp_path / "secret").write_text("old")
    engine.app(f"-v{data}:/data", f"-v{tmp_path}/secret:/run/secrets/s", name="web")
    engine.app(name="other")
    outsider = keys.create("outsider", "operate", "--apps=other")
    gateway = daemons.gateway("--keys-file", keys.path)
    hidden = change_of(gateway.using(OPERATE_KEY), "echo new >/run/secrets/s", app="web", **IN_APP)
    shared = change_of(gateway, "touch /data/f", app="web")
    assert [change["id"] for change in listed(gateway)] == [shared["id"]] and listed(
        gateway.using(outsider)
    ) == []
    for tool in "changes", "undo":
        assert gateway.refusal(tool, change_id=hidden["id"]).status == 404
        assert gateway.using(outsider).refusal(tool, change_id=shared["id"]).status == 404
    undo(gateway.using(OPERATE_KEY), hidden)
    assert (tmp_path / "secret").read_text() == "old"


def test_forged_record_reaches_nothing(gateway, app, data):
    forge = "cd /.sidebox/run/spool; sed s,/data/one,/etc/evil, *.journal >0123456789abcdef.manifest"
    change_of(gateway, f"rm /data/app.conf; touch /data/one; {forge}")
    [forged] = [change for change in listed(gateway) if change["id"] == "0123456789abcdef"]
    assert not forged["undoable"] and "/etc/evil" not in forged["paths"]


def test_limits(engine, gateway, app, data):
    with open(data / "large", "wb") as file:
        file.truncate(65 << 20)
    undo(gateway, change_of(gateway, "chown 5 /data/large"))
    undo(gateway, change_of(gateway, "mv /data/large /data/moved"))
    change = change_of(gateway, "echo x >>/data/large; rm /data/app.conf", irreversible=True)
    assert not change["undoable"] and "64 MiB" in change["reason"]
    assert gateway.refusal("undo", change_id=change["id"]).code == "conflict"
    undo(gateway, change, force=True)
    assert (data / "app.conf").exists() and (data / "large").exists()

    engine.app(f"-v{data}:/data", name="strict", labels={"undo": "Required"})
    result = gateway.exec("rm /data/large", app="strict", irreversible=True)
    assert result["exit_code"] == 1 and "is required" in result["note"] and (data / "large").exists()
    refusal = gateway.refusal("write_file", app="strict", path="/data/large", content="", irreversible=True)
    assert refusal.code == "not_undoable"
    engine.app(f"-v{data}:/data", name="off", labels={"undo": "off"})
    assert "is off" in gateway.call("write_file", app="off", path="/data/f", content="")["unrecorded"]


def test_what_is_kept(engine, daemons, tmp_path):
    engine.app("-vdata:/data", name="web")
    engine.app("-vquiet:/data", name="quiet")
    gateway = daemons.gateway("--keep-size=3m")
    change_of(gateway, "echo kept >/data/f", app="quiet")
    gateway.output(
        "cd /data; head -c 700000 /dev/urandom | tee 1 2 3 4 5 >6; head -c 4000000 /dev/zero >large",
        app="web",
    )
    for name in range(1, 7):
        change_of(gateway, f"rm /data/{name}", app="web")
    assert len(listed(gateway, app="web")) == 4 and len(listed(gateway, app="quiet")) == 1
    assert count_rows(tmp_path, "chunks") == 2
    assert "--keep-size" in change_of(gateway, "rm /data/large", app="web", irreversible=True)["reason"]

    engine.docker("rm", "-f", "web")
    engine.docker("volume", "rm", "data")
    until(lambda: count_rows(tmp_path, "chunks") == 1)
    gateway.stop()
    daemons.gateway("--keep=1ms")
    until(lambda: count_rows(tmp_path, "changes") == count_rows(tmp_path, "chunks") == 0)


def test_file_that_the_app_cannot_write(engine, gateway, data):
    for path in data, data / "app.conf":
        os.chown(path, 1234, 4321)
    engine.app(f"-v{data}:/data", "--user=web")
    assert "unwritable" not in change_of(gateway, "touch /data/own; echo x >>/data/app.conf", user="app")
    result = gateway.exec("cd /data; cp app.conf new; mv new app.conf")
    assert (
        result["change"]["unwritable"] == ["/data/app.conf"]
        and "(1234) can no longer write" in result["note"]
    )
    assert change_of(gateway, "touch /data/log")["unwritable"] == ["/data/log"]


@pytest.mark.parametrize("policy", ["no", "always"])
def test_undo_on_failure(engine, gateway, data, policy):
    script = "grep -q port=1 /data/app.conf || { echo bad port; exit 3; }; exec httpd -f -p 8080 -h /etc"
    app = engine.app(f"-v{data}:/data", f"--restart={policy}", command=script)
    operator = gateway.using(OPERATE_KEY)
    ids = [change_of(gateway, f"sed -i s/port=./port={n}/ /data/app.conf")["id"] for n in (2, 3)]
    assert operator.refusal("control_app", action="restart", undo_on_failure=["0" * 16]).status == 404
    assert (
        operator.refusal("control_app", action="restart", undo_on_failure=ids, wait_seconds=0).status == 400
    )
    result = operator.call("control_app", action="restart", check="localhost:8080", undo_on_failure=ids)
    assert (result["ready"], result["undone"]) == (True, ids[::-1]), result
    assert result["first"]["ready"] is False
    assert "bad port" in result["first"]["logs"] and engine.state(sandbox_name(app)) == "running"
    harmless = change_of(gateway, "touch /data/f")["id"]
    assert (
        operator.call("control_app", action="restart", check="localhost:8080", undo_on_failure=harmless)[
            "undone"
        ]
        == []
    )


def test_bound_file_stays_bound_when_it_is_changed_in_the_app(engine, gateway, data):
    app, operator = engine.app(f"-v{data}/app.conf:/etc/app.conf"), gateway.using(OPERATE_KEY)
    change = operator.call("edit_file", path="/etc/app.conf", old_text="=db", new_text="=x", **IN_APP)[
        "change"
    ]
    assert "host=x" in (data / "app.conf").read_text()
    assert "busy" in operator.exec("sed -i s/x/y/ /etc/app.conf", **IN_APP)["stderr"]
    undo(gateway, change)
    assert "host=db" in engine.shell(app, "grep app.conf /proc/1/mounts && cat /etc/app.conf").stdout


def test_failed_attempt_does_not_claim_what_the_app_makes(engine, gateway, app, data):
    command = "rm -f /data/x; chmod 0 /data/x; echo tried; until [ -e /data/x ]; do sleep 0.05; done"
    job = gateway.exec(command, background=True)["job_id"]
    until(lambda: gateway.call("job", action="output", job_id=job)["stdout"])
    engine.shell(app, "touch /data/x")
    assert "change" not in gateway.call("job", action="output", job_id=job, wait_seconds=30)


def test_leftover_process_writes_through_what_it_had_open(gateway, app, data):
    inode, waits = (data / "app.conf").stat().st_ino, "until [ -e /data/go ]; do sleep 0.05; done"
    assert "change" not in gateway.exec(f"exec 3>>/data/app.conf; ({waits}; echo late >&3) &")
    (data / "go").touch()
    undo(gateway, *until(lambda: [change for change in listed(gateway) if change["undoable"]]))
    assert "late" not in (data / "app.conf").read_text() and (data / "app.conf").stat().st_ino == inode


@pytest.mark.parametrize("make", ["ln -s app.conf", "mkfifo"])
def test_undo_of_a_hard_link_leaves_its_source_alone(gateway, app, data, make):
    gateway.output(f"{make} one; {make} other; chown -h 7:8 one", cwd="/data")
    before = snapshot(data)
    undo(gateway, change_of(gateway, "cd /data; ln -f one other"))
    assert snapshot(data) == before


def test_hard_link_outside_the_mount(gateway, app, data, tmp_path):
    os.link(data / "app.conf", tmp_path / "outside")
    assert "hard links" in gateway.exec("cd /data; mv app.conf b; echo x >>b")["note"]
    assert (tmp_path / "outside").read_text().endswith("hunter2\n")
