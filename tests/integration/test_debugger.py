"""Working inside an app, and the container that makes it possible."""
import json
import re

import pytest

from harness import on_both_engines, sidebox, until
from harness.daemons import OPERATE_KEY, READ_KEY, WRITE_KEY
from harness.engine import debugger_name
from harness.terminal import Terminal

IN_APP, IN_DEBUGGER = {"in": "app"}, {"in": "debugger"}
IDENTITY = """
id; pwd; hostname; env | grep -v '^SHLVL' | sort; ls -A / /scratch; cat /etc/hosts /etc/resolv.conf
grep -E '^(Cap(Eff|Prm|Bnd)|NoNewPrivs)' /proc/self/status; touch /file 2>&1 && rm /file; echo >/dev/stdout
"""
MEMBER = "echo staff:x:50:web >>/etc/group; exec sleep 1000"


def processes_in(engine, app):
    """Of the app's whole namespace, as `STATE COMMAND`."""
    return [
        line
        for line in engine.shell(app, "exec ps -o stat,args").stdout.splitlines()[1:]
        if "ps -o" not in line
    ]


@on_both_engines
@pytest.mark.parametrize(
    "flags, command",
    [
        ([], "exec sleep 1000"),
        (
            ["--user=web", "--read-only", "--group-add=44", "--group-add=staff", "-w/tmp", "-eA=b c"],
            "exec sleep 1000",
        ),
        (["--user=77:88", "--cap-drop=ALL", "--security-opt=no-new-privileges"], "exec sleep 1000"),
        (["--cap-add=NET_ADMIN", "--cap-drop=CHOWN", "-eHOME=/srv"], "exec su web -c 'exec sleep 1000'"),
    ],
)
def test_command_in_the_app_gets_what_docker_exec_gives(engine, operator, flags, command):
    app = engine.app("--tmpfs=/scratch", *flags, command=command)
    # Recording needs no-new-privileges.
    recorded = engine.shell(app, IDENTITY).stdout.replace("NoNewPrivs:\t0", "NoNewPrivs:\t1")
    assert operator.output(IDENTITY, **IN_APP) == recorded


def test_unrecorded_command_in_the_app_gets_exactly_that(engine, operator):
    app = engine.app(labels={"undo": "off"})
    assert operator.output(IDENTITY, **IN_APP) == engine.shell(app, IDENTITY).stdout


def test_missing_list_of_mounts_is_explained(operator, app):
    assert "/data" in operator.output("cat /proc/1/mounts", **IN_APP)
    assert "no list of mounts" in operator.exec("df -h", **IN_APP)["note"]


def test_users_are_the_apps_own(engine, operator):
    app = engine.app(command=MEMBER)
    until(lambda: "staff:x:50:web" in engine.shell(app, "cat /etc/group").stdout)
    for user in "web", "1234", "web:nogroup", "root", "9:9":
        assert (
            operator.output("id", user=user, **IN_APP) == engine.docker("exec", "-u", user, app, "id").stdout
        )
    assert (
        "has no user 'postgres'"
        in operator.refusal("exec_command", command="id", user="postgres", **IN_APP).message
    )


def test_app_that_shut_itself_into_a_folder_is_entered_at_its_real_root(engine, operator):
    app = engine.app(command="mkdir /jail; cp /bin/busybox /jail/sleep; exec chroot /jail /sleep 1000")
    until(lambda: engine.shell(app, "readlink /proc/1/root").stdout == "/jail\n")
    assert operator.output("ls /jail", **IN_APP) == "sleep\n"
    assert "root:" in operator.using(READ_KEY).call("read_file", path="/etc/passwd")["content"]


def test_time_limit_leaves_nothing_in_the_app(engine, operator, app):
    result = operator.exec(
        "setsid sleep 100 & (sleep 101 &); trap '' TERM; sleep 102", timeout_seconds=0.3, **IN_APP
    )
    assert result["timed_out"]
    until(lambda: not any("sleep" in line for line in processes_in(engine, app)))
    assert not any(line.startswith("Z") for line in processes_in(engine, app))


