"""The file tools: what they read, what they refuse, and how they write."""
import base64
import threading

import pytest

from harness import on_both_engines, until
from harness.engine import sandbox_name
from harness.tools import edit_in_parallel

APP, SANDBOX = {"from": "app"}, {"from": "sandbox"}


@on_both_engines
@pytest.mark.parametrize("is_up", [True, False])
def test_reading_as_the_app_sees_it(engine, gateway, app, is_up):
    engine.shell(
        app,
        "mkdir -p /opt/a/deep; seq 5000 | tee /opt/a/file >/data/file; ln -s /opt/a /data/out; "
        r"ln -s ../data /opt/in; mkfifo /opt/pipe /data/pipe; printf '\0\377' >/opt/binary; "
        "ln -s loop /data/loop; touch '/opt/a/x y&?#%é'",
    )
    if not is_up:
        engine.docker("stop", app)
    for path in "/opt/a/file", "/data/file", "/data/out/file", "/opt/in/file", "/opt/in/out/deep/../file":
        start = gateway.call("read_file", path=path, max_bytes=4)
        assert (start["content"], start["size"], start["truncated"], start["from"]) == (
            "1\n2\n",
            23893,
            True,
            "app",
        )
        assert gateway.call("read_file", path=path, offset=-5)["content"] == "5000\n"
        assert gateway.call("read_file", path=path, offset=10**9)["content"] == ""
    assert [
        (entry["name"], entry["type"]) for entry in gateway.call("read_file", path="/opt/a/")["entries"]
    ] == [("deep", "directory"), ("file", "file"), ("x y&?#%é", "file")]
    assert gateway.call("read_file", path="/opt/a/x y&?#%é")["size"] == 0
    binary = gateway.call("read_file", path="/opt/binary")
    assert (binary["encoding"], base64.b64decode(binary["content"])) == ("base64", b"\0\xff")
    for path, code in [
        ("/opt/pipe", "invalid_argument"),
        ("/data/pipe", "invalid_argument"),
        ("/nothing", "not_found"),
        ("/opt/a/file/x", "not_found"),
        ("/dev/zero", "forbidden"),
    ]:
        assert gateway.refusal("read_file", path=path).code == code, path
    assert "links" in gateway.refusal("read_file", path="/data/loop").message
    assert is_up or [item["Names"] for item in engine.sandboxes()] == [[f"/{sandbox_name(app)}-rescue"]]


def test_reading_falls_back_to_the_sandbox(gateway, app):
    gateway.output(
        "echo own | tee note /tmp/note; ln -s /proc/1/environ sly; ln -s /proc/self/root/dev/zero sly2"
    )
    for arguments in {"path": "note"}, {"path": "/tmp/note"}, {"path": "/sandbox/note", **SANDBOX}:
        read = gateway.call("read_file", **arguments)
        assert (read["content"], read["from"]) == ("own\n", "sandbox")
    assert gateway.refusal("read_file", path="/tmp/note", **APP).code == "not_found"
    for path in "sly", "sly2", "../proc/1/environ":
        assert gateway.refusal("read_file", path=path).code == "forbidden"


@on_both_engines
@pytest.mark.parametrize("is_up", [True, False])
def test_no_path_or_link_reads_what_is_withheld(engine, gateway, tmp_path, is_up):
    (tmp_path / ".docker").mkdir()
    for file in "token", ".docker/log":
        (tmp_path / file).write_text("hunter2")
    engine.docker(
        "build",
        "-t",
        "linked",
        "-",
        input="FROM busybox\nRUN mkdir /run /var && ln -s ../run /var/run && "
        "ln -s run /alias && ln -s /run/secrets/token /image-link",
    )
    app = engine.app(
        "-v",
        f"{tmp_path}:/run/secrets:ro",
        "-v",
        f"{tmp_path}/.docker:/alias/engine:ro",
        "-v",
        "data:/data",
        image="linked",
    )
    gateway.output(
        "cd /data; ln -s /run/secrets/token a; ln -s ../run/secrets b; ln -s a c; ln -s / root; "
        "ln -s /image-link d; ln -s /run/engine e"
    )
    if not is_up:
        engine.docker("stop", app)
    for path in [
        "/run/secrets/token",
        "/run/secrets",
        "//run/./secrets/../secrets/token",
        "/var/run/secrets/token",
        "/alias/secrets/token",
        "/image-link",
        "/data/a",
        "/data/b/token",
        "/data/c",
        "/data/d",
        "/data/root/run/secrets/token",
        "/data/../run/secrets/token",
        "/run/engine/log",
        "/alias/engine/log",
        "/data/e/log",
        "/proc/1/root/run/secrets/token",
        "run/secrets/token",
    ]:
        refusal = gateway.refusal("read_file", path=path, **APP)
        assert refusal.code == "forbidden", (path, refusal)
        assert gateway.refusal("read_file", path=path).code in (
            "forbidden",
            "not_found",
            "app_not_running",
        ), path
    listed = {entry["name"]: entry["size"] for entry in gateway.call("read_file", path="/run")["entries"]}
    assert listed == {"engine": 0, "secrets": 0}


