"""What an engineer on call does from a terminal: jobs, undoing a key's work, checks and backups."""

import re
import shutil
import signal

import tarfile

from harness import ROOT, run, sidebox, until
from harness.changes import IN_APP, change_of, listed, undo
from harness.daemons import ADMIN_KEY
from harness.engine import debugger_name
from harness.record import calls, row
from harness.terminal import Terminal
from harness.tools import schemas

GATE = "until [ -e /data/go ]; do sleep 0.05; done"


def detach(client, script, *flags, app="web", **options):
    return client.cli("exec", "-d", *flags, app, "sh", "-c", script, **options).stdout.strip()


def test_a_job_is_detached_listed_attached_and_killed(engine, gateway, operator, app, tmp_path):
    engine.app(name="other")
    job = detach(operator, f"echo one; {GATE}; echo two >&2; exit 4", "--in", "app")
    idle = detach(gateway, "cat; sleep 1000", app="other")
    table = operator.cli("jobs").stdout
    assert re.search(rf"{job} +web +app +env-operate .* running +sh -c", table) and idle in table
    assert job not in gateway.cli("jobs").stdout and idle not in operator.cli("jobs", "web").stdout
    assert "operate" in gateway.cli("attach", job, check=False).stderr

    leaver, stayer = (operator.spawn_cli("attach", job[:10], stdout=-1, stderr=-1) for _ in range(2))
    assert leaver.stdout.readline() == stayer.stdout.readline() == b"one\n"
    leaver.send_signal(signal.SIGINT)
    leaver.communicate(timeout=30)
    engine.shell(app, "touch /data/go")
    assert (stayer.communicate(timeout=30), stayer.returncode) == ((b"", b"two\n"), 4)

    assert gateway.cli("kill", idle).stdout == idle + "\n"
    assert "killed (143)" in gateway.cli("jobs", "other").stdout
    assert "`sidebox jobs`" in gateway.cli("kill", "0" * 20, check=False).stderr
    (tmp_path / "dump").write_bytes(bytes(range(256)))
    with open(tmp_path / "dump") as dump:
        copied = detach(gateway, "cat", stdin=dump)
    assert gateway.cli("attach", copied, text=False).stdout == bytes(range(256))
    assert gateway.cli("attach", detach(gateway, "cat", input="piped")).stdout == "piped"


def test_a_finished_job_outlasts_its_debugger_its_app_and_the_gateway(engine, daemons, gateway, operator):
    app = engine.app("-v", "data:/data", "-e", "DB_PASSWORD=hunter2-secret", name="web")
    engine.app(name="other"), engine.app(name="third")
    job = operator.exec("env; seq 300000; exit 4", app="web", background=True, **IN_APP)["job_id"]
    row(gateway, job_id=job, exit_code=4)
    live = operator.call("job", action="output", job_id=job)
    assert "DB_PASSWORD=****" in live["stdout"]

    def check(client):
        assert client.call("job", action="output", job_id=job) == live
        attached = client.cli("attach", job, check=False)
        assert attached.returncode == 4 and attached.stdout.endswith("299999\n300000\n")
        assert "of its stdout are not kept" in attached.stderr

    engine.docker("rm", "-f", debugger_name(app))
    check(operator)
    assert not engine.inspect(debugger_name(app)), "no container is made just to ask"
    engine.docker("restart", "-t0", app)
    assert "exited (4)" in operator.cli("jobs").stdout
    engine.docker("rm", "-f", app)
    gateway.kill()
    later = daemons.gateway()
    check(later.using(operator.key))
    assert later.refusal("job", action="output", job_id=job).code == "forbidden"


def test_a_kept_job_is_shown_only_to_keys_of_its_app(engine, daemons, keys, app):
    engine.app(name="other")
    gateway = daemons.gateway(f"--keys-file={keys.path}")
    job = gateway.exec("echo private", app="web")["job_id"]
    narrow = gateway.using(keys.create("narrow", "operate", "--apps", "other"))
    engine.docker("rm", "-f", app)
    assert gateway.call("job", action="output", job_id=job)["stdout"] == "private\n"
    for named in {}, {"app": "web"}, {"app": "other"}:
        assert narrow.refusal("job", action="output", job_id=job, **named).status == 404
    assert narrow.call("job", action="list")["jobs"] == []


def test_a_time_limit_warns_that_a_server_may_go_on(gateway, app):
    assert "server may still finish" in gateway.exec("sleep 5", timeout_seconds=0.1)["note"]
    assert (
        "server may still finish"
        in gateway.cli("exec", "--timeout=0.1s", "web", "sleep", 5, check=False).stderr
    )
    gateway.output("touch own")
    assert gateway.cli("reset", "web").stdout == "web\n" and gateway.exec("ls own")["exit_code"]


def test_all_that_a_key_changed_is_undone(engine, gateway, operator, app):
    def files():
        return engine.shell(app, "cd /data; grep '' * /dev/null", check=False).stdout

    change_of(gateway, "echo 0 >/data/a")
    since = change_of(operator, "echo kept >/data/owner") and listed(gateway)[0]["time"]
    before = files()
    change_of(gateway, "echo 1 >>/data/a")
    undo(gateway, change_of(gateway, "echo gone >/data/c"))
    middle = change_of(gateway, "echo 2 >/data/b")
    change_of(gateway, "echo 3 >>/data/a")
    command = ("undo", "--key", "env-write", "--since", since)

    unasked = operator.cli(*command, check=False)
    assert len(unasked.stdout.splitlines()) == 4 and "--yes" in unasked.stderr and "a:3" in files()
    engine.shell(app, "echo by hand >/data/b")
    stopped = operator.cli(*command, "--yes", check=False)
    assert stopped.returncode == 1 and f"stopped at {middle['id']}, with 2 left" in stopped.stderr
    assert "a:3" not in files() and "a:1" in files() and "b:by hand" in files()

    assert "names none" in operator.cli(*command, "-y", "--except=0123", check=False).stderr
    operator.cli(*command, "--yes", "--except", middle["id"])
    assert "a:1" not in files() and "b:by hand" in files()

    operator.cli("undo", "--force", middle["id"])
    change_of(gateway, "echo 4 >>/data/a")
    terminal = Terminal(operator, *command)
    terminal.shows("[y/N]")
    terminal.type("y\n")
    terminal.shows("Undid")
    terminal.close()
    assert files() == before and "is in force" in operator.cli(*command).stderr


