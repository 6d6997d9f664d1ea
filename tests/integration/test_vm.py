"""Sandboxes with sandbox.isolation=vm, under emulation."""

import os

import pytest

from harness import images, until
from harness.engine import FETCH, sandbox_name
from harness.forward import Forward, fetch
from harness.proxy import changing
from harness.terminal import Terminal
from harness.vm import BOOT_ID, IN_VM, qemu_of, replace_qemu

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("vm")]

COMPOSE = """
services:
  web:
    image: busybox
    command: httpd -f -p 127.0.0.1:8080 -h /etc
    stop_signal: KILL
    volumes: [data:/data, "{folder}/settings:/settings:ro", "{folder}/app.conf:/etc/app.conf"]
    labels:
      sandbox.enabled: "true"
      sandbox.isolation: " VM "
      sandbox.image: guest
      sandbox.disk: 64m
      sandbox.memory: 400m
      sandbox.pids: "100"
      sandbox.env.GREETING: good day
      sandbox.undo: "on"
  db:
    image: busybox
    command: httpd -f -p 5432 -h /etc
    stop_signal: KILL
networks:
  default:
    ipam: {{config: [subnet: 10.0.2.0/24]}}
volumes:
  data:
"""


@pytest.fixture(autouse=True)
def vm_image(engine):
    return images.load_vm(engine)


def status(gateway):
    return gateway.call("status")["apps"][0]


def await_boot(gateway):
    return until(lambda: (now := status(gateway))["state"] == "running" and now, 120, pause=0.2)


def check_status(gateway):
    until(lambda: status(gateway)["state"] == "booting")
    now = await_boot(gateway)
    assert (now["isolation"], now["accelerator"], now["image"], now["user"]) == ("vm", "tcg", "guest", "0:0")
    assert (now["limits"]["disk_bytes"], now["limits"]["pids"], now["outdated"]) == (64 << 20, 100, False)
    assert [mount["status"] for mount in now["mounts"]] == ["shared"] * 3
    assert "isolation=vm" in now["debugger"]["reason"]


def check_guest(engine, gateway, app):
    assert gateway.output("uname -r").strip() != os.uname().release
    assert gateway.output("echo $GREETING $HOME $PWD $(id -u)") == "good day /root /sandbox 0\n"
    assert gateway.output("hostname") == engine.shell(app, "hostname").stdout
    assert gateway.output("cat /sys/fs/cgroup/sandbox/pids.max") == "100\n"
    assert gateway.processes() == []
    assert gateway.exec("sleep 60", timeout_seconds=1)["timed_out"]
    terminal = Terminal(gateway, "shell", "web")
    terminal.type("stty size; exit\n")
    terminal.shows("30 100")
    assert terminal.process.wait(30) == 0
    terminal.close()


def check_network(gateway):
    assert "root:" in gateway.output(FETCH) and "root:" in gateway.output("wget -qO- 127.0.0.1:8080/passwd")
    assert "root:" in gateway.output("wget -qO- db:5432/passwd")
    assert "refused" in gateway.exec("wget -qO- localhost:81")["stderr"]
    assert gateway.output("echo own >f; httpd -p 8080; wget -qO- localhost:8080/f; killall httpd") == "own\n"
    assert gateway.call("check_connectivity", app="web", target="http://db:5432/passwd")["http_status"] == 200
    assert 8080 in [listener["port"] for listener in gateway.call("inspect_app")["listeners"]]
    with Forward(gateway, "web", "0:8080", "0:db:5432") as forward:
        assert b"root:" in fetch(forward, 0) and b"root:" in fetch(forward, 1)


def check_volumes(engine, gateway, app, folder):
    change = gateway.exec("echo one >/data/file; chown 1234:50 /data/file")["change"]
    assert engine.shell(app, "cat /data/file; stat -c %u:%g /data/file").stdout == "one\n1234:50\n"
    assert gateway.call("edit_file", path="/etc/app.conf", old_text="80", new_text="81")["visible_to_app"]
    assert engine.shell(app, "cat /etc/app.conf").stdout == "port 81\n"
    gateway.call("undo", change_id=change["id"])
    assert engine.shell(app, "ls /data; echo two >/data/theirs").stdout == ""
    assert gateway.call("read_file", path="/data/theirs")["content"] == "two\n"
    (folder / "large").write_bytes(os.urandom(5 << 20))
    gateway.cli("cp", folder / "large", "web:/data/large")
    gateway.cli("cp", "web:/data/large", folder / "back")
    assert (folder / "back").read_bytes() == (folder / "large").read_bytes()

    # The guest's root can lift its own flag, and mount the whole share again.
    gateway.output("mount -o remount,bind,rw /settings && grep -q '/settings 9p rw' /proc/mounts")
    for command in (
        "echo x >/settings/mode",
        "touch /settings/new",
        "rm /settings/mode",
        "echo >>/etc/hosts",
    ):
        assert "Read-only" in gateway.exec(command)["stderr"], command
    assert [path.read_text() for path in (folder / "settings").iterdir()] == ["strict\n"]


