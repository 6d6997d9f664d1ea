"""The commands that read, a probe's body, and the text that a model gets from a status."""
import json

import pytest

from harness import make_certificate, until
from harness.daemons import READ_KEY
from harness.images import import_servers

CHUNKED = (
    r"HTTP/1.1 500 X\r\nTransfer-Encoding: chunked\r\n\r\n"
    r"9\r\nlogin as \r\n18\r\nu, plum-4-anvil, refused\r\n0\r\n\r\n"
)


def answering(engine, answer, name="web"):
    script = f"cat >/answer <<'END'\nread -r line; {answer}\nEND\nexec nc -ll -p 8080 -e sh /answer"
    engine.app("-eDB_PASSWORD=plum-4-anvil", name=name, command=script)
    until(lambda: ":8080 " in engine.shell(name, "netstat -ltn").stdout)


def test_probe_gives_a_write_key_the_start_of_the_body(engine, gateway):
    answering(engine, f"printf '{CHUNKED}'")
    answering(engine, r"printf 'HTTP/1.0 200 OK\r\n\r\n'; yes", name="endless")
    answering(engine, r"printf 'HTTP/1.0 302 X\r\nlocation: /\r\n\r\n'", name="looping")
    key_line = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7VJTUt9Us8cKj"
    answering(engine, rf"printf 'HTTP/1.0 200 OK\r\n\r\n{key_line}'", name="leaky")
    target = "http://localhost:8080/"
    assert gateway.call("check_connectivity", app="leaky", target=target)["body"] == "****"
    found = gateway.call("check_connectivity", app="web", target=target)
    assert (found["body"], found["body_truncated"]) == ("login as u, ****, refused", False)
    assert "body" not in gateway.using(READ_KEY).call("check_connectivity", app="web", target=target)
    found = gateway.call("check_connectivity", app="endless", target=target)
    assert (found["body"], found["body_truncated"]) == ("y\n" * 512, True)
    assert gateway.using(READ_KEY).call("check_connectivity", app="looping", target=target)[
        "redirects_to_itself"
    ]

    failed = gateway.cli("probe", "web", target, check=False)
    assert failed.returncode == 1 and "HTTP 500\n" in failed.stdout and "  | login as" in failed.stdout
    assert ": connected\n" in gateway.cli("probe", "web", "localhost:8080").stdout


@pytest.mark.xdist_group("servers")
def test_probe_gives_the_body_over_tls(engine, daemons, tmp_path):
    import_servers(engine)
    certificate, key = make_certificate(tmp_path)
    (tmp_path / "page").write_text("secure " * 9999)
    serve = f"cd /tls; exec openssl s_server -quiet -WWW -port 443 -cert {certificate.name} -key {key.name}"
    engine.app(f"-v{tmp_path}:/tls", image="servers", command=serve)
    gateway = daemons.gateway("--image", "servers")
    arguments = {"target": "https://localhost/page", "ca_file": f"/tls/{certificate.name}"}
    found = until(lambda: (found := gateway.call("check_connectivity", **arguments))["reachable"] and found)
    assert (found["http_status"], found["body"], found["body_truncated"]) == (
        200,
        ("secure " * 200)[:1024],
        True,
    )


def test_files_and_processes_have_commands(engine, gateway, data):
    (data / "large").write_text("a line of text\n" * 200_000)
    (data / "binary").write_bytes(b"\x00\x1b\xff" * 99)
    (data / "large").chmod(0o640)
    for number in range(1100):
        (data / f"z{number}").touch()
    engine.app("-v", f"{data}:/data", name="web")
    reader = gateway.using(READ_KEY)
    assert reader.cli("cat", "web:/data/large").stdout == (data / "large").read_text()
    assert reader.cli("cat", "web", "/data/binary", text=False).stdout == b"\x00\x1b\xff" * 99
    assert "password=****" in reader.cli("cat", "/data/app.conf").stdout
    assert "`sidebox ls` lists it" in reader.cli("cat", "web:/data", check=False).stderr
    listing = reader.cli("ls", "web:/data")
    assert (len(listing.stdout.splitlines()), listing.stderr) == (1104, "")
    assert reader.cli("ls", "web:/data/large").stdout.splitlines()[1].split() == [
        "640",
        "0:0",
        "2.86",
        "MiB",
        "large",
    ]
    assert reader.cli("top").stdout.splitlines()[1].split()[0] == "1"
    assert json.loads(reader.cli("inspect").stdout)["app"] == "web"
    engine.docker("stop", "web")
    assert reader.cli("ls", "web:/etc/passwd").stdout.splitlines()[1].split()[:2] == ["644", "0:0"]


def test_status_tells_a_model_once_what_most_apps_share(engine, gateway):
    for number in range(5):
        engine.app(name=f"app-{number}", labels={"memory": "99m"} if number == 4 else {})
    engine.docker("stop", "app-0")
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "sandbox_status"}}
    result = json.loads(gateway.request("POST", "/mcp", call).text)["result"]
    text, whole = result["content"][0]["text"], result["structuredContent"]
    abridged = json.loads(text)
    usual = abridged["each_app_unless_it_says_otherwise"]
    restored = [
        {name: value for name, value in (usual | app).items() if value is not None}
        for app in abridged["apps"]
    ]
    assert restored == whole["apps"] and len(text) < len(json.dumps(whole, separators=(",", ":"))) * 0.7