def test_time_limit_in_the_debugger_also_ends_what_was_left_behind(engine, operator):
    app = engine.app(labels={"timeout": "1s"})
    assert operator.exec("sleep 100 &", background=True, **IN_DEBUGGER)["job_id"]
    until(lambda: operator.call("job", action="list", **IN_DEBUGGER)["jobs"][0]["timed_out"])
    until(lambda: not any("sleep" in line for line in processes_in(engine, app)))


@pytest.mark.parametrize("how", ["reset", "clean", "idle"])
def test_debugger_that_is_ended_leaves_no_zombie(engine, daemons, app, how):
    operator = daemons.gateway(f"--debugger-idle={1 if how == 'idle' else 600}s").using(OPERATE_KEY)
    operator.exec("true" if how == "idle" else "sleep 100 & sleep 101", background=True, **IN_APP)
    before = engine.inspect(debugger_name(app))["Id"]
    if how == "reset":
        operator.call("reset", **IN_DEBUGGER)
    if how == "clean":
        assert debugger_name(app) in sidebox("clean", env=engine.env).stdout
    until(lambda: not engine.inspect(before))
    assert [line for line in processes_in(engine, app) if "/.sidebox/runner" not in line or "Z" in line] == [
        "S    httpd -f -p 8080 -h /etc"
    ]


@on_both_engines
@pytest.mark.parametrize(
    "state, watcher", [("running", None), ("killed", None), ("paused", "gateway"), ("paused", "controller")]
)
def test_app_ends_as_it_would_with_no_debugger(engine, daemons, tmp_path, state, watcher):
    service = {
        "image": "busybox",
        "command": ["sh", "-c", "trap 'exit 7' TERM; touch /up; sleep 1000 & wait"],
        "labels": ["sandbox.enabled=true"],
        "volumes": ["data:/data"],
    }
    file = tmp_path / "compose.yaml"
    file.write_text(json.dumps({"services": {"web": service}, "volumes": {"data": {}}}))
    engine.compose(file, "up", "-d")
    app = engine.inspect("shop-web-1")["Id"]
    if watcher == "controller":
        daemons.controller()

    def disturb():
        gateway = daemons.gateway()
        gateway.using(OPERATE_KEY).output("until rm /up; do :; done; cd /data; sleep 1000 &", **IN_APP)
        if watcher == "controller":
            gateway.stop()
        if state != "running":
            engine.docker({"killed": "kill", "paused": "pause"}[state], debugger_name(app))

    disturb()
    engine.docker("stop", app)
    assert engine.inspect(app)["State"]["ExitCode"] == 7
    until(lambda: not engine.inspect(debugger_name(app)))
    engine.docker("start", app)
    disturb()
    engine.docker("restart", app)
    assert engine.state(app) == "running"
    disturb()
    engine.compose(file, "down", "-v")
    assert engine.volumes() == [] and engine.networks() == []
    until(lambda: not engine.inspect(debugger_name(app)))


def test_paused_debugger_is_found_by_a_listing(engine, daemons, gateway, operator, app):
    operator.output("true", **IN_APP)
    gateway.stop()
    engine.docker("pause", debugger_name(app))
    assert daemons.controller("--once", ready=False).process.wait(30) == 0
    until(lambda: not engine.inspect(debugger_name(app)))


def test_job_is_found_by_its_id_alone_and_only_by_an_operate_key(engine, gateway, operator, app):
    engine.app(name="other")
    job = operator.exec("cat", app="web", background=True, **IN_APP)["job_id"]
    for action in "output", "kill":
        assert "--scope operate" in gateway.refusal("job", action=action, job_id=job).message
    assert gateway.call("job", app="web", action="list")["jobs"] == []
    ended = operator.call("job", action="input", job_id=job, stdin="in", close_stdin=True, wait_seconds=30)
    assert ended["stdout"] == "in"
    rescued = gateway.exec("true", app="web", rescue=True)["job_id"]
    assert gateway.call("job", action="output", job_id=rescued)["exit_code"] == 0