@pytest.mark.soak
def test_one_machine(engine, controller, gateway, tmp_path):
    (tmp_path / "settings").mkdir()
    (tmp_path / "settings/mode").write_text("strict\n")
    (tmp_path / "app.conf").write_text("port 80\n")
    file = tmp_path / "compose.yaml"
    file.write_text(COMPOSE.format(folder=tmp_path))
    engine.compose(file, "up", "-d")
    app = engine.inspect("shop-web-1")["Id"]
    check_status(gateway)
    assert qemu_of(engine, app).confinement == (0, {"CHOWN", "DAC_OVERRIDE", "FOWNER"}, 2)
    check_guest(engine, gateway, app)
    check_network(gateway)
    check_volumes(engine, gateway, app, tmp_path)

    filled = gateway.exec("dd if=/dev/zero of=/sandbox/fill bs=1M count=200")
    assert filled.get("disk_full") or "No space" in filled["stderr"]
    assert 32 << 20 < int(gateway.output("stat -c %s /sandbox/fill")) < 64 << 20

    first = gateway.output(BOOT_ID)
    engine.docker("stop", app)
    until(lambda: engine.state(sandbox_name(app)) == "exited")
    engine.docker("start", app)
    engine.converge(app)
    engine.docker("restart", app)
    engine.converge(app)
    await_boot(gateway)
    assert gateway.output(BOOT_ID) != first and gateway.output("ls /sandbox") == ""
    assert "root:" in gateway.output(FETCH)

    engine.compose(file, "down", "-v")
    until(lambda: engine.containers() == engine.volumes() == [])
    assert not controller.lines(level="warn")


def test_locked_machine(engine, gateway):
    app = engine.app("-v", "data:/data", labels={**IN_VM, "profile": "locked"})
    engine.shell(app, "echo open >/data/open; echo closed >/data/closed; chmod 600 /data/closed")
    assert gateway.output("id -u; ls /sys/class/net; cat /data/open") == "65534\nlo\nopen\n"
    assert qemu_of(engine, app).confinement == (65534, set(), 2)
    assert "NoNewPrivs:\t1" in gateway.output("cat /proc/self/status")
    assert "refused" in gateway.exec(FETCH)["stderr"]
    assert "denied" in gateway.exec("cat /data/closed")["stderr"]
    assert gateway.exec("touch /data/new")["exit_code"] == 1
    assert not any("netdev" in word for word in qemu_of(engine, app).words)


@pytest.mark.soak
def test_silent_kvm_gives_way_and_a_guest_that_panics_is_replaced(engine, daemons, vm_image):
    with replace_qemu(engine, vm_image, 'case "$*" in *"-accel kvm"*) exec sleep 600 ;; esac'):
        app = engine.app(labels=IN_VM)
        controller, gateway = daemons.controller("--allow=kvm"), daemons.gateway("--allow=kvm")
        until(lambda: status(gateway).get("accelerator") == "kvm")
        now = await_boot(gateway)
        assert now["accelerator"] == "tcg" and "stayed silent" in now["warning"]
        assert qemu_of(engine, app).confinement == (65534, set(), 2)

        crash = gateway.begin("exec_command", command="echo c >/proc/sysrq-trigger")
        failure = until(lambda: controller.lines(msg="guest failed") + gateway.lines(msg="guest failed"))[0]
        assert "panicked" in failure["reason"] and "Kernel panic" in failure["console"]
        until(lambda: status(gateway)["state"] == "booting")
        crash.close()


@pytest.mark.soak
def test_machine_that_cannot_boot_says_why(engine, gateway, vm_image):
    with replace_qemu(engine, vm_image, r"printf 'no such\033[2J machine\n'; exit 1"):
        engine.app(labels=IN_VM)
        until(lambda: "keeps failing: QEMU failed" in gateway.refusal("exec_command", command="true").message)
        assert gateway.lines(msg="guest failed")[0]["console"] == "no such [2J machine"


def test_other_processors_are_refused(engine, proxy, daemons):
    app = engine.app(labels=IN_VM)
    gateway = daemons.gateway(host=proxy(changing("/info", {"Architecture": "aarch64"})).host)
    assert "needs an x86-64 host" in status(gateway)["reason"]
    assert "needs an x86-64 host" in gateway.refusal("exec_command", command="true").message
    assert not engine.sandbox(app)
