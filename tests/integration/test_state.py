"""The state folder: where it is, its lock, a full disk, and the audit log in it."""
import os
import shutil
import tempfile
import time

from harness import SANITIZED, environment, run, sidebox, until
from harness.approvals import Desk
from harness.changes import small_disk
from harness.daemons import READ_KEY


def test_default_folders():
    with tempfile.TemporaryDirectory(dir="/tmp") as home:
        os.chown(home, 1234, 1234)
        program = shutil.copy(SANITIZED, home)
        create = program, "key", "create", "k", "--scope=read"
        for variables, folder in ({"XDG_STATE_HOME": f"{home}/x"}, "x"), (
            {"XDG_STATE_HOME": None},
            ".local/state",
        ):
            run(*create, user=1234, env=environment(SIDEBOX_STATE_DIR=None, HOME=home, **variables))
            assert os.stat(f"{home}/{folder}/sidebox").st_mode & 0o777 == 0o700
            assert os.listdir(f"{home}/{folder}/sidebox") == ["keys.json"]
        script = 'mount -t tmpfs none /var/lib && "$@" >/dev/null && ls /var/lib/sidebox'
        as_root = run(
            "unshare", "-m", "sh", "-c", script, "sh", *create, env=environment(SIDEBOX_STATE_DIR=None)
        )
        assert as_root.stdout == "keys.json\n"


def test_one_gateway_has_the_folder_with_its_keys_and_audit_log(gateway):
    env = {"SIDEBOX_STATE_DIR": gateway.state}
    gateway.using(sidebox("key", "create", "made", "--scope=read", env=env).stdout.strip()).call("status")
    assert '"key":"made"' in (gateway.state / "audit.log").read_text()
    second = sidebox("gateway", "--listen=127.0.0.1:0", env=env, check=False)
    assert second.returncode == 1 and "another gateway" in second.stderr


def fill(folder):
    run("sh", "-c", "cat /dev/zero >>filler", cwd=folder, check=False)


def test_full_disk_stops_no_start_and_loses_no_result(engine, daemons, keys, app, tmp_path):
    state = tmp_path / "state"
    state.mkdir()
    with small_disk(state):
        desk = Desk(daemons, keys)
        request = desk.hold(
            command="touch /data/begun; until [ -e /data/go ]; do sleep 0.05; done; echo done"
        )
        desk.decide(request)
        until(lambda: engine.shell(app, "test -e /data/begun", check=False).returncode == 0)
        fill(state)
        engine.shell(app, "touch /data/go")
        assert desk.result(request)["stdout"] == "done\n"
        for crash in True, False:
            fill(state)
            desk.restart(crash)
            assert desk.gateway.call("status")["apps"]
        desk.gateway.stop()


def test_audit_log_is_rotated_and_aged(daemons, tmp_path):
    log = tmp_path / "audit.log"
    old, recent, foreign = (
        tmp_path / f"audit.log.{end}" for end in ("2020-01-01T00:00:00Z", "2020-02-01T00:00:00Z", "1")
    )
    for path, days in (old, 91), (recent, 89), (foreign, 500):
        path.touch()
        os.utime(path, (time.time() - days * 86400,) * 2)
    with open(log, "wb") as file:
        file.truncate(100 << 20)
    daemons.gateway("--audit-log", log).call("status")
    assert log.read_text().count("\n") == 1 and not old.exists()
    assert sorted(path.stat().st_size for path in tmp_path.glob("audit.log.*")) == [0, 0, 100 << 20]


def test_key_has_only_a_share_of_the_audit_log(daemons):
    gateway = daemons.gateway("--audit-share=20k")
    statuses = [
        gateway.request("POST", "/v1/tools/sandbox_read_file", {"path": "x" * 4000}).status for _ in range(30)
    ]
    assert statuses[0] == 404 and statuses[-1] == 429
    assert "--audit-share" in gateway.refusal("status").message
    assert (gateway.state / "audit.log").stat().st_size < 30000
    gateway.using(READ_KEY).call("status")
