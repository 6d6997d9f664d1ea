"""sandbox_snapshot: what a copy holds, who may take it, and how it is put back."""
import contextlib
import json
import os
import socket

import pytest

from harness import on_both_engines, sidebox, until
from harness.copies import snapshot, snapshots, tree_of
from harness.daemons import OPERATE_KEY
from harness.terminal import Terminal


def fill(folder):
    (folder / "deep/er").mkdir(parents=True)
    (folder / "deep/er/odd \n name").write_text("odd")
    (folder / os.fsdecode(b"\xff")).write_text("not UTF-8")
    (folder / "empty").mkdir(mode=0o710)
    (folder / "out").symlink_to("/etc/passwd")
    os.link(folder / "app.conf", folder / "deep/twin")
    os.mkfifo(folder / "pipe")
    with open(folder / "sparse", "wb") as sparse:
        sparse.seek(64 << 20)
        sparse.write(b"end")
    os.chown(folder / "app.conf", 70, 71)
    os.chmod(folder / "app.conf", 0o4750)
    os.setxattr(folder / "app.conf", "user.note", b"kept")
    os.utime(folder / "deep", ns=(1, 1_500_000_000_123_456_789))


@on_both_engines
def test_restore_gives_back_every_detail_and_can_itself_be_undone(engine, operator, data, tmp_path):
    fill(data)
    single = tmp_path / "single.conf"
    single.write_text("one")
    flags = (f"-v{data}:/data", f"-v{single}:/single.conf", "-vdb:/db", f"-v{tmp_path}/ro:/ro:ro")
    engine.app(*flags, "--restart=always", name="web")
    engine.shell("web", "echo first >/db/file")
    before = tree_of(data)
    taken = snapshot(operator, reason="before SQL")
    assert sorted(mount["path"] for mount in taken["mounts"]) == ["/data", "/db", "/single.conf"]
    assert taken["size_bytes"] < 1 << 20 and engine.state("web") == "running"
    assert [(item["snapshot_id"], item["reason"]) for item in snapshots(operator)] == [
        (taken["snapshot_id"], "before SQL")
    ]

    engine.shell(
        "web", "rm -r /data/deep /data/out; mkdir /data/out; echo longer >/single.conf; echo second >/db/file"
    )
    after = tree_of(data)
    restored = operator.call("snapshot", action="restore", snapshot_id=taken["snapshot_id"])
    assert tree_of(data) == before and restored["restarted"] == ["web"]
    assert f"restore {taken['snapshot_id']}" in operator.cli("activity", "--outcome=changed").stdout
    story = operator.cli("history", "web").stdout.splitlines()[1:4]
    assert [line.split()[2] for line in story] == ["started", "restored", "stopped"]
    assert story[1].endswith(f"snapshot {taken['snapshot_id']}, by env-operate")
    assert engine.shell("web", "cat /db/file /single.conf").stdout == "first\none"
    assert engine.inspect("web")["HostConfig"]["RestartPolicy"]["Name"] == "always"

    operator.call("snapshot", action="restore", snapshot_id=restored["replaced_snapshot_id"])
    assert tree_of(data) == after
    assert engine.shell("web", "cat /db/file /single.conf").stdout == "second\nlonger\n"
    for item in snapshots(operator):
        operator.call("snapshot", action="remove", snapshot_id=item["snapshot_id"])
    assert list(engine.volumes()) == ["db"] and snapshots(operator) == []


def test_project_is_one_snapshot_which_outlives_down_and_the_gateway(engine, daemons, site):
    site.up(
        """
        services:
          web: {image: "shop:1", labels: [sandbox.enabled=true], volumes: ["data:/data", /anonymous]}
          db: {image: "shop:1", labels: [sandbox.enabled=true], volumes: ["data:/shared", "db:/db"]}
          vault: {image: "shop:1", labels: [sandbox.enabled=true, sandbox.operate=false], volumes: [/vault]}
        volumes: {data: , db: }
        """
    )
    engine.shell("shop-web-1", "echo a >/data/a; echo b >/anonymous/b")
    gateway = daemons.gateway()
    taken = snapshot(gateway.using(OPERATE_KEY), project="shop")
    assert len(taken["mounts"]) == 3 and [item["app"] for item in taken["left_out"]] == ["shop-vault-1"]
    gateway.stop()
    site.compose("down", "-v")
    site.up()
    operator = daemons.gateway().using(OPERATE_KEY)
    operator.call("snapshot", action="restore", snapshot_id=taken["snapshot_id"].upper())
    assert engine.shell("shop-web-1", "cat /data/a /anonymous/b").stdout == "a\nb\n"
    assert "cannot be snapshotted" in operator.refusal("snapshot", action="create", app="vault").message


def test_key_copies_only_what_its_own_apps_can_write(engine, daemons, keys, app):
    own, other = (keys.create(name, "operate", f"--apps={name}") for name in ("web", "bank"))
    gateway = daemons.gateway(f"--keys-file={keys.path}")
    agent, stranger = gateway.using(own), gateway.using(other)
    engine.app("-vdata:/data:ro", "-vvault:/vault", name="bank")
    named = {"snapshot_id": snapshot(agent)["snapshot_id"]}
    assert snapshots(stranger) == []
    for action in "restore", "remove":
        assert stranger.refusal("snapshot", action=action, app="bank", **named).status == 404
    assert gateway.refusal("snapshot", action="list").code == "forbidden"

    engine.container("-vdata:/theirs", name="neighbour")
    for refusal in (
        agent.refusal("snapshot", action="create"),
        agent.refusal("snapshot", action="restore", **named),
    ):
        assert "/data" in refusal.message and "can write it too" in refusal.message
        assert "neighbour" not in refusal.message


