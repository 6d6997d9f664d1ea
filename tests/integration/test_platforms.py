"""Other Engines: real ones in `make soak`, and imitations of those that cannot run here."""

import hashlib
import os
import socket
import tempfile

import pytest

from harness import script, sidebox, status_field, until
from harness.daemons import OPERATE_KEY, Daemons
from harness.engine import FETCH, Engine, sandbox_name
from harness.proxy import changing, rewriting_creates


def status(gateway, **arguments):
    return gateway.call("status", **arguments)["apps"][0]


def test_desktop_hides_the_sources_of_binds(engine, daemons):
    with tempfile.TemporaryDirectory() as top, socket.socket(socket.AF_UNIX) as server:
        os.mkdir(folder := f"{top}/docker-desktop-bind-mounts")
        paths = {"/run": "/host-run", "/home/me/site": "/site", "/somewhere/engine": "/engine"}
        sources = {path: f"{folder}/{hashlib.sha256(path.encode()).hexdigest()}" for path in paths}
        server.bind(f"{top}/socket")
        os.rename(f"{top}/socket", sources["/somewhere/engine"])
        engine.app(*(f"--volume={sources[path]}:{paths[path]}" for path in paths))
        found = status(daemons.gateway())
    assert {mount["path"]: mount["status"] for mount in found["mounts"]} == {
        "/engine": "withheld",
        "/host-run": "withheld",
        "/site": "shared",
    }
    assert found["debugger"]["state"] == "refused"


def test_desktop_has_no_data_root(engine, proxy, daemons, app):
    def refuse(host):
        for mount in host["Mounts"]:
            if mount.get("Source", "").startswith(f"{engine.folder}/data"):
                return f'invalid mount config: bind source path does not exist: {mount["Source"]}'

    host = proxy(rewriting_creates(refuse)).host
    gateway = daemons.gateway(host=host)
    assert "root" in gateway.output(FETCH)
    assert "--volume-sharing volume" in status(gateway)["mounts"][0]["reason"]
    assert "commands can change them" in status(gateway)["warning"]
    by_name = daemons.gateway("--volume-sharing=volume", host=host)
    by_name.call("reset")
    assert by_name.call("write_file", path="/data/f", content="x")["visible_to_app"]
    engine.app(name="narrow", labels={"volumes": "ro"})
    gateway.exec("echo 192.0.2.1 db >>/etc/hosts", app="narrow")
    assert "db" not in engine.shell("narrow", "cat /etc/hosts").stdout.split()


def test_desktop_on_windows(engine, proxy, daemons, tmp_path):
    sources = {
        "/site": r"C:\Users\me\site",
        "/site/conf": r"C:\Users\me\site\conf",
        "/gone": "d:/gone",
        "/mac": "/Users/me/gone",
        "/unshared": "/opt/unshared",
    }
    complaints = {
        "d:/gone": "bind source path does not exist: /run/desktop/mnt/host/d/gone",
        "/Users/me/gone": "bind source path does not exist: /host_mnt/Users/me/gone",
        "/opt/unshared": "Mounts denied: \nThe path /opt/unshared is not shared from the host.",
    }
    (tmp_path / "site/conf").mkdir(parents=True)
    app = engine.app("-v", f"{tmp_path}/site:/site", "-v", f"{tmp_path}/site/conf:/site/conf")

    def translate(host):
        for mount in host["Mounts"]:
            if mount.get("Source") in complaints:
                return complaints[mount["Source"]]
            if mount.get("Source") == sources["/site"]:
                mount["Source"] = f"{tmp_path}/site"

    def describe(exchange):
        mounts = [
            {"Type": "bind", "Source": sources[path], "Destination": path, "RW": True} for path in sources
        ]
        changing(f"{app}/json", {"Mounts": mounts})(exchange)

    host = proxy(rewriting_creates(translate, describe)).host
    operator = daemons.gateway(host=host).using(OPERATE_KEY)
    assert operator.call("write_file", path="/site/conf/f", content="x")["visible_to_app"]
    assert operator.output("cat /site/conf/f", **{"in": "app"}) == "x"
    assert operator.exec("rm -r /site/conf; mv /site/conf /site/moved")["exit_code"]
    withheld = [mount["path"] for mount in status(operator)["mounts"] if mount["status"] == "withheld"]
    assert sorted(withheld) == ["/gone", "/mac", "/unshared"]
    for dangerous in ("C:\\", r"c:\Users\me\.Docker", r"\\.\pipe\docker_engine"):
        sources["/gone"] = dangerous
        assert "control of the host" in status(operator)["debugger"]["reason"]


