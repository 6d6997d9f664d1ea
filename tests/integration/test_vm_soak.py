"""The tests of jobs, files and changes again, in virtual machines; and a guest that misbehaves."""

import os
import select
import signal

import pytest

import test_changes
import test_cp
import test_files
import test_jobs
from harness import images, until
from harness.daemons import Daemons
from harness.engine import FETCH
from harness.vm import BOOT_ID, IN_VM, qemu_of

pytestmark = pytest.mark.soak

LEFT_OUT = {
    # They work in the container itself, with `docker exec`, or need an operate key.
    "test_commands_behave_as_under_sh",
    "test_frozen_runner_is_answered_for_and_restarted",
    "test_missing_or_old_runner_is_put_in_again",
    "test_in_the_app_and_the_debugger",
    "test_bound_file_stays_bound_when_it_is_changed_in_the_app",
    "test_jobs_are_spooled_while_no_gateway_runs",
    "test_a_key_sees_only_what_it_could_read",
    "test_undo_on_failure",
    # They need less memory than a machine can have, or the sandbox's files after a restart.
    "test_out_of_memory_is_reported_and_survived",
    "test_kept_output_fits_in_a_small_sandbox",
    "test_gateway_follows_the_app_by_itself",
    # They need a container's speed. Waiting brings a visitor, and the CLI's questions for status.
    "test_fifty_first_calls_make_one_sandbox",
    "test_floods_cost_the_gateway_and_the_app_nothing",
    "test_cp_is_audited_by_path",
    "test_abandoned_copy_that_is_slow_still_places_every_file",
    # 9p makes no named pipes.
    "test_odd_names_and_kinds",
    "test_undo_of_a_hard_link_leaves_its_source_alone",
}


@pytest.fixture
def engine(engine, monkeypatch):
    """Every app's sandbox is a machine."""
    images.load_vm(engine)
    plain = engine.app
    monkeypatch.setattr(
        engine, "app", lambda *flags, labels={}, **more: plain(*flags, labels=IN_VM | labels, **more)
    )
    return engine


@pytest.fixture
def file_count():
    """An emulated machine takes tens of milliseconds over each file."""
    return 200


def cases_of(module):
    return {
        name: staticmethod(test)
        for name, test in vars(module).items()
        if name.startswith("test_") and name not in LEFT_OUT
    }


TestJobs = type("TestJobs", (), cases_of(test_jobs))
TestFiles = type("TestFiles", (), cases_of(test_files) | cases_of(test_cp))


class TestChanges(type("Cases", (), cases_of(test_changes))):
    @pytest.fixture
    def app(self, engine, data):
        return engine.app(f"-v{data}:/data", name="web")


def test_guest_that_uses_up_everything(engine, gateway, tmp_path):
    app = engine.app("-v", "data:/data", labels={"disk": "128m", "pids": "64"})
    boot = gateway.output(BOOT_ID)

    def exhaust(command, **arguments):
        call = gateway.begin("exec_command", command=command, **arguments)
        while not select.select([call.sock], [], [], 0)[0]:
            assert "root:" in engine.shell(app, FETCH).stdout
        return gateway.finish(call)

    assert exhaust("tail /dev/zero")["oom_killed"]
    assert exhaust("cat /dev/zero >/sandbox/fill")["disk_full"]
    assert "No space" in exhaust("fallocate -l 200m /sandbox/more")["stderr"]
    gateway.output("rm /sandbox/*")
    crowd = exhaust("for i in $(seq 100); do sleep 99 & done")
    assert "can't fork" in crowd["stderr"]
    gateway.call("job", action="kill", job_id=crowd["job_id"])
    gateway.call("write_file", path="/sandbox/bomb", content="sh bomb & sh bomb & exec sleep 99")
    bomb = exhaust("sh bomb 2>/dev/null; sleep 99", timeout_seconds=10)
    gateway.call("job", action="kill", job_id=bomb["job_id"])
    until(lambda: gateway.processes() == [])
    assert gateway.output(BOOT_ID) == boot


