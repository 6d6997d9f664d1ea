"""Every write is recorded, or refused; and no change is lost."""
import os
import subprocess

import pytest

from harness import run, until
from harness.changes import IN_APP, change_of, listed, make_large, undo
from harness.daemons import OPERATE_KEY
from harness.engine import debugger_name, sandbox_name
from harness.trees import snapshot

# What no shell can ask of the kernel.
CALLS = r"""
#include <fcntl.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>
int main(int count, char **words) {
    struct { long long flags, mode, resolve; } how = { O_WRONLY | O_TRUNC, 0, 0x10 };
    if (!strcmp(words[1], "in-root"))
        return syscall(437, open("/data", O_RDONLY), "/app.conf", &how, sizeof how) < 0;
    if (!strcmp(words[1], "set"))
        return setxattr("/data/app.conf", "user.note", "new", 3, 0);
    return removexattr("/data/app.conf", "user.note");
}
"""


@pytest.fixture
def app(engine, data):
    return engine.app(f"-v{data}:/data", name="web")


def test_no_way_to_a_file_goes_unrecorded(gateway, app, data, tmp_path):
    run("musl-gcc", "-static", "-xc", "-o", data / "calls", "-", input=CALLS)
    os.setxattr(data / "app.conf", "user.note", b"old")
    before = snapshot(data)
    chain = "cd /tmp; ln -sf /data/app.conf 0; for n in $(seq 30); do ln -sf $((n - 1)) $n; done"
    for command in (
        f"{chain}; echo x >30",
        "cd /data; echo x >/proc/self/cwd/app.conf",
        "exec 7</data/app.conf; echo x >/proc/thread-self/fd/7",
        "echo x </data/app.conf >/dev/stdin",
        "/data/calls in-root",
        "/data/calls set",
        "/data/calls remove",
        "sed -i s/db/x/ /data/app.conf",
        "rm /data/app.conf",
    ):
        result = gateway.exec(command)
        assert "change" in result, (command, result)
        undo(gateway, result["change"])
        assert snapshot(data) == before and os.getxattr(data / "app.conf", "user.note") == b"old", command
    gateway.call("write_file", path="/data/app.conf", content="new")
    assert os.getxattr(data / "app.conf", "user.note") == b"old"


def test_write_that_cannot_be_recorded_is_refused_unless_it_is_irreversible(engine, gateway, data, tmp_path):
    (data / "backups").mkdir()
    for name in "large", "backups/large":
        make_large(data / name)
    engine.app(f"-v{data}:/data", name="web", labels={"undo-skip": ' "/data/backups/", /other'})
    for command in "rm /data/large", "echo x >/data/large", "echo x >>/data/large":
        result = gateway.exec(command)
        assert result["exit_code"] == 1 and "not permitted" in result["stderr"]
        assert all(words in result["note"] for words in ("/data/large", "64 MiB", "irreversible: true"))
    refusal = gateway.refusal("write_file", path="/data/large", content="")
    assert (refusal.status, refusal.code) == (409, "not_undoable") and "irreversible" in refusal.message
    (tmp_path / "large").write_text("small")
    assert "--irreversible" in gateway.cli("cp", tmp_path / "large", "web:/data", check=False).stderr
    assert (data / "large").stat().st_size == 65 << 20

    # The cause comes at once, not at the command's end.
    with gateway.spawn_cli(
        "exec", "web", "--", "sh", "-c", "rm /data/large; sleep 999", stderr=subprocess.PIPE
    ) as cli:
        try:
            assert any(b"--irreversible" in cli.stderr.readline() for _ in range(2))
        finally:
            cli.terminate()

    skipped = gateway.exec("rm /data/backups/large; touch /data/backups/new")
    assert skipped["exit_code"] == 0 and "change" not in skipped
    gateway.cli("exec", "--irreversible", "web", "--", "rm", "/data/large", "/data/app.conf")
    [change] = listed(gateway)
    assert change["irreversible"] and not change["undoable"] and "64 MiB" in change["why_not"]
    assert '"irreversible":true' in (gateway.state / "audit.log").read_text()
    undo(gateway, change, force=True)
    assert (data / "app.conf").exists()


def test_required_as_a_flag_is_a_floor(engine, daemons, data):
    make_large(data / "large")
    engine.app(f"-v{data}:/data", labels={"undo": "off"})
    gateway = daemons.gateway("--undo=required", "--keep-size=1m")
    result = gateway.exec("rm /data/large", irreversible=True)
    assert result["exit_code"] == 1 and "sandbox.undo-skip" in result["note"]
    (data / "middling").write_bytes(bytes(2 << 20))
    assert "--keep-size" in gateway.exec("rm /data/middling")["note"] and (data / "middling").exists()


def test_reset_keeps_the_changes_of_running_jobs(daemons, app, data):
    gateway, before = daemons.gateway(), snapshot(data)
    gateway.exec("echo x >/data/app.conf; touch /data/begun; sleep 999", background=True)
    until((data / "begun").exists)
    gateway.kill()
    gateway = daemons.gateway()
    assert "note" not in gateway.call("reset")
    [change] = listed(gateway)
    undo(gateway, change)
    assert snapshot(data) == before


def test_running_jobs_change_outlives_its_container(engine, gateway, app, data):
    before = snapshot(data)
    gateway.exec("echo x >/data/app.conf; sleep 999", background=True)
    until(lambda: listed(gateway))
    engine.docker("rm", "-f", app, sandbox_name(app))
    engine.app(f"-v{data}:/data", name="web")
    [change] = listed(gateway)
    assert not change["undoable"]
    undo(gateway, change, force=True)
    assert snapshot(data) == before


def test_job_in_the_app_is_collected_by_the_next_gateway_unasked(engine, daemons, app, data):
    gateway, before = daemons.gateway("--debugger-idle=1s"), snapshot(data)
    waits = "until [ -e /tmp/go ]; do sleep 0.05; done"
    gateway.using(OPERATE_KEY).exec(f"{waits}; echo x >/data/app.conf", background=True, **IN_APP)
    gateway.stop()
    engine.shell(app, "touch /tmp/go")
    until(lambda: snapshot(data) != before)
    gateway = daemons.gateway()
    until(lambda: engine.state(debugger_name(app)) == "absent")
    engine.docker("restart", app)
    undo(gateway, *listed(gateway))
    assert snapshot(data) == before


def test_two_gateways_each_keep_their_own_changes(daemons, app, data):
    gateways = daemons.gateway(), daemons.gateway()
    for number in range(20):
        assert change_of(gateways[number % 2], f"touch /data/{number}")["undoable"]
    assert [len(listed(gateway)) for gateway in gateways] == [10, 10]