def test_mount_that_does_not_fit_is_named_and_can_be_skipped(engine, daemons):
    engine.app("-vsmall:/small", "-vlarge:/large", name="web")
    engine.shell("web", "head -c 3000000 /dev/urandom >/large/file")
    operator = daemons.gateway("--snapshot-size=2m").using(OPERATE_KEY)
    refusal = operator.refusal("snapshot", action="create")
    assert "/large" in refusal.message and "--snapshot-size" in refusal.message and "skip" in refusal.message
    assert sorted(engine.volumes()) == ["large", "small"]
    for spelling in ["/large/"], "large", ["web:/large"]:
        assert snapshot(operator, skip=spelling)["skipped"] == ["/large"]


def test_snapshot_expires(engine, daemons, app):
    operator = daemons.gateway("--keep=2s").using(OPERATE_KEY)
    snapshot(operator)
    until(lambda: list(engine.volumes()) == ["data"])
    assert snapshots(operator) == []


def test_apps_that_are_stopped_paused_or_crashing_stay_as_they_are(engine, operator, data):
    with socket.socket(socket.AF_UNIX) as listener, contextlib.chdir(data):
        listener.bind("socket")
    engine.app(f"-v{data}:/data", name="stopped", verb=("create",))
    engine.app(f"-v{data}:/data", name="paused")
    engine.docker("pause", "paused")
    engine.app("-v/own", "--restart=always", name="crashing", command="date >>/own/log; exit 1")
    taken = snapshot(operator, app="stopped")
    assert (engine.state("stopped"), engine.state("paused")) == ("created", "paused")
    assert snapshot(operator, app="crashing")["mounts"][0]["path"] == "/own"
    operator.call("snapshot", action="restore", snapshot_id=taken["snapshot_id"])
    assert engine.state("stopped") == "created"


def test_bad_calls_say_what_to_do(engine, operator, app):
    engine.app(name="bare")
    engine.app("--rm", "-vgone:/gone", name="fleeting")
    fleeting = snapshot(operator, app="fleeting")["snapshot_id"]
    for words, arguments in [
        ("snapshot_id", {"action": "restore"}),
        ("list", {"action": "restore", "snapshot_id": "0" * 16}),
        ("nothing to snapshot", {"action": "create", "app": "bare"}),
        ("no app of a project", {"action": "create", "project": "none"}),
        ("--rm", {"action": "restore", "snapshot_id": fleeting}),
    ]:
        assert words in operator.refusal("snapshot", **arguments).message, arguments


def test_approval_is_needed_for_all_but_the_list(engine, desk):
    assert snapshots(desk.agent) == []
    request = desk.hold("snapshot", action="create")
    assert list(engine.volumes()) == ["data"]
    desk.decide(request)
    taken = desk.result(request)
    desk.hold("snapshot", action="restore", snapshot_id=taken["snapshot_id"])
    assert desk.waiting()[0]["app"] == "web"


def test_command_line(engine, operator, app):
    engine.shell("web", "echo first >/data/file")
    taken = operator.cli("snapshot", "create", "web", "--reason=before SQL").stdout.strip()
    assert "before SQL" in operator.cli("snapshot", "ls").stdout.splitlines()[1]
    engine.shell("web", "echo second >/data/file")
    assert "takes that back" in operator.cli("snapshot", "restore", taken).stdout
    assert engine.shell("web", "cat /data/file").stdout == "first\n"
    listed = json.loads(operator.cli("snapshot", "list", "--json").stdout)["snapshots"]
    operator.cli("snapshot", "rm", *(item["snapshot_id"] for item in listed))
    assert len(listed) == 2 and snapshots(operator) == []
    assert "snapshot create, or snapshot list" in operator.cli("snapshots", check=False).stderr


def test_terminal_gets_a_progress_bar(engine, proxy, daemons, app):
    engine.shell("web", "head -c 40000000 /dev/zero >/data/file")

    def hold_until_shown(exchange):
        if exchange.path.endswith("/unpause"):
            terminal.shows("MiB")
        exchange.forward()

    operator = daemons.gateway(host=proxy(hold_until_shown).host).using(OPERATE_KEY)
    with contextlib.closing(Terminal(operator, "snapshot", "create")) as terminal:
        assert terminal.process.wait(60) == 0
        terminal.shows("] 100%")


@pytest.mark.parametrize("answer", ["n", "y"])
def test_clean_removes_clones_and_asks_about_snapshots(engine, operator, app, answer):
    snapshot(operator)
    operator.call("clone", action="create")
    unasked = sidebox("clean", env=engine.env)
    assert "snapshots kept: 1" in unasked.stderr
    assert [item["Names"] for item in engine.containers()] == [["/web"]] and not engine.networks()
    with contextlib.closing(Terminal(operator, "clean", env=engine.env)) as terminal:
        terminal.shows("Remove 1 snapshot too?")
        terminal.type(answer + "\n")
        assert terminal.process.wait(30) == 0
    assert len(engine.volumes()) == (1 if answer == "y" else 2)
    until(lambda: len(snapshots(operator)) == (answer == "n"))
