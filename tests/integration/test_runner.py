"""The runner by itself, with no Docker: the wire, jobs, the write path and copies."""
import contextlib
import ctypes
import fcntl
import hashlib
import io
import os
import platform
import random
import re
import struct

import pytest

from harness import ROOT, run, until
from harness.runner import Problem, Runner
from harness.wire import TAGS, VERSION, Fields, Type, entry, frame, read_frame

UNTIL_OUTPUT, UNTIL_ALL_GONE, UNTIL_STDIN_TAKEN = 1, 2, 3
GAP_FILTER_TAKEN = 15
# The usual three entries, a mask, and read and write for user 1234.
ACCESS_ENTRIES = (1, 6, -1), (2, 6, 1234), (4, 4, -1), (16, 6, -1), (32, 4, -1)
ACCESS_LIST = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *item) for item in ACCESS_ENTRIES)


@pytest.fixture
def data(tmp_path):
    (tmp_path / "data").mkdir()
    return tmp_path / "data"


@pytest.fixture
def runner(tmp_path, data):
    with contextlib.closing(Runner(tmp_path / "root", data)) as started:
        yield started


@pytest.fixture
def link(runner):
    return runner.link()


def frames(content):
    return list(iter(lambda stream=io.BytesIO(content): read_frame(stream), None))


def test_harness_has_the_numbers_of_the_wire():
    source = (ROOT / "common/wire/protocol.h").read_text()
    declared = {name: int(number) for name, number in re.findall(r"^    (\w+) =\s+(\d+),", source, re.M)}
    tags = {name[4:].lower(): number for name, number in declared.items() if name.startswith("TAG_")}
    assert tags == TAGS
    assert {type.name: declared[f"WIRE_{type.name}"] for type in Type} == {type.name: type for type in Type}


def test_greeting_gives_the_version(link):
    type, _, body = link.hello
    assert type == Type.HELLO and Fields(body).number("protocol") == VERSION


def take_the_seccomp_listener():
    """As WSL2 does with mirrored networking. The filter allows every call."""
    seccomp, set_filter, new_listener = {"x86_64": 317, "aarch64": 277}[platform.machine()], 1, 8
    allow = ctypes.create_string_buffer(struct.pack("HBBI", 6, 0, 0, 0x7FFF0000))
    program = struct.pack("HP", 1, ctypes.addressof(allow))
    os.set_inheritable(ctypes.CDLL(None).syscall(seccomp, set_filter, new_listener, program), True)


def test_greeting_says_when_the_host_cannot_record(link, tmp_path, data):
    assert Fields(link.hello[2]).number("gap") == 0
    options = {"preexec_fn": take_the_seccomp_listener, "close_fds": False}
    with contextlib.closing(Runner(tmp_path / "other", data, **options)) as runner:
        assert Fields(runner.link().hello[2]).number("gap") == GAP_FILTER_TAKEN


def test_unknown_request_does_nothing(link, data):
    with pytest.raises(Problem, match="does not know this request"):
        link.task(29, path="/data/file", data="text")
    assert os.listdir(data) == []


def test_job_reports_its_streams_and_its_end(link):
    report = link.job(command="cat; echo trouble >&2; exit 3", stdin="input")
    assert (report.inner("stdout")["data"], report.inner("stderr")["data"]) == (b"input", b"trouble\n")
    assert (report.number("running"), report.number("exit_code")) == (0, 3)


def test_time_limit_ends_every_descendant(link):
    assert link.job(command="setsid sleep 1001 & sleep 1002", timeout_ms=100).number("timed_out")
    assert b"sleep" not in link.task(Type.PROCESSES).data


def test_stream_that_fails_to_start_is_not_kept(link):
    for number in range(100):
        with pytest.raises(Problem, match="cwd"):
            link.job(job=f"failed{number}", command="true", cwd="/nowhere", lossless=1, until=UNTIL_OUTPUT)
    with pytest.raises(Problem, match="no such job"):
        link.job(Type.JOB, job="failed0")


def digest(content):
    """pytest would take minutes to show how megabytes differ."""
    return len(content), hashlib.sha1(content).hexdigest()


