"""The gateway as an HTTP server: its routes, its checks on browsers, TLS, and its limits."""
import contextlib
import json
import select


from harness import make_certificate, until
from harness.daemons import Client

STATUS = "/v1/tools/sandbox_status"


def code_of(reply):
    return reply.status, json.loads(reply.text)["error"]["code"]


def test_routes(gateway):
    stranger = gateway.using(None)
    assert [stranger.request("GET", path).status for path in ("/healthz", "/readyz")] == [200, 200]
    for path in "/nothing.js", "/register", "/.well-known/oauth-authorization-server", "/mcp%00x":
        assert code_of(stranger.request("GET", path)) == (404, "not_found")
    assert stranger.request("GET", "/v1/openapi.json").headers["WWW-Authenticate"].startswith("Bearer")
    assert gateway.request("GET", "/mcp").headers["Allow"] == "POST"
    assert "sandbox_status" in gateway.refusal("nothing").message
    assert gateway.request("POST", STATUS).status == 200
    assert code_of(gateway.request("GET", "/v1/stream")) == (400, "invalid_argument")
    for body in "[]", "{", '{"app":[1]}', b'{"app":"\xff"}':
        assert code_of(gateway.request("POST", STATUS, body)) == (400, "invalid_argument")


def test_origin_and_host(daemons):
    gateway = daemons.gateway("--allowed-origins=https://ok.example", "--allowed-hosts=sidebox.example")
    for header, value, status in [
        ("Origin", "https://ok.example", 200),
        ("Origin", "https://ok.example.evil.example", 403),
        ("Origin", "null", 403),
        ("Origin", "http://localhost:1", 403),
        ("Host", "localhost:1", 200),
        ("Host", "Sidebox.example:443", 200),
        ("Host", "evil.example", 403),
        ("Host", "127.0.0.1.example", 403),
    ]:
        assert gateway.request("POST", STATUS, {}, {header: value}).status == status, value


def test_tls(daemons, app, tmp_path):
    certificate, key = make_certificate(tmp_path)
    gateway = daemons.gateway("--tls-cert", certificate, "--tls-key", key, ca=certificate)
    assert gateway.url.startswith("https://") and gateway.output("echo hi") == "hi\n"
    data = bytes(range(256)) * 40000
    assert gateway.cli("exec", "web", "cat", input=data).stdout == data
    assert "--tls-ca" in Client(gateway.url).cli("status", check=False).stderr
    call = gateway.begin("exec_command", command="sleep 1000")
    until(gateway.processes)
    call.close()
    until(lambda: gateway.processes() == [])


def test_limits_on_a_body(gateway, app):
    for body in " " * (8 * 2**20 + 1), '{"a":' + "[" * 40 + "]" * 40 + "}", '{"a":[' + "0," * 20000 + "0]}":
        assert code_of(gateway.request("POST", STATUS, body)) == (413, "too_large")
    assert code_of(gateway.request("POST", STATUS, iter([b" " * 2**20] * 9))) == (413, "too_large")
    assert gateway.output("wc -c", stdin="x" * 8000000) == "8000000\n"


def test_refusal_needs_no_body(gateway):
    for client, length, status in (gateway.using("wrong"), 100, 401), (gateway, 2**40, 413):
        assert client.request("POST", STATUS, None, {"Content-Length": str(length)}).status == status


def test_slow_head_is_cut(gateway):
    with contextlib.closing(gateway.connect().sock) as slow:
        slow.sendall(b"POST /mcp HTTP/1.1\r\nX: ")

        def is_cut():
            with contextlib.suppress(OSError):
                slow.sendall(b"x")
            return select.select([slow], [], [], 0.2)[0]

        until(is_cut)
