"""`sidebox cp`."""
import contextlib
import json
import os
import random
import signal
import subprocess
import time

import pytest

from harness import run, until
from harness.daemons import READ_KEY
from harness.engine import sandbox_name
from harness.terminal import Terminal


def test_cp_of_files(engine, gateway, app, tmp_path):
    data = random.Random(3).randbytes(3000000)
    source = tmp_path / "it's a $file"
    source.write_bytes(data)
    source.chmod(0o750)
    gateway.output("echo >/data/old; chmod 600 /data/old; chown 7:7 /data/old; chown 1234:4321 /data")
    for target in "web:/data", "web:/data/old", "web:":
        assert gateway.cli("cp", source, target).stderr == ""
    assert (
        engine.shell(app, "stat -c '%u %a %s' /data/*; ls -A /data | wc -l").stdout
        == "1234 750 3000000\n7 600 3000000\n2\n"
    )
    with contextlib.closing(Terminal(gateway, "cp", f"web:{source.name}", tmp_path / "back")) as terminal:
        terminal.shows("=] 100%")
        assert terminal.process.wait(30) == 0 and (tmp_path / "back").read_bytes() == data
    engine.shell(app, "cp /data/old /in-image")
    gateway.cli("cp", "web:/in-image", tmp_path)
    assert (tmp_path / "in-image").read_bytes() == data
    unseen = gateway.cli("cp", source, "web:/etc/x", check=False)
    assert unseen.returncode == 1 and "--in app" in unseen.stderr and gateway.exec("ls /etc/x")["exit_code"]
    gateway.cli("cp", "--in=sandbox", source, "web:/etc/x")
    gateway.output("ls /etc/x")
    assert gateway.cli("cp", "web:/nothing", tmp_path / "back", check=False).returncode == 1
    assert (tmp_path / "back").read_bytes() == data and not list(tmp_path.glob(".sidebox*"))


def test_cp_of_folders(gateway, app, tmp_path):
    tree = tmp_path / "tree"
    (tree / "inner").mkdir(parents=True)
    (tree / "inner/file").write_text("text")
    (tree / "link").symlink_to("inner/file")
    gateway.output("chown 1234:4321 /data; chmod 711 /data")
    for source, target in (tree, "/data"), (tree, "/data/renamed"), (tree, "/data"), (f"{tree}/.", "/data"):
        gateway.cli("cp", source, f"web:{target}")
    assert (
        gateway.output("cd /data; cat tree/link renamed/link link; stat -c ' %u %a' . tree/inner/file; ls -A")
        == "texttexttext 1234 711\n 1234 644\ninner\nlink\nrenamed\ntree\n"
    )
    gateway.output("chmod 4755 /data/tree/inner/file")
    gateway.cli("cp", "web:/data/tree", tmp_path / "back")
    run("diff", "-r", tree, tmp_path / "back")
    copied = (tmp_path / "back/inner/file").stat()
    assert (copied.st_uid, copied.st_mode & 0o7777) == (0, 0o755)


def test_cp_keeps_owners_and_modes_and_follows_the_apps_links(engine, gateway, tmp_path):
    single, tree = tmp_path / "single", tmp_path / "tree"
    single.write_text("old and long")
    app = engine.app("-v", "data:/data", "-v", f"{single}:/etc/app.conf", name="web")
    engine.shell(
        app,
        "ln -s /data /srv; cd /data; mkdir -m 700 inner; echo old >inner/file; chmod 600 inner/file; "
        "echo old >one; ln one two; ln -s /etc/group link; echo app >>/etc/group; chown -R 7:7 .",
    )
    (tree / "inner").mkdir(parents=True)
    for file in tree / "inner/file", tree / "one", tmp_path / "app.conf":
        file.write_text("new")
    for source, target in (
        (f"{tree}/.", "/srv"),
        (tree / "one", "/data/a/b/c"),
        (tmp_path / "app.conf", "/etc/"),
    ):
        assert gateway.cli("cp", source, f"web:{target}").stderr == ""
    seen = engine.shell(
        app, "cd /data; cat inner/file two; stat -c ' %u %a' inner inner/file a/b a/b/c"
    ).stdout
    assert seen == "newnew 7 700\n 7 600\n 7 755\n 7 644\n" and single.read_text() == "new"
    gateway.using(READ_KEY).cli("cp", "web:/data/link", tmp_path)
    assert (tmp_path / "link").read_text().endswith("app\n")
    for _ in range(5):
        gateway.cli("cp", tree, "web:")