def test_debugger_leaves_an_app_that_waits_for_every_process(engine, gateway):
    script = "trap 'while pidof runner; do usleep 50000; done; exit 0' TERM"
    app = engine.app("--stop-signal=TERM", command=f"{script}; sleep 999 & wait")
    gateway.using(READ_KEY).call("diagnose")
    assert engine.state(debugger_name(app)) == "running"
    engine.docker("stop", "-t20", app)
    assert engine.inspect(app)["State"]["ExitCode"] == 0


def test_known_secrets_are_masked_in_text_results(engine, operator):
    engine.app("-eDB_PASSWORD=tern-9-velvet", name="web")
    assert re.fullmatch(r"\*{4}\{\w{6}\}\n", operator.output("echo $DB_PASSWORD", **IN_APP))
    assert "=****" in operator.output("cat /proc/$APP_PID/environ", **IN_DEBUGGER)
    assert (
        operator.cli("exec", "--in=app", "web", "sh", "-c", "echo $DB_PASSWORD").stdout == "tern-9-velvet\n"
    )


def test_file_tools_reach_the_apps_own_layer_and_tmpfs(engine, operator, tmp_path):
    app = engine.app("--tmpfs=/scratch", "-v", "data:/data", "-w/etc", name="web")
    engine.shell(app, "ln -s /etc/group /data/link")
    edited = operator.call("edit_file", path="/data/link", old_text="staff", new_text="crew", **IN_APP)
    assert edited["path"] == "/etc/group" and "ends with the container" in edited["note"]
    assert (
        "ends with the container"
        in operator.call("write_file", path="/scratch/a/b", content="b", **IN_APP)["note"]
    )
    assert "ends with" not in operator.call("write_file", path="/data/kept", content="c", **IN_APP)["note"]
    assert engine.shell(app, "grep crew /etc/group; cat /scratch/a/b /data/kept").stdout == "crew:x:50:\nbc"
    assert "crew" in operator.call("read_file", path="group", **IN_APP)["content"]
    assert (
        operator.refusal("write_file", path="/proc/sys/kernel/hostname", content="x", **IN_APP).code
        == "forbidden"
    )

    assert not operator.call("write_file", path="own", content="own", **IN_DEBUGGER)["visible_to_app"]
    assert operator.call("read_file", path="/sandbox/own", **IN_DEBUGGER)["content"] == "own"
    assert operator.refusal("read_file", path="/sandbox/own", **IN_APP).code == "not_found"

    operator.cli("cp", "--in=app", "web:/scratch/a", tmp_path / "out")
    assert "ends with the container" in operator.cli("cp", "--in", "APP", tmp_path / "out", "web:/opt").stderr
    assert engine.shell(app, "cat /opt/b").stdout == "b"
    assert {"path": "/etc/group", "kind": "modified"} in operator.call("inspect_app")["changed_files"]


def test_shell_in_the_app_has_one_of_its_terminals(engine, operator):
    engine.app("--user=web", "-eGREETING=hello", name="web")
    terminal = Terminal(operator, "shell", "--in=app")
    terminal.type("echo $GREETING $(whoami) $(tty); exit 3\n")
    terminal.shows("hello web /dev/pts/0")
    assert terminal.process.wait(30) == 3
    terminal.close()


def test_read_key_reads_a_file_of_any_size_and_searches_it(engine, gateway):
    script = (
        "seq 3000000 >/log; mkdir /many; cd /many; seq -w 2500 | xargs touch; touch /done; exec sleep 1000"
    )
    app = engine.app(command=script)
    until(lambda: engine.shell(app, "test -e /done", check=False).returncode == 0)
    reader = gateway.using(READ_KEY)
    assert reader.call("read_file", path="/log", offset=-8)["content"] == "3000000\n"

    found, page = "", {"next_offset": 0, "truncated": True}
    while page["truncated"]:
        page = reader.call(
            "read_file", path="/log", contains="99999", max_bytes=100, offset=page["next_offset"]
        )
        found += page["content"]
    assert found.split() == [str(number) for number in range(3000000) if "99999" in str(number)]

    pages = [reader.call("read_file", path="/many", offset=offset) for offset in (0, 1000, 2000)]
    assert [entry["name"] for page in pages for entry in page["entries"]] == [
        f"{n:04}" for n in range(1, 2501)
    ]
    assert [page["truncated"] for page in pages] == [True, True, False]
    assert len(reader.call("read_file", path="/many", contains="249")["entries"]) == 13

    engine.docker("stop", app)
    assert reader.call("read_file", path="/etc/passwd", contains="WEB")["content"].startswith("web:x:1234")