def read_stream(link, job, chance):
    """Gives stdout and stderr, asking for pieces of any size, and several at a time."""
    streams, is_over = {"stdout": bytearray(), "stderr": bytearray()}, False
    while not is_over:
        sizes = chance.choices([1000, 2**15, 2**18, 2**20], k=3)
        asked = [link.send(Type.JOB, job=job, until=UNTIL_OUTPUT, wait_ms=60000, max=size) for size in sizes]
        for report in sorted(map(link.receive, asked), key=lambda report: sum(offsets(report))):
            assert offsets(report) == list(map(len, streams.values()))
            for name, bytes_so_far in streams.items():
                bytes_so_far += report.inner(name)["data"]
        totals = [report.inner(name).number("size") for name in streams]
        is_over = not report.number("running") and totals == list(map(len, streams.values()))
    return streams["stdout"], streams["stderr"]


def offsets(report):
    return [report.inner(name).number("offset") for name in ("stdout", "stderr")]


def test_bulk_output_arrives_whole_and_its_job_shows_nothing_stale(link, data):
    chance = random.Random(1)
    (data / "out").write_bytes(out := chance.randbytes(24 << 20))
    (data / "errors").write_bytes(errors := chance.randbytes(4 << 20))
    link.job(job="bulk", command="cat /data/errors >&2 & cat /data/out; wait", lossless=1, wait_ms=0, max=0)
    assert list(map(digest, read_stream(link, "bulk", chance))) == [digest(out), digest(errors)]
    ends = link.job(Type.JOB, job="bulk", with_tail=1, close_stdin=0).inner("stdout")
    assert out.startswith(ends["data"]) and ends["data"] and out.endswith(ends["tail"])
    later = link.job(Type.JOB, job="bulk", stdout_offset=2**20, close_stdin=0).inner("stdout")
    assert later["data"] == out[later.number("offset") :]


@pytest.mark.parametrize("first", ["true", "cat /data/out; until [ -e /data/go ]; do usleep 10000; done"])
def test_output_in_packets_arrives_whole(runner, link, data, first):
    """GNU dd's oflag=direct makes its stdout a pipe of packets."""
    run("cp", "/bin/dd", data)
    run("cp", "--parents", *re.findall(r"/\S+", run("ldd", "/bin/dd").stdout), runner.root)
    (data / "out").write_bytes(out := random.Random(3).randbytes(8 << 20))
    link.job(
        job="bulk",
        command=f"{first}; /data/dd if=/data/out bs=1M oflag=direct",
        lossless=1,
        wait_ms=0,
        max=0,
    )
    got = bytearray()
    while (report := link.job(Type.JOB, job="bulk", until=UNTIL_OUTPUT)).number("running") or report.inner(
        "stdout"
    )["data"]:
        got += report.inner("stdout")["data"]
        if len(got) == len(out):
            (data / "go").touch()
    assert report.number("exit_code") == 0 and digest(got) == digest(out * (1 if first == "true" else 2))


def test_forward_tells_a_client_that_breaks_the_protocol(link):
    with pytest.raises(Problem, match="broke the tunnel's protocol"):
        link.job(Type.FORWARD, stdin=frame(2, 7, b"data for no connection"), close_stdin=0)


@pytest.mark.parametrize("reader", ["cat", "dd bs=700"])
def test_input_arrives_whole_however_its_requests_are_cut(link, data, reader):
    chance, sent = random.Random(2), bytearray()
    link.job(job="sink", command=f"{reader} >/data/got", lossless=1, close_stdin=0, wait_ms=0)
    for number in range(10**6, 10**6 + 40):
        sent += (piece := chance.randbytes(chance.choice([1, 4000, 4200, 2**18, 2**20])))
        request = frame(Type.JOB, number, job="sink", until=UNTIL_STDIN_TAKEN, wait_ms=60000, stdin=piece)
        while request:
            cut = chance.choice([3, 60, 5000, 2**15, 2**20])
            link.write(request[:cut])
            request = request[cut:]
        if number % 4 == 0:
            link.receive(number)
    assert link.job(Type.JOB, job="sink").number("exit_code") == 0
    assert digest((data / "got").read_bytes()) == digest(sent)