def test_guest_cannot_fill_a_disk_of_the_host(engine, controller, gateway):
    engine.docker("volume", "create", "-o", "type=tmpfs", "-o", "device=tmpfs", "-o", "o=size=64m", "small")
    app = engine.app("-v", "small:/data", labels={"memory": "1g"})
    assert gateway.exec("while dd if=/dev/zero bs=64k count=4 2>/dev/null; do :; done >/data/fill")[
        "disk_full"
    ]
    gateway.output("rm /data/fill")
    # Through a mount that the guest's runner does not know.
    hidden = "mkdir /hidden && mount --bind /data /hidden && cat /dev/zero >/hidden/fill; sleep 99"
    assert gateway.refusal("exec_command", command=hidden).code == "sandbox_restarted"
    assert "filling a disk" in failures(controller, gateway)[0]["reason"]
    assert "root:" in engine.shell(app, FETCH).stdout


def failures(*daemons):
    return until(lambda: [line for daemon in daemons for line in daemon.lines(msg="guest failed")], 90)


@pytest.mark.parametrize(
    "command, reason, console",
    [
        ("verb=reboot; $verb -f", "rebooted", "asked for a reboot"),
        ("echo last words >/dev/console; echo 1 >/sys/fs/cgroup/sandbox/cgroup.freeze", "hung", "last words"),
        ("yes flood | head -c 300000 >/dev/console; echo o >/proc/sysrq-trigger", "shut down", "flood"),
    ],
)
def test_guest_that_ends_or_hangs_is_replaced(engine, controller, gateway, command, reason, console):
    engine.app()
    boot = gateway.output(f"touch /sandbox/old; {BOOT_ID}")
    call = gateway.begin("exec_command", command=command)
    failure = failures(controller, gateway)[0]
    call.close()
    assert reason in failure["reason"] and console in failure["console"] and len(failure["console"]) < 8192
    until(lambda: gateway.call("status")["apps"][0]["state"] == "running", 90)
    assert gateway.output(BOOT_ID) != boot and gateway.output("ls /sandbox") == ""


def test_killed_qemu_is_told_of(engine, controller, gateway):
    app = engine.app()
    gateway.output("true")
    os.kill(qemu_of(engine, app).pid, signal.SIGKILL)
    assert "QEMU was killed" in failures(controller, gateway)[0]["reason"]


def test_rescue_container_is_a_machine_too_and_leaves_when_idle(engine, daemons):
    app = engine.app("-v", "data:/data", labels={"volumes": "ro"})
    engine.shell(app, "echo kept >/data/file; chown 1234 /data/file; chmod 600 /data/file")
    engine.docker("stop", app)
    gateway = daemons.gateway("--rescue-idle=2s")
    release, content = gateway.output("uname -r; cat /data/file", rescue=True).split()
    assert release != os.uname().release and content == "kept"
    until(lambda: not engine.sandboxes())
    assert not gateway.lines(level="warn")


def test_apps_user_and_groups(engine, gateway):
    app = engine.app("--user=web", "--group-add=staff", "-v", "data:/tmp", labels={"user": "app"})
    path = gateway.call("status")["apps"][0]["mounts"][0]["sandbox_path"]
    assert gateway.output(f"touch {path}/file; id -u; id -G") == "1234\n4321 50\n"
    assert engine.shell(app, "stat -c %u:%g /tmp/file").stdout == "1234:4321\n"
    assert qemu_of(engine, app).confinement == (1234, set(), 2)


def test_controller_builds_a_machine_around_the_toolbox(tmp_path):
    with images.builder() as engine, Daemons(tmp_path, engine.host) as daemons:
        engine.docker("load", "-i", images.toolbox() / "image.tar", timeout=300)
        engine.app("--network=none", labels={"isolation": "vm"})
        gateway = daemons.gateway("--build-network=host", env={"SIDEBOX_IMAGE": None})
        until(lambda: "building the VM image" in gateway.call("status")["apps"][0].get("progress", ""))
        until(lambda: not gateway.call("status")["apps"][0].get("progress"), 600, pause=1)
        script = "import os; print(os.environ['LANG'], os.stat('/var/cache/apt/archives/partial').st_uid > 0)"
        assert gateway.output(f'python3 -c "{script}"') == "C.UTF-8 True\n"
        assert gateway.output("node -p 6*7; git init -q /tmp/r && echo ok") == "42\nok\n"