@pytest.fixture
def guarded_app(engine, tmp_path):
    """Each file that holds SECRET is out of a write key's reach."""
    for folder in "secrets/inner", "site/deep/private", "site/other/private", "shared":
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "secrets/inner/file").write_text("SECRET")
    engine.docker(
        "run", "--rm", "-v", "vault:/v", "busybox", "sh", "-c", "mkdir /v/part; echo SECRET >/v/part/file"
    )
    withheld = "--mount=type=volume,source=vault,volume-subpath=part,target="
    (tmp_path / "shared/file").write_text("open")
    (tmp_path / "secrets/link").symlink_to("/etc/passwd")
    app = engine.app(
        *("-v", f"{tmp_path}/secrets:/run/secrets"),
        *("-v", f"{tmp_path}/site:/site"),
        withheld + "/site/deep/private",
        withheld + "/alias/private",
        *("-v", f"{tmp_path}/shared:/site/other/private"),
        "--tmpfs=/scratch",
        "-eTOKEN=SECRET",
    )
    engine.shell(app, "echo SECRET | tee /scratch/file >/dev/shm/file; ln -s /alias /etc/alias")
    return app


def assert_withheld(client, path):
    for arguments in {}, {"contains": "SECRET"}:
        refusal = client.refusal("read_file", path=path, **{"from": "app"}, **arguments)
        assert refusal.code == "forbidden" and "SECRET" not in refusal.message, path
    assert (
        client.refusal("check_connectivity", target="https://localhost:1", ca_file=path).code == "forbidden"
    )


@pytest.mark.parametrize("key", [READ_KEY, WRITE_KEY])
def test_what_is_withheld_stays_so_by_any_path(engine, gateway, operator, guarded_app, key):
    client = gateway.using(key)
    assert [entry["name"] for entry in client.call("read_file", path="/scratch")["entries"]] == ["file"]
    assert engine.state(debugger_name(guarded_app)) == "running"
    paths = [
        *(
            "/run/secrets/inner/file",
            "/run/secrets/inner/none",
            "/run/secrets/none/none",
            "/run/secrets/link",
        ),
        *("/site/deep/private/file", "/etc/alias/private/file", "/alias/private/none/../../../etc/passwd"),
        *("/scratch/file", "/dev/shm/file", "/proc/1/environ", "/proc/1/mem", "/proc/self/root/scratch/file"),
        *("/proc/1/root/run/secrets/inner/file", "/../proc/1/fd/0", "/scratch/../run/secrets/inner/file"),
    ]
    for number, path in enumerate(paths):
        gateway.output(f"ln -s {path} /site/link{number}; ln -s ../..{path} /site/other/link{number}")
        for way in path, f"/site/link{number}", f"/site/other/link{number}":
            assert_withheld(client, way)
    for path in "/run/secrets/inner/file", "/scratch/file", "/site/link4":
        assert "SECRET" in operator.call("read_file", path=path)["content"]
    assert operator.refusal("read_file", path="/proc/1/environ").code == "forbidden"


def test_withheld_mount_cannot_be_moved_under_a_shared_name(gateway, guarded_app):
    assert gateway.call("read_file", path="/site/other/private/file")["content"] == "open"
    gateway.output("cd /site; mv other was-other; mv deep other; ln -s other moved")
    for path in "/site/other/private/file", "/site/moved/private/file":
        assert "SECRET" not in gateway.request("POST", "/v1/tools/sandbox_read_file", {"path": path}).text