def test_failed_cp_leaves_the_old_content(engine, gateway, tmp_path):
    engine.docker("volume", "create", "-o", "type=tmpfs", "-o", "device=tmpfs", "-o", "o=size=1m", "tiny")
    engine.app("-v", "tiny:/data", "-v", "big:/big", name="web")
    gateway.output("echo old | tee /data/alone /data/linked; ln /data/linked /data/other")
    engine.shell("web", "fallocate -l 3G /big/alone")
    for name in "alone", "linked":
        (tmp_path / name).write_bytes(bytes(700000 if name == "linked" else 2000000))
        assert gateway.cli("cp", tmp_path / name, "web:/data", check=False).returncode == 1
    assert gateway.output("cd /data; cat alone linked; ls -A") == "old\nold\nalone\nlinked\nother\n"
    process = gateway.spawn_cli("cp", "web:/big/.", tmp_path)
    until(lambda: list(tmp_path.glob(".sidebox-*/new/alone")))
    process.send_signal(signal.SIGINT)
    assert process.wait(30) == 130
    assert (tmp_path / "alone").stat().st_size == 2000000 and not list(tmp_path.glob(".sidebox-*"))


def failure(gateway, source, target):
    done = gateway.cli("cp", source, target, check=False)
    assert done.returncode == 1
    return done.stderr


def test_conflict_is_found_before_anything_is_placed(gateway, app, tmp_path):
    tree = tmp_path / "tree"
    (tree / "m").mkdir(parents=True)
    (tree / "a").write_text("new")
    gateway.output("cd /data; echo old | tee a m")
    assert "in the way" in failure(gateway, f"{tree}/.", "web:/data")
    assert gateway.output("cd /data; cat a; ls -A") == "old\na\nm\n"


@pytest.fixture
def file_count():
    """So many that putting them in place lasts long enough to be interrupted."""
    return 3000


def test_interrupt_leaves_all_old_or_all_new_and_nothing_aside(engine, gateway, app, tmp_path, file_count):
    patience = 300
    tree = tmp_path / "tree"
    tree.mkdir()
    for number in range(1, file_count + 1):
        (tree / str(number)).write_text("new\n")
    engine.shell(app, f"cd /data; for name in $(seq {file_count}); do echo old >$name; done")
    with open(tree / "big", "w") as big:
        os.posix_fallocate(big.fileno(), 0, 3 << 30)
    process = gateway.spawn_cli("cp", f"{tree}/.", "web:/data")
    until(lambda: gateway.exec("ls /data/.sidebox-*/new/big")["exit_code"] == 0, patience)
    process.send_signal(signal.SIGINT)
    assert process.wait(30) == 130
    until(lambda: gateway.output("cd /data; echo .s*") == ".s*\n", patience)
    assert engine.shell(app, "cd /data; cat * | uniq -c").stdout.split() == [str(file_count), "old"]

    (tree / "big").unlink()
    process = gateway.spawn_cli("cp", f"{tree}/.", "web:/data")
    until(lambda: "new" in engine.shell(app, "cd /data; cat * | sort -u").stdout, patience)
    process.kill()
    process.wait()
    until(lambda: gateway.output("cd /data; echo .s*") == ".s*\n", patience)
    assert engine.shell(app, "cd /data; cat * | uniq -c").stdout.split() == [str(file_count), "new"]


@pytest.mark.soak
def test_abandoned_copy_that_is_slow_still_places_every_file(engine, gateway, app, tmp_path):
    tree = tmp_path / "tree"
    tree.mkdir()
    for number in range(50000):
        (tree / str(number)).write_text("new\n")
    gateway.output("cd /data; for name in $(seq 0 49999); do echo old >$name; done")
    process = gateway.spawn_cli("cp", f"{tree}/.", "web:/data")
    until(lambda: engine.shell(app, "cat /data/?00 /data/??00").stdout.count("new"), 120)
    engine.docker("update", "--cpu-quota=1000", sandbox_name(app))
    process.kill()
    process.wait()
    past_grace = time.monotonic() + 70  # the runner's is a minute
    until(lambda: time.monotonic() > past_grace, 80)
    assert engine.shell(app, "cd /data; echo .s*").stdout != ".s*\n", "it was not slow enough to tell"
    engine.docker("update", "--cpu-quota=-1", sandbox_name(app))
    until(lambda: gateway.output("cd /data; echo .s*") == ".s*\n", 60)
    assert gateway.output("cd /data; ls | xargs cat | uniq -c").split() == ["50000", "new"]