def test_a_change_that_went_with_its_container_does_not_stop_the_rest(engine, operator, app):
    change_of(operator, "echo a >/data/a")
    change_of(operator, "echo b >/etc/b", **IN_APP)
    engine.docker("rm", "-f", app)
    engine.app("-v", "data:/data", name="web")
    until(lambda: len(listed(operator)) == 2)
    for flag in "-y", "-yf":
        done = operator.cli("undo", "--key=env-operate", "--since=1h", flag, check=False)
        assert done.returncode == 1 and re.search(
            "stays: .* since it was to files of the container", done.stderr
        )
        assert "stopped at" not in done.stderr and engine.shell("web", "ls /data").stdout == ""


def test_the_undo_of_a_configure_leads_on_to_the_changes_before_it(engine, deployer, admin):
    engine.app("--health-cmd=true", "--health-interval=200ms", name="web")
    before = engine.shell("web", "cat /etc/group").stdout
    change_of(deployer, "echo x >/etc/added; echo x:x:9: >>/etc/group", **IN_APP)
    deployer.cli("configure", "web", "-e", "WORKERS=9")
    admin.cli("undo", "--key=env-deploy", "--since=1h", "-y")
    assert engine.shell("web", "test ! -e /etc/added && cat /etc/group").stdout == before


def test_diagnose_has_an_exit_code_and_advice_for_a_person(engine, daemons, keys, app):
    gateway = daemons.gateway(f"--keys-file={keys.path}")
    admin = gateway.using(ADMIN_KEY)
    assert admin.cli("diagnose", "--exit-code").returncode == 0
    blind = gateway.using(keys.create("blind", "read", "--apps", "nothing")).cli
    assert blind("diagnose", "--exit-code", check=False).returncode == 3
    assert "no app is seen" in blind("diagnose").stdout.lower()

    engine.app(name="crashed", command=("sh", "-c", "echo 'FATAL: no config'; exit 1"))
    engine.docker("pause", app)
    broken = until(
        lambda: (done := admin.cli("diagnose", "--exit-code", check=False)).returncode == 1 and done
    )
    assert "`sidebox logs`" in broken.stdout and "sandbox_" not in broken.stdout
    assert "Likely fix: sidebox restart web" in broken.stdout
    gateway.stop()
    assert admin.cli("diagnose", "--exit-code", check=False).returncode == 3


def test_a_backup_of_a_busy_gateway_is_restored(engine, daemons, gateway, app, tmp_path):
    state = {"SIDEBOX_STATE_DIR": gateway.state}
    key = sidebox("key", "create", "agent", "--scope=write", env=state).stdout.strip()
    change = change_of(gateway.using(key), "echo new >/data/file")
    row(gateway, key="agent", outcome="ok")
    busy = [gateway.begin("exec_command", command=f"echo >/data/{number}") for number in range(20)]
    sidebox("backup", tmp_path / "backup.tar", env=state)
    piped = sidebox("backup", "-", env=state, text=False).stdout
    for call in busy:
        gateway.finish(call)
    assert (tmp_path / "backup.tar").stat().st_mode & 0o777 == 0o600
    assert sorted(tarfile.open(tmp_path / "backup.tar").getnames()) == ["audit.log", "keys.json", "state.db"]
    assert run("tar", "t", input=piped).stdout == b"state.db\nkeys.json\naudit.log\n"
    assert not list(tmp_path.glob("backup.tar.*")) and not list(gateway.state.glob("backup*"))

    gateway.stop()
    shutil.rmtree(gateway.state)
    failed = sidebox("backup", tmp_path / "backup.tar", env=state, check=False)
    assert failed.returncode == 1 and "--state-dir" in failed.stderr
    gateway.state.mkdir(0o700)
    run("tar", "-xf", tmp_path / "backup.tar", "-C", gateway.state)
    restored = daemons.gateway()
    assert calls(restored, "key=agent")[0]["change"] == change["id"]
    undo(restored.using(key), change)
    assert engine.shell(app, "ls /data/file", check=False).returncode


def test_messages_name_commands_and_flags_that_exist(gateway):
    sources = "".join(
        path.read_text() for top in ("cli", "gateway", "reconcile") for path in ROOT.glob(f"{top}/**/*.c")
    )
    joined = re.sub(r'"\s*"|^ *//.*', "", sources, flags=re.M)
    for command in set(re.findall(r"`sidebox ([a-z][^`%]*)", joined)):
        words = re.match(r"[a-z]+( create| list| revoke| restore| remove)?", command)[0].split()
        usage = sidebox(*words, "--help").stdout
        assert all(flag in usage for flag in re.findall(r"--[a-z-]+", command)), command
    phrases = (ROOT / "cli/wording.c").read_text()
    assert all(f'{{ "sandbox_{tool}",' in phrases for tool in schemas(gateway.using(ADMIN_KEY)))
    completion = sidebox("reference", "bash").stdout
    assert all(f" {flag}" in completion for flag in re.findall(r"--[a-z-]+", phrases))