@pytest.mark.parametrize(
    "flags, named",
    [
        ("--privileged", "privileged"),
        ("--pid=host", "host's processes"),
        ("--ipc=host", "IPC"),
        ("--uts=host", "UTS"),
        ("--network=host", "host's network"),
        ("--device=/dev/null:/dev/thing", "devices"),
        ("--cap-add=SYS_ADMIN", "SYS_ADMIN"),
        ("--cap-add=ALL", "capability"),
        ("--security-opt=systempaths=unconfined", "/proc/sys"),
        ("--volume=/proc:/host:ro", "its mount /host"),
    ],
)
def test_app_that_reaches_the_host_needs_the_operators_word(engine, daemons, flags, named):
    app = engine.app(flags, "-eWHO=app", command=["sleep", "1000"])
    operator = daemons.gateway("--allow=host-network").using(OPERATE_KEY)
    for refusal in operator.refusal("exec_command", command="true", **IN_APP), operator.refusal(
        "control_app", action="restart"
    ):
        assert (
            refusal.code == "forbidden"
            and named in refusal.message
            and "--allow host-reach" in refusal.message
        )
    assert "root:" in operator.call("read_file", path="/etc/passwd")["content"]
    assert not engine.inspect(debugger_name(app))
    allowed = daemons.gateway("--allow=host-reach").using(OPERATE_KEY)
    assert allowed.output("echo $WHO", **IN_APP) == "app\n"
    assert allowed.output("cat /proc/$APP_PID/comm", **IN_DEBUGGER) == "sleep\n"
    engine.docker("stop", app)
    until(lambda: not engine.inspect(debugger_name(app)))


@pytest.mark.parametrize(
    "label", ["operate=false", "profile=locked", "volumes=ro", "network=none", "user=app"]
)
def test_narrowing_label_keeps_an_operate_key_out(engine, daemons, label):
    app = engine.app(f"--label=sandbox.{label}")
    operator = daemons.gateway("--allow=host-reach").using(OPERATE_KEY)
    named = "sandbox." + label.partition("=")[0]
    for tool, arguments in (
        ("exec_command", {"command": "true", **IN_APP}),
        ("read_file", {"path": "/etc/passwd", **IN_DEBUGGER}),
        ("control_app", {"action": "stop"}),
    ):
        refusal = operator.refusal(tool, **arguments)
        assert refusal.code == "forbidden" and named in refusal.message
    assert named in operator.call("status")["apps"][0]["debugger"]["reason"]
    assert named in sidebox("doctor", "--image=busybox", env=engine.env).stdout
    assert named in operator.call("diagnose")["apps"][0] and not engine.inspect(debugger_name(app))


def test_no_debugger_if_it_is_off_or_would_reach_another_container(engine, daemons, operator, app):
    without = daemons.gateway("--debugger=off").using(OPERATE_KEY)
    assert "--debugger off" in without.refusal("control_app", action="signal", signal="HUP").message
    assert without.call("control_app", action="restart", check="localhost:8080")["ready"]
    assert "resources" not in without.call("inspect_app") and not engine.inspect(debugger_name(app))
    engine.app(f"--pid=container:{engine.container()}", name="guest", command=["sleep", "1000"])
    assert (
        "another container's"
        in operator.refusal("exec_command", app="guest", command="true", **IN_APP).message
    )


def test_status_and_metrics_know_the_debugger(engine, gateway, operator, app):
    assert gateway.call("status")["apps"][0]["debugger"] == {"state": "on_demand"}
    operator.output("true", **IN_APP)
    assert (
        "its debugger is running" in gateway.cli("status").stdout and gateway.metric("sidebox_debuggers") == 1
    )
    made = engine.inspect(debugger_name(app))
    assert made["HostConfig"]["Memory"] == 1 << 30 and not any(mount["RW"] for mount in made["Mounts"])
    assert engine.shell(app, "ls /proc/$(pgrep -f 'runner [s]erve' | head -1)/root/", check=False).returncode