def test_docker_from_the_snap(engine, proxy, daemons):
    def refuse(host):
        return "operation not permitted" if "no-new-privileges" in host.get("SecurityOpt", []) else None

    snap = changing("/info", {"DockerRootDir": "/var/snap/docker/common/var-lib-docker"})
    engine.app(labels={"profile": "locked", "undo": "off"})
    gateway = daemons.gateway(host=proxy(rewriting_creates(refuse, snap)).host)
    assert gateway.output("grep NoNewPrivs /proc/self/status").split() == ["NoNewPrivs:", "1"]
    assert status_field(gateway.process.pid, "NoNewPrivs") == 1


@pytest.mark.parametrize("how", ["the app's", "by a label", "a cover"])
def test_file_mounted_inside_a_read_only_mount(engine, controller, gateway, tmp_path, how):
    """Debian's Engine 28.5.2 has the fault of 29.5.1 to 29.8.1."""
    (tmp_path / "conf").mkdir()
    for name in ("conf/x", "x"):
        (tmp_path / name).write_text(name)
    inner = "/var/run/docker.sock" if how == "a cover" else f"{tmp_path}/x"
    outer = f"{tmp_path}/conf:/conf:{'rw' if how == 'by a label' else 'ro'}"
    labels = {"volumes": "ro"} if how == "by a label" else {}
    app = engine.app("-v", outer, "-v", f"{inner}:/conf/x", "-v", "data:/data", labels=labels)
    engine.converge(app)
    assert gateway.output(f"{FETCH}; ls /data").startswith("root:")
    mounts = {mount["path"]: mount for mount in status(gateway)["mounts"]}
    assert mounts["/conf"]["status"] == "withheld" and "29.8.1" in mounts["/conf"]["reason"]
    assert mounts["/data"]["status"] == "shared" and status(gateway)["state"] == "running"
    assert gateway.exec("cat /conf/x")["stdout"] == ("" if how == "a cover" else "x")
    assert controller.lines(level="warn") == []


def test_apparmor_profile_that_forbids_the_runner(engine, proxy, daemons, app):
    asked = []

    def starve(host):
        if host.get("PidMode"):
            asked.append(host.pop("SecurityOpt"))
            host["Mounts"].append({"Type": "tmpfs", "Target": "/.sidebox/run", "ReadOnly": True})

    host = proxy(rewriting_creates(starve, changing(f"{app}/json", {"AppArmorProfile": "strict"}))).host
    operator = daemons.gateway(host=host).using(OPERATE_KEY)
    assert (
        "AppArmor profile strict" in operator.refusal("exec_command", command="true", **{"in": "app"}).message
    )
    assert asked == [["apparmor=strict"]] * 3


def test_selinux_level(engine, proxy, daemons, app):
    rule = changing(f"{app}/json", {"ProcessLabel": "system_u:system_r:container_t:s0:c1,c2"})
    daemons.gateway(host=proxy(rule).host).output("true")
    assert engine.sandbox(app)["HostConfig"]["SecurityOpt"] == ["label=level:s0:c1,c2"]


def test_foreign_architecture_and_no_cgroups(engine, proxy, daemons, app):
    host = proxy(changing("/info", {"Architecture": "s390x", "CgroupDriver": "none"})).host
    found = status(daemons.gateway(host=host))
    assert found["state"] == "error" and "built for s390x" in found["reason"]
    assert found["limits"]["not_enforced"] == "memory, swap, CPU, processes"
    assert (
        "FAIL  engine: this sidebox"
        in sidebox("doctor", "--dry-run", env={"DOCKER_HOST": host}, check=False).stdout
    )
    daemons.controller(host=host).awaits(msg="the Engine does not enforce a sandbox's limits")


