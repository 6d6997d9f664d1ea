"""Apps, files and arguments as people really have them."""
import base64
import os
import re

import pytest

from harness import run, until
from harness.changes import IN_APP, undo
from harness.daemons import READ_KEY
from harness.greed import UPGRADE

MIB = 1 << 20


def test_user_app_is_whom_the_server_runs_as(engine, operator):
    drop = "until [ -e /go ]; do sleep 0.05; done; su web -c 'exec httpd -f -p 8080' & wait"
    engine.app(name="web", command=drop)
    engine.shell("web", "sed -i 's/^staff:x:50:/&web/' /etc/group")
    engine.docker("exec", "-d", "-u", "nobody", "web", "sh", "-c", "x=$(seq 500000); sleep 1000; :")
    assert operator.output("id -u", user="app") == "0\n"
    engine.shell("web", "touch /go")
    until(lambda: operator.output("id -u", user="app") == "1234\n")
    for place in ({}, IN_APP):
        assert sorted(operator.output("id -G", user="app", **place).split()) == ["4321", "50"]
    assert operator.output("id -u", **IN_APP) == "0\n"


def test_puid_stands_in_where_no_server_can_be_seen(engine, gateway):
    flags = "-e", "PUID=1000", "-e", "PGID=100", "-v", "data:/data"
    engine.app(*flags, name="labelled", labels={"user": "app"})
    assert gateway.output("id -u; id -g", app="labelled") == "1000\n100\n"
    engine.app(*flags, name="down", verb=("create",))
    assert gateway.output("id -u; id -g", app="down", user="app", rescue=True) == "1000\n100\n"


def test_text_in_utf_16_and_32(engine, gateway, data):
    engine.app("-v", f"{data}:/data")
    reader, text = gateway.using(READ_KEY), "[Grüße 🙂]\r\nport=80\r\npassword=Zq81-hidden\r\n"
    for encoding in ("UTF-16LE", "UTF-16BE", "UTF-32LE", "UTF-32BE"):
        file, path = data / "app.ini", "/data/app.ini"
        file.write_bytes(original := f"\ufeff{text}".encode(encoding))
        found = reader.call("read_file", path=path)
        assert re.sub(r"\*{4}\{\w{6}\}", "Zq81-hidden", found["content"]) == text
        assert found["masked"] and encoding in found["note"]
        assert reader.call("read_file", path=path, contains="PORT")["content"] == "port=80\r\n"
        assert encoding in reader.refusal("read_file", path=path, encoding="base64").message
        exact = gateway.call("read_file", path=path, encoding="base64")["content"]
        assert base64.b64decode(exact) == original

        gateway.call("write_file", path=path, content=found["content"])
        assert file.read_bytes() == original
        edit = gateway.call("edit_file", path=path, old_text="port=80\n", new_text="port=8080\nö=1\n")
        assert file.read_bytes().decode(encoding) == "\ufeff" + text.replace("80\r", "8080\r\nö=1\r")
        undo(gateway, edit["change"])
        assert file.read_bytes() == original
    file.write_bytes(b"\xff\xfe\x00\xd8x")
    assert "UTF-16LE" in gateway.refusal("edit_file", path=path, old_text="x", new_text="y").message
    gateway.call("write_file", path=path, content="eA==", encoding="base64")
    assert file.read_bytes() == b"x"


def test_utf_16_in_the_image_of_a_stopped_app_is_named(engine, gateway):
    app = engine.app(command=r"printf '\377\376a\000' >/app.ini")
    engine.docker("wait", app)
    assert "UTF-16LE" in gateway.refusal("read_file", path="/app.ini").message
    assert gateway.call("read_file", path="/app.ini", encoding="base64")["content"] == "//5hAA=="


def make_sparse(path, size, pieces):
    with open(path, "wb") as file:
        file.truncate(size)
        for offset in pieces:
            os.pwrite(file.fileno(), b"data", offset)