def test_half_a_request_feeds_no_job_that_would_outlive_its_link(runner, link, data):
    link.job(job="sink", command="cat >/data/got", close_stdin=0, wait_ms=0)
    other = runner.link()
    other.write(frame(Type.JOB, 1, job="sink", stdin=bytes(2**20))[:-1])
    other.process.stdin.close()
    other.process.wait(30)
    runner.links.remove(other)
    other.process.stdout.close()
    assert link.job(Type.JOB, job="sink").number("exit_code") == 0
    assert (data / "got").read_bytes() == b""


def edit_in_parallel(links, file, rounds):
    for round in range(rounds):
        file.write_text("".join(f"[old {place}]" for place in range(len(links))))
        edit = {"path": f"/data/{file.name}", "timeout_ms": 60000}
        sent = [
            link.send(Type.WRITE, old_data=f"old {place}", data=f"new {round}", **edit)
            for place, link in enumerate(links)
        ]
        for link, number in zip(links, sent):
            link.receive(number)
        assert file.read_text() == f"[new {round}]" * len(links)


@pytest.mark.parametrize("has_two_names", [False, True])
def test_edits_from_two_containers_are_all_kept(link, data, tmp_path, has_two_names):
    (data / "file").touch()
    if has_two_names:
        os.link(data / "file", data / "other")
    with contextlib.closing(Runner(tmp_path / "second", data)) as second:
        edit_in_parallel([link, second.link()] * 2, data / "file", 50)


def test_folder_that_the_app_keeps_locked_can_be_written(link, data):
    folder = os.open(data, os.O_RDONLY)
    fcntl.flock(folder, fcntl.LOCK_EX)
    link.task(Type.WRITE, path="/data/file", data="text")
    os.close(folder)
    assert (data / "file").read_text() == "text"


def test_write_does_not_replace_a_dangling_link(link, runner):
    (runner.root / "sandbox/link").symlink_to("/nowhere/file")
    with pytest.raises(Problem, match="link to something that does not exist"):
        link.task(Type.WRITE, path="/sandbox/link", data="text")
    assert (runner.root / "sandbox/link").is_symlink()


@pytest.mark.parametrize("path", ["/data/link/passwd", "/data/../etc/passwd", "/data/new/../../etc/passwd"])
def test_write_stays_below_its_root(link, runner, data, path):
    (data / "link").symlink_to("/etc")
    with pytest.raises(Problem):
        link.task(Type.WRITE, root="/data", path=path, data="changed")
    assert "root:" in (runner.root / "etc/passwd").read_text()


def test_write_keeps_the_access_list(link, data):
    (data / "file").write_text("old")
    os.setxattr(data / "file", "system.posix_acl_access", ACCESS_LIST)
    link.task(Type.WRITE, path="/data/file", data="new")
    link.job(Type.UNPACK, path="/data/file", stdin=entry(None, "file", "newer"))
    assert (data / "file").read_text() == "newer"
    assert os.getxattr(data / "file", "system.posix_acl_access") == ACCESS_LIST


def test_folder_survives_packing_and_unpacking(link, data):
    script = (
        "mkdir -p a/empty; seq 70000 >a/big; ln a/big a/same; ln -s ../x a/link; : >a/none; chmod 600 a/none"
    )
    run("sh", "-ec", f"{script}; chmod 1777 a/empty; touch -d 2001-02-03 a/big a", cwd=data)
    bundle = link.job(Type.PACK, path="/data/a").inner("stdout")["data"]
    assert len(bundle) < 2 * (data / "a/big").stat().st_size
    link.job(Type.UNPACK, path="/data/b", stdin=bundle)
    run("diff", "-r", "--no-dereference", data / "a", data / "b")
    assert (data / "b/big").samefile(data / "b/same") and (data / "b/big").stat().st_nlink == 2
    for name in "big", ".":
        assert (data / "b" / name).stat().st_mtime == (data / "a" / name).stat().st_mtime
    assert (data / "b/empty").stat().st_mode & 0o7777 == 0o1777
    assert (data / "b/none").stat().st_mode & 0o777 == 0o600