def test_processes_when_the_engine_cannot_list_them(engine, proxy, daemons):
    engine.app("-e", "TOKEN=Zx81-q", command=("sh", "-c", "sleep 999; : Zx81-q"))
    front = proxy(
        lambda asked: asked.reply(500, '{"message":"runc"}') if "/top" in asked.path else asked.forward()
    )
    listed = daemons.gateway(host=front.host).call("list_processes")["processes"]
    assert [process["command"] for process in listed] == ['sh -c "sleep 999; : ****"', "sleep 999"]


@pytest.mark.parametrize("engine", ["old"], indirect=True)
def test_oldest_engine(engine, controller, operator, app):
    engine.converge(app)
    change = operator.exec(f"{FETCH} >/data/file")["change"]
    assert operator.output("cat /data/file", **{"in": "app"}).startswith("root:")
    assert operator.call("control_app", action="restart", check="localhost:8080")["ready"]
    assert operator.call("undo", change_id=change["id"])["undone"] == change["id"]
    engine.docker("rm", "-f", app)
    engine.converge(app)


def test_docker_context(engine, tmp_path):
    env = {"DOCKER_HOST": None, "DOCKER_CONFIG": tmp_path}
    config = ("--config", tmp_path, "context")
    engine.docker(*config, "create", "mine", "--docker", f"host={engine.host}")
    (tmp_path / "config.json").write_text('{"currentContext": "mine"}')
    assert f" at {engine.host}," in sidebox("doctor", "--dry-run", env=env).stdout
    wrong = sidebox("doctor", "--dry-run", env={**env, "DOCKER_CONTEXT": "other"}, check=False)
    assert "context 'other' cannot be used" in wrong.stdout
    named = sidebox("doctor", "--dry-run", env={"DOCKER_CONFIG": tmp_path}, check=False)
    assert "unix:///nonexistent/docker.sock" in named.stdout


ENGINES = {
    "rootless": lambda: Engine(rootless=True),
    "userns": lambda: Engine("new", "--userns-remap=nobody:nogroup"),
    "containerd": lambda: Engine("new", "--feature=containerd-snapshotter=true"),
}


@pytest.mark.soak
@pytest.mark.parametrize("kind", ENGINES)
def test_other_engine(kind, tmp_path):
    script("need", "soak")
    with ENGINES[kind]() as engine, Daemons(tmp_path, engine.host) as daemons:
        daemons.controller()
        gateway = daemons.gateway()
        app = engine.app("-v", "data:/data", "--user=1000", name="web")
        engine.converge(app)
        assert "root" in gateway.output(FETCH) and gateway.output("id -u", user="app") == "1000\n"
        gateway.call("write_file", path="/data/f", content="old")
        gateway.call("edit_file", path="/data/f", old_text="old", new_text="new")
        assert gateway.using(OPERATE_KEY).output("cat /data/f", **{"in": "app"}) == "new"
        assert "root" in gateway.call("read_file", path="/etc/passwd")["content"]
        assert [process["uid"] for process in gateway.call("list_processes")["processes"]] == [1000]
        assert ("not_enforced" in status(gateway)["limits"]) <= (kind == "rootless")
        for verb in ("restart", "stop"):
            engine.docker(verb, app)
            engine.converge(app)
        assert gateway.call("read_file", path="/data/f")["content"] == gateway.output(
            "cat /data/f", rescue=True
        )
        engine.docker("rm", app)
        until(lambda: engine.containers() == [])
        assert "ok    trial" in sidebox("doctor", "--image=busybox", env=engine.env).stdout


@pytest.mark.soak
def test_app_that_opts_out_of_userns_remap(tmp_path):
    with ENGINES["userns"]() as engine, Daemons(tmp_path, engine.host) as daemons:
        app = engine.app("--userns=host")
        assert "--allow host-reach" in daemons.gateway().refusal("exec_command", command="true").message
        assert engine.state(sandbox_name(app)) == "absent"
        assert "root" in daemons.gateway("--allow=host-reach").output(FETCH)
