"""An undo never costs data."""
import contextlib
import fcntl
import os

import pytest

from harness import run, until
from harness.changes import change_of, listed, make_large, open_folder, undo
from harness.trees import snapshot

# It keeps its file open, as a database does, and appends what it is sent.
WRITER = "exec 3>>/data/journal; mkfifo /in; while :; do cat /in >&3; done"


@pytest.fixture
def app(engine, data):
    return engine.app(f"-v{data}:/data", name="web")


def test_file_that_the_app_has_open(engine, gateway, data):
    writer, journal = engine.app(f"-v{data}:/data", command=WRITER), data / "journal"

    def app_writes(word):
        engine.shell(writer, f"until [ -p /in ]; do sleep 0.05; done; echo {word} >/in")
        until(lambda: word in engine.shell(writer, "cat /proc/1/fd/3").stdout)

    app_writes("one")
    inode, renamed = journal.stat().st_ino, change_of(gateway, "mv /data/journal /data/moved")
    app_writes("two")
    files = gateway.call("changes", change_id=renamed["id"])["files"]
    assert {"path": "/data/moved", "kind": "renamed", "from": "/data/journal"} in files
    undo(gateway, renamed)
    app_writes("three")
    assert (journal.stat().st_ino, journal.read_text()) == (inode, "one\ntwo\nthree\n")

    # Opening it for writing, as a database's client does, must not take in what the app writes.
    opened = gateway.exec("echo mine >>/data/journal")
    assert opened["exit_code"] == 1 and "open for writing" in opened["note"] and "change" not in opened
    forced = change_of(gateway, "echo mine >>/data/journal", irreversible=True)
    assert not forced["undoable"]
    assert "open for writing" in gateway.refusal("undo", change_id=forced["id"], force=True).message

    removed = change_of(gateway, "rm /data/journal")
    app_writes("four")
    assert "Restart the app" in undo(gateway, removed)["note"]
    assert journal.read_text() == "one\ntwo\nthree\nmine\nfour\n"


def test_rename_is_undone_after_a_later_undo_has_made_the_file_anew(gateway, app, data):
    (data / "folder").mkdir()
    (data / "folder/inner").write_text("inner\n")
    (data / "file").write_text("file\n")
    (data / "link").symlink_to("file")
    before = snapshot(data)
    with contextlib.ExitStack() as held:
        # While they are open, their inode numbers cannot be given out again.
        for path in data.iterdir():
            held.callback(os.close, os.open(path, os.O_PATH | os.O_NOFOLLOW))
        renamed = change_of(gateway, "cd /data; for name in *; do mv $name $name.old; done")
        undo(gateway, change_of(gateway, "cd /data; sed -i s/f/F/ file.old; rm -r folder.old link.old"))
        undo(gateway, renamed)
    assert snapshot(data) == before


def test_other_file_under_the_new_name_is_not_renamed_back(gateway, app, data):
    (data / "log").write_text("first\n")
    renamed = change_of(gateway, "mv /data/log /data/log.1")
    # It may well get the same inode number.
    (data / "log.1").unlink()
    (data / "log.1").write_text("other\n")
    assert "has been replaced" in gateway.refusal("undo", change_id=renamed["id"]).message
    assert not (data / "log").exists()


def test_setting_a_time_is_not_taken_for_another_writer(gateway, app, data):
    before = snapshot(data)
    undo(gateway, change_of(gateway, "echo 1 >/data/new; touch -m /data/new"))
    assert snapshot(data) == before


def test_two_jobs_that_write_one_file(gateway, app, data):
    first = gateway.exec("echo A >>/data/f; until [ -e /tmp/go ]; do sleep 0.05; done", background=True)
    until((data / "f").exists)
    second = change_of(gateway, "echo B >>/data/f; touch /tmp/go")
    change = gateway.call("job", action="output", job_id=first["job_id"], wait_seconds=30)["change"]
    refusal = gateway.refusal("undo", change_id=change["id"])
    assert refusal.code == "conflict" and second["id"] in refusal.message
    assert (data / "f").read_text() == "A\nB\n"


def test_conflict_lists_every_path_and_the_rest_can_be_undone(gateway, app, data):
    change = change_of(gateway, "cd /data; mkdir .git; (cd .git; touch $(seq 50)); sed -i s/db/x/ app.conf")
    for number in range(1, 51):
        (data / f".git/{number}").write_text("the owner's")
    refusal = gateway.refusal("undo", change_id=change["id"])
    assert {item["path"] for item in refusal.conflicts} == {f"/data/.git/{n}" for n in range(1, 51)}
    assert gateway.cli("undo", change["id"], check=False).stderr.count("has been written since") == 51
    assert "nothing at" in gateway.refusal("undo", change_id=change["id"], paths="/data/none").message
    gateway.cli("undo", change["id"], "--path=/data/app.conf")
    assert "host=db" in (data / "app.conf").read_text() and (data / ".git/1").exists()
    assert not listed(gateway)[-1]["undone"]


def test_write_during_an_undo_stays_and_a_caller_may_leave(gateway, app, data):
    run("sh", "-ec", "mkdir 2 3; echo old >2/f", cwd=data)

    @contextlib.contextmanager
    def held_undo():
        """An undo waits a while for a folder that is locked."""
        change = change_of(gateway, "cd /data; echo new | tee 2/f 3/made")
        with open_folder(data / "2") as folder:
            fcntl.flock(folder, fcntl.LOCK_EX)
            call = gateway.begin("undo", change_id=change["id"])
            until(lambda: not (data / "3/made").exists())
            yield call

    with held_undo() as call:
        call.close()
        until(lambda: gateway.metric("sidebox_open_calls") == 0)
    until(lambda: listed(gateway)[-1]["undone"])
    with held_undo() as call:
        (data / "2/f").write_text("meanwhile")
    with contextlib.closing(call):
        assert "was written while the undo ran" in call.getresponse().read().decode()
    assert (data / "2/f").read_text() == "meanwhile"


def test_forced_undo_keeps_what_it_cannot_copy(gateway, app, data):
    change = change_of(gateway, "touch /data/grown")
    make_large(data / "grown")
    note = undo(gateway, change, force=True)["note"]
    [aside] = data.glob("*grown*")
    assert aside.name != "grown" and aside.name in note and aside.stat().st_size == 65 << 20

    lost = change_of(gateway, f"rm /data/{aside.name}", irreversible=True)
    assert "none of its files" in gateway.refusal("undo", change_id=lost["id"], force=True).message


def test_contents_that_the_old_digest_took_for_equal(gateway, app, data):
    (data / "f").write_text("secret=aaaaaaaap")
    undo(gateway, change_of(gateway, "printf secret=daaaicaa1 >/data/f"))
    assert (data / "f").read_text() == "secret=aaaaaaaap"

    # Python's cache goes by the size, and by the time in whole seconds.
    change = change_of(gateway, "printf secret=bbbbbbbbb >/data/f")
    undone_time = int((data / "f").stat().st_mtime)
    undo(gateway, change)
    assert int((data / "f").stat().st_mtime) != undone_time


@pytest.mark.soak
def test_temporary_names_do_not_count_against_the_limit(engine, gateway, tmp_path):
    many = tmp_path / "many"
    many.mkdir()
    for number in range(10500):
        (many / str(number)).write_text("old")
    engine.app(f"-v{many}:/data")
    before = snapshot(many)
    change = change_of(gateway, "cd /data; sed -i s/old/new/ *")
    assert change["files"] == len(os.listdir(many))
    undo(gateway, change)
    assert snapshot(many) == before