def test_cp_keeps_holes(engine, gateway, data, tmp_path):
    (source := tmp_path / "sparse").mkdir()
    shapes = {"middle": [100 * MIB], "ends": [0, 400 * MIB - 4], "empty": []}
    for name, pieces in shapes.items():
        make_sparse(source / name, 400 * MIB, pieces)
    make_sparse(tmp_path / "small", 9 * MIB, [MIB])
    (tmp_path / "bound").write_text("old")
    engine.app("-v", f"{data}:/data", "-v", f"{tmp_path}/bound:/bound.img", name="web")
    gateway.cli("cp", source, "web:/data")
    gateway.cli("cp", "web:/data/sparse", tmp_path / "back")
    gateway.cli("cp", "web:/data/sparse/middle", tmp_path / "single")
    gateway.cli("cp", tmp_path / "small", "web:/bound.img")
    pairs = [(source / name, tmp_path / "back" / name) for name in shapes]
    pairs += [(source / "middle", tmp_path / "single"), (tmp_path / "small", tmp_path / "bound")]
    for original, copy in pairs:
        run("cmp", original, copy)
    copies = [*(data / "sparse").iterdir(), *(copy for _, copy in pairs)]
    assert max(copy.stat().st_blocks for copy in copies) * 512 < MIB
    piped = gateway.cli("cp", "web:/bound.img", "/dev/stdout", text=False).stdout
    assert piped == (tmp_path / "small").read_bytes()


def test_a_file_that_the_app_cannot_read_is_pointed_out(engine, operator, tmp_path):
    engine.app("--user=web", name="web")
    (file := tmp_path / "key.pem").write_text("x")
    assert operator.cli("cp", "--in=app", file, "web:/etc/public.pem").stderr.count("cannot read") == 0
    file.chmod(0o600)
    warning = operator.cli("cp", "--in=app", file, "web:/etc/key.pem").stderr
    assert "(1234) cannot read /etc/key.pem" in warning and "chown that to 1234:4321" in warning
    written = operator.call("write_file", path="/etc/other", content="x", mode="640", **IN_APP)
    assert "cannot read /etc/other" in written["note"]


def test_arguments_by_the_names_that_other_tools_give_them(gateway, app):
    assert gateway.call("exec_command", cmd="sleep 30", timeout=1)["timed_out"]
    assert gateway.call("exec_command", cmd="sleep 30", timeoutMs="200")["duration_ms"] < 10_000
    result = gateway.call("exec_command", container="web", script="pwd", workdir="/data")
    assert result["stdout"] == "/data\n" and "warning" not in result
    gateway.call("write_file", file_path="/data/f", contents="old")
    gateway.call("edit_file", file="/data/f", old_string="old", new_string="new")
    for caution in ({"dry_run": True}, {"dryRun": "yes"}, {"simulate": 1}, {"dry-run": "client"}):
        assert "nothing was done" in gateway.refusal("exec_command", command="rm /data/f", **caution).message
    assert (
        gateway.refusal("write_file", path="/data/f", content="", overwrite=False).code == "invalid_argument"
    )
    assert gateway.output("cat /data/f", dry_run=False, overwrite=True, preview=None) == "new"


def test_container_with_no_changed_file(engine, gateway):
    app = engine.app(verb=("create",))
    assert engine.api("GET", f"/containers/{app}/changes") == (200, None)
    found = gateway.call("inspect_app")
    assert found["changed_files"] == [] and "note" not in found


def open_stream(gateway):
    connection = gateway.send("GET", "/v1/stream", None, UPGRADE)
    stream = connection.sock.makefile("rb")
    while stream.readline().strip():
        pass
    return connection.sock, stream


def read_close_code(stream):
    while (header := stream.read(2))[0] != 0x88:
        stream.read(header[1])
    return int.from_bytes(stream.read(header[1])[:2], "big")


@pytest.mark.slow
def test_websocket_close_codes(gateway):
    silent = open_stream(gateway)
    answers = {b"": 1000, b"x": 1002, b"\x03\xed": 1002, b"\x0f\xa1bye": 4001, b"\x03\xe8\xff": 1007}
    for body, code in answers.items():
        connection, stream = open_stream(gateway)
        connection.sendall(bytes([0x88, 0x80 | len(body), 0, 0, 0, 0]) + body)
        assert read_close_code(stream) == code
    assert read_close_code(silent[1]) == 1008
    _, stream = open_stream(gateway)
    gateway.stop()
    assert read_close_code(stream) == 1001