def test_cp_is_audited_by_path(daemons, app, tmp_path):
    gateway = daemons.gateway("--audit-log", tmp_path / "audit")
    (tmp_path / "file").write_text("private text")
    gateway.cli("cp", tmp_path / "file", "web:/data")
    gateway.cli("cp", "web:/data/file", tmp_path / "back")
    failure(gateway, "web:/data/nothing", tmp_path)
    lines = [json.loads(line) for line in (tmp_path / "audit").read_text().splitlines()]
    assert [(line["tool"], line["path"], line.get("name"), line["outcome"]) for line in lines] == [
        ("copy_in", "/data", "file", "started"),
        ("copy_in", "/data", "file", "ok"),
        ("copy_out", "/data/file", None, "started"),
        ("copy_out", "/data/file", None, "ok"),
        ("copy_out", "/data/nothing", None, "started"),
        ("copy_out", "/data/nothing", None, "not_found"),
    ]


def test_cp_takes_and_fills_pipes(gateway, app):
    gateway.cli("cp", "/dev/stdin", "web:/data/file", input="piped")
    assert gateway.cli("cp", "web:/data/file", "/dev/stdout").stdout == "piped"


def test_cp_needs_nothing_of_the_image(gateway, app, tmp_path):
    (tmp_path / "file").write_text("text")
    gateway.output("rm -r /bin")
    gateway.cli("cp", tmp_path / "file", "web:/data/a/file")
    gateway.cli("cp", "web:/data/a", tmp_path / "back")
    assert (tmp_path / "back/file").read_text() == "text"


def test_cp_with_the_app_down(engine, gateway, app, tmp_path):
    gateway.output("echo text >/data/file")
    engine.docker("stop", app)
    gateway.cli("cp", "web:/data/file", tmp_path)
    assert "--rescue" in failure(gateway, "web:/data", tmp_path)
    assert "--rescue" in failure(gateway, tmp_path / "file", "web:/data/new")
    gateway.cli("cp", "--rescue", tmp_path / "file", "web:/data/new")
    gateway.cli("cp", "--rescue", "web:/data", tmp_path)
    assert (tmp_path / "data/new").read_text() == "text\n"


def test_wrong_targets_and_sources_say_why(engine, gateway, app, tmp_path):
    (tmp_path / "file").touch()
    for target in "web:/data/missing/", "web:missing/", "web:/data/missing/.":
        assert "not a folder" in failure(gateway, tmp_path / "file", target)
    assert "not a folder" in failure(gateway, "web:/etc/passwd", f"{tmp_path}/missing/")
    assert "folder of the app's image" in failure(gateway, "web:/etc", tmp_path)
    assert "cannot read" in failure(gateway, tmp_path / "missing", "web:/data")
    assert "do not reach" in failure(gateway, tmp_path / "file", "web:/proc/1/x")
    assert gateway.output("ls -A /data /sandbox").split() == ["/data:", "/sandbox:"]


def test_read_key(gateway, app, tmp_path):
    gateway.output("truncate -s 9G /data/big")
    reader = gateway.using(READ_KEY)
    assert "does not exist" in failure(reader, "web:/data/nothing", tmp_path)
    assert "write key" in failure(reader, "web:/data", tmp_path)
    process = reader.spawn_cli("cp", "web:/data/big", tmp_path)
    until(lambda: list(tmp_path.glob(".sidebox-*")))
    process.send_signal(signal.SIGINT)
    assert process.wait(30) == 130 and not list(tmp_path.glob(".sidebox-*"))


def test_links_to_what_is_missing(engine, gateway, app, tmp_path):
    file = tmp_path / "file"
    file.write_text("text")
    engine.shell(app, "cd /data; mkdir -p a/b; ln -s a/b link; ln -s /etc/only-there dangling")
    gateway.output("echo >/etc/only-there")
    gateway.cli("cp", file, "web:/data/link/../new")
    assert engine.shell(app, "cat /data/a/new").stdout == "text"
    for pair in (file, "web:/data/dangling"), ("web:/data/dangling", file):
        assert "the app does not have" in failure(gateway, *pair)