def test_bundle_that_is_cut_anywhere_changes_nothing(link, data):
    (data / "a").write_text("old")
    bundle = entry(None, "directory", entry("a", "file", "new"), entry("b", "file", "new"))
    for length in range(len(bundle)):
        with pytest.raises(Problem, match="came short"):
            link.job(Type.UNPACK, path="/data", stdin=bundle[:length])
        assert os.listdir(data) == ["a"] and (data / "a").read_text() == "old"


MALFORMED = {
    "dots": entry("..", "directory", entry("escaped", "file")),
    "a slash": entry("../../escaped", "file"),
    "entries in a link": entry("link", "link", entry("escaped", "file"), link="/"),
    "a folder over a link": entry("x", "link", link="/") + entry("x", "directory", entry("escaped", "file")),
    "a file over a link": entry("x", "link", link="/escaped") + entry("x", "file", "text"),
    "a device": entry("x", "other"),
    "too deep": frame(Type.ENTRY, name="x", kind="directory") * 101,
}


@pytest.mark.parametrize("how", MALFORMED)
def test_malformed_bundle_is_refused_and_leaves_nothing(link, runner, data, how):
    with pytest.raises(Problem):
        link.job(Type.UNPACK, path="/data", stdin=entry(None, "directory", MALFORMED[how]))
    assert os.listdir(data) == [] and not (runner.root / "escaped").exists()


def test_unpacking_follows_no_link_of_the_targets_and_sets_no_id(link, runner, data):
    (data / "file").symlink_to("/etc/passwd")
    link.job(Type.UNPACK, path="/data", stdin=entry(None, "directory", entry("file", "file", mode=0o6755)))
    assert (data / "file").lstat().st_mode == 0o100755
    assert "root:" in (runner.root / "etc/passwd").read_text()


def test_killed_copy_removes_what_it_stored_aside(link, data):
    start = frame(Type.ENTRY, kind="directory") + entry("a", "file", "text")
    link.job(Type.UNPACK, job="copy", path="/data", stdin=start, close_stdin=0, wait_ms=0)
    until(lambda: list(data.glob(".sidebox-*/new/a")))
    with pytest.raises(Problem, match="came short"):
        link.job(Type.JOB, job="copy", kill=1, close_stdin=0, until=UNTIL_ALL_GONE)
    assert os.listdir(data) == []


def test_log_that_grows_is_packed_as_it_was(link, data):
    (data / "log").write_bytes(bytes(5000000))
    pull = {"job": "copy", "until": UNTIL_OUTPUT}
    bundle = link.job(Type.PACK, path="/data", lossless=1, **pull).inner("stdout")["data"]
    with open(data / "log", "a") as log:
        log.write("more")
    while piece := link.job(Type.JOB, **pull).inner("stdout")["data"]:
        bundle += piece
    assert sum(len(body) for type, _, body in frames(bundle) if type == Type.CONTENT) == 5000000
    assert bundle.endswith(frame(Type.END) * 2)


def test_file_that_shrinks_is_not_packed(link, data):
    (data / "file").write_bytes(bytes(5000000))
    pull = {"job": "copy", "until": UNTIL_OUTPUT}
    link.job(Type.PACK, path="/data/file", lossless=1, **pull)
    until(lambda: link.job(Type.JOB, **pull).inner("stdout")["data"])
    os.truncate(data / "file", 0)
    with pytest.raises(Problem, match="shrank"):
        while link.job(Type.JOB, **pull).number("running"):
            pass


def test_replaced_file_inherits_no_access_list(link, data):
    (data / "file").write_text("old")
    os.setxattr(data, "system.posix_acl_default", ACCESS_LIST)
    link.task(Type.WRITE, path="/data/file", data="new")
    assert os.listxattr(data / "file") == []
    link.job(Type.UNPACK, path="/data/file", stdin=entry(None, "file", "newer"))
    assert os.listxattr(data / "file") == []


def test_listing_skips_an_entry_that_cannot_be_looked_up(link, data):
    """Here its path is too long. A dead network mount fails in the same way."""
    deep = "/data" + f"/{'d' * 199}" * 20
    made = link.job(command=f"mkdir -p {deep} && cd {deep} && touch short {'n' * 200}")
    assert made.number("exit_code") == 0
    listed = link.task(Type.READ, path=deep, max=1).all("item")
    assert b"short" in [Fields(item)["path"] for item in listed]