@on_both_engines
def test_large_files_with_no_debugger(engine, daemons, app):
    gateway = daemons.gateway("--debugger=off")
    engine.shell(app, "truncate -s 5G /data/log /big; echo the end | tee -a /data/log /big")
    assert gateway.call("read_file", path="/data/log", offset=-8)["content"] == "the end\n"
    assert gateway.call("read_file", path="/big", max_bytes=1)["size"] == 5 * 2**30 + 8
    assert gateway.refusal("read_file", path="/big", offset=-8).code == "too_large"
    assert gateway.call("read_file", path="/")["truncated"]


def test_reads_hold_the_apps_lock_one_at_a_time_and_let_go(engine, proxy, daemons, app):
    """The proxy makes each download endless, so only the gateway's own deadline can end it."""
    engine.shell(app, "seq 100000 >/slow")
    lock, overlaps = threading.Lock(), []

    def trickle(exchange):
        if exchange.method != "GET" or not exchange.path.endswith("/archive"):
            return exchange.forward()
        # The next download may be accepted a moment before the end of this one is noticed.
        overlaps.append(not lock.acquire(timeout=0.5))
        head, body = exchange.ask(chunked=False)
        while len(body) < 2048:
            body += exchange.upstream.recv(2048)
        exchange.answer(head, body[:2048])
        exchange.upstream.shutdown(2)
        until(lambda: not exchange.client.recv(1, 2))
        lock.release()

    gateway = daemons.gateway("--debugger=off", host=proxy(trickle).host)
    calls = [gateway.begin("read_file", path="/slow") for _ in range(3)]
    assert [gateway.finish(call)["truncated"] for call in calls] == [True] * 3
    assert overlaps == [False] * 3


@on_both_engines
def test_non_root_app_keeps_its_files(engine, gateway, tmp_path):
    single = tmp_path / "single.conf"
    single.write_text("level=debug\n")
    single.chmod(0o666)
    app = engine.app("--user=web", "-v", "data:/data", "-v", f"{single}:/etc/single.conf")
    gateway.output("cd /data; echo a=1 >old; chmod 600 old; ln -s old link; chown -R 1234:4321 .")
    assert gateway.call("edit_file", path="/data/link", old_text="1", new_text="2")["visible_to_app"]
    gateway.call("write_file", path="/data/new/folder/file", content="b=1\n")
    gateway.call("write_file", path="/data/run", content="IyEvYmluL3No", encoding="base64", mode="750")
    assert gateway.call("edit_file", path="/etc/single.conf", old_text="debug", new_text="info")[
        "visible_to_app"
    ]
    seen = engine.shell(
        app,
        "cd /data; echo c | tee -a old new/folder/file >new/folder/more; ./run; "
        "cat old new/folder/file /etc/single.conf; stat -c '%u:%g %a' old run; ls -A",
    )
    assert seen.stdout == "a=2\nc\nb=1\nc\nlevel=info\n1234:4321 600\n1234:4321 750\nlink\nnew\nold\nrun\n"
    assert single.read_text() == "level=info\n"


def test_failed_write_leaves_the_old_content(engine, gateway):
    engine.docker("volume", "create", "-o", "type=tmpfs", "-o", "device=tmpfs", "-o", "o=size=16k", "tiny")
    engine.app("-v", "tiny:/data", "-v", "frozen:/frozen:ro")
    gateway.output("cd /data; echo old old | tee alone linked; ln linked other")
    for name in "alone", "linked":  # the first is replaced, and the second written in place
        assert "No space" in gateway.refusal("write_file", path=f"/data/{name}", content="x" * 100000).message
        assert (
            "more than once"
            in gateway.refusal("edit_file", path=f"/data/{name}", old_text="old", new_text="").message
        )
        assert (
            "not in"
            in gateway.refusal("edit_file", path=f"/data/{name}", old_text="new", new_text="").message
        )
    assert gateway.output("cd /data; cat alone linked; ls -A") == "old old\nold old\nalone\nlinked\nother\n"
    assert "read-only" in gateway.refusal("write_file", path="/frozen/file", content="").message


@pytest.mark.parametrize("is_up", [True, False])
def test_dots_count_after_links_and_links_may_hold_any_bytes(engine, gateway, app, is_up):
    engine.shell(
        app,
        "cd /data; mkdir -p rel/v1; echo inner >rel/conf; echo outer >conf; ln -s rel/v1 cur; "
        r"ln -s cur/../conf via; ln -s /data/rel/v1 /cur; ln -s $(printf '/caf\351') odd",
    )
    if not is_up:
        engine.docker("stop", app)
    for path in "/data/cur/../conf", "/cur/../conf", "/data/via", "/data/cur/../../cur/./../conf":
        assert gateway.call("read_file", path=path)["content"] == "inner\n", path
    assert gateway.refusal("read_file", path="/data/odd").code == "not_found"
    assert "append" in gateway.refusal("write_file", path="/data/conf", content="x", append=True).message


@pytest.mark.parametrize("rounds", [30, pytest.param(200, marks=pytest.mark.soak)])
def test_parallel_edits_are_all_kept(gateway, app, rounds):
    edit_in_parallel(gateway, rounds)