def test_odd_names_and_kinds(engine, gateway, tmp_path):
    single, tree = tmp_path / "single", tmp_path / "tree"
    single.write_text("old")
    engine.app("-v", "data:/data", "-v", f"{single}:/data/my file", name="web")
    tree.mkdir()
    os.mkfifo(tree / "pipe")
    for name in "my file", "end\n", os.fsdecode(b"\xff"):
        (tree / name).write_text("new")
        (tree / name).chmod(0o400)
    for name in "my file", "end\n":
        gateway.cli("cp", tree / name, "web:/data")
    assert single.read_text() == "new" and gateway.output("printf '[%s]' /data/* /data/.s*") == (
        "[/data/end\n][/data/my file][/data/.s*]"
    )
    assert "not UTF-8" in failure(gateway, tree / os.fsdecode(b"\xff"), "web:/data")
    for _ in range(2):
        gateway.cli("cp", tree, "web:/data")
    gateway.output("mknod /data/tree/device c 1 3")
    gateway.cli("cp", "web:/data/tree", tmp_path / "back")
    assert sorted(os.listdir(tmp_path / "back")) == sorted(os.listdir(tree))
    assert (tmp_path / "back/my file").stat().st_mode & 0o777 == 0o400


def test_withheld_mounts_are_left_out_both_ways(engine, gateway, tmp_path):
    site = tmp_path / "site"
    (site / "inner").mkdir(parents=True)
    for name in "conf[1]", "inner/conf[1]", "page":
        (site / name).write_text("text")
    engine.app("-v", f"{site}:/app", "-v", f"{site}/conf[1]:/app/conf[1]:ro", name="web")
    assert "not part of the copy" in gateway.cli("cp", "web:/app", tmp_path / "back").stderr
    copied = sorted(str(path.relative_to(tmp_path / "back")) for path in (tmp_path / "back").rglob("*"))
    assert copied == ["inner", "inner/conf[1]", "page"]
    assert "not part of the copy" in gateway.cli("cp", f"{site}/.", "web:/app").stderr


def test_copy_into_a_small_inner_mount_needs_room_for_one_file(engine, gateway, tmp_path):
    engine.docker("volume", "create", "-o", "type=tmpfs", "-o", "device=tmpfs", "-o", "o=size=1m", "tiny")
    engine.app("-v", "data:/data", "-v", "tiny:/data/inner", name="web")
    (tmp_path / "tree/inner").mkdir(parents=True)
    for content in b"a", b"b":
        for number in range(8):
            (tmp_path / f"tree/inner/{number}").write_bytes(content * 80000)
        gateway.cli("cp", f"{tmp_path}/tree/.", "web:/data")
    assert gateway.output("cat /data/inner/* | tr -d a | wc -c") == "640000\n"


def test_sparse_file_on_a_full_disk_stays_whole(engine, gateway, tmp_path):
    engine.docker("volume", "create", "-o", "type=tmpfs", "-o", "device=tmpfs", "-o", "o=size=32m", "small")
    engine.app("-v", "small:/data", name="web")
    gateway.output("cd /data; truncate -s 20M file; ln file other")
    (tmp_path / "file").write_bytes(b"x" * (20 << 20))
    assert "No space" in failure(gateway, tmp_path / "file", "web:/data")
    assert gateway.output("tr -dc x </data/file | wc -c") == "0\n"


def test_file_that_cannot_be_written_is_found_before_anything_is_placed(engine, gateway, tmp_path):
    engine.app(
        "-v",
        "data:/data",
        name="web",
        labels={"user": "7"},
        command="chmod 777 /data; touch /data/m; exec sleep 1000",
    )
    until(lambda: gateway.output("ls /data") == "m\n")
    (tmp_path / "tree").mkdir()
    for name in "abcmxyz":
        (tmp_path / "tree" / name).write_text("new")
    assert "/data/m: Permission denied" in failure(gateway, f"{tmp_path}/tree/.", "web:/data")
    assert gateway.output("ls -A /data") == "m\n"


def test_what_is_copied_out_takes_no_set_id_bit_and_follows_the_umask(gateway, app, tmp_path):
    gateway.output("echo text >/data/file")
    (tmp_path / "file").touch()
    (tmp_path / "file").chmod(0o4755)
    gateway.cli("cp", "web:/data/file", tmp_path)
    gateway.cli("cp", "web:/data", tmp_path / "a/b", umask=0o077)
    modes = [(tmp_path / name).stat().st_mode & 0o7777 for name in ("file", "a", "a/b", "a/b/file")]
    assert modes == [0o755, 0o700, 0o700, 0o600]


def test_interrupt_ends_a_copy_to_a_reader_that_has_stalled(gateway, app):
    gateway.output("truncate -s 1G /data/big")
    with gateway.spawn_cli("cp", "web:/data/big", "/dev/stdout", stdout=subprocess.PIPE) as process:
        process.stdout.read(1)
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130
