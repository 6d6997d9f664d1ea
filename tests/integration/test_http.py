"""The gateway as an HTTP server: its routes, its checks on browsers, TLS, and its limits."""
import contextlib
import http.client
import json
import resource
import select

import pytest

from harness import make_certificate, until
from harness.daemons import READ_KEY, Client

STATUS = "/v1/tools/sandbox_status"


def code_of(reply):
    return reply.status, json.loads(reply.text)["error"]["code"]


def test_routes(gateway):
    stranger = gateway.using(None)
    assert [stranger.request("GET", path).status for path in ("/healthz", "/readyz")] == [200, 200]
    for path in "/", "/register", "/.well-known/oauth-authorization-server", "/mcp%00x":
        assert code_of(stranger.request("GET", path)) == (404, "not_found")
    assert stranger.request("GET", "/v1/openapi.json").headers["WWW-Authenticate"].startswith("Bearer")
    assert gateway.request("GET", "/mcp").headers["Allow"] == "POST"
    assert "sandbox_status" in gateway.refusal("nothing").message
    assert gateway.request("POST", STATUS).status == 200
    assert code_of(gateway.request("GET", "/v1/stream")) == (400, "invalid_argument")
    for body in "[]", "{", '{"app":1}', b'{"app":"\xff"}':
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


def test_limit_on_connections_and_on_slow_ones(gateway):
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with contextlib.ExitStack() as stack:
        slow = [stack.enter_context(contextlib.closing(gateway.connect())).sock for _ in range(1030)]
        assert code_of(gateway.request("POST", STATUS)) == (429, "too_many_requests")
        slow[0].sendall(b"POST /mcp HTTP/1.1\r\nX: ")

        def is_cut():
            with contextlib.suppress(OSError):
                slow[0].sendall(b"x")
            return select.select(slow[:1], [], [], 0.2)[0]

        until(is_cut)
        until(lambda: gateway.request("POST", STATUS).status == 200)


def test_limit_on_open_calls(gateway, app):
    job = gateway.exec("sleep 1000", background=True)["job_id"]
    calls = [gateway.begin("job", action="output", job_id=job, wait_seconds=100) for _ in range(256)]
    until(lambda: gateway.metric("sidebox_open_calls") == 256)
    assert gateway.refusal("status").status == 429
    for call in calls:
        call.close()
    until(lambda: gateway.metric("sidebox_open_calls") == 0)
    assert gateway.processes() == ["sleep 1000"]


def test_uploads_and_unread_answers_of_one_key_cost_the_others_nothing(gateway, app):
    gateway.output("truncate -s 1M /data/zeroes")
    reader = gateway.using(READ_KEY)
    uploads = [
        reader.send("POST", STATUS, bytes(2**23 - 1), {"Content-Length": str(2**23)}) for _ in range(16)
    ]
    until(lambda: reader.request("POST", STATUS, " " * 100000).status == 429)
    gateway.output("true")
    for upload in uploads:
        upload.close()
    unread = []
    for _ in range(20):
        unread.append(reader.begin("read_file", path="/data/zeroes", max_bytes=2**20, encoding="utf-8"))
        assert select.select([unread[-1].sock], [], [], 30)[0]
    assert len(reader.finish(unread[-1])["content"]) == 2**20
    with pytest.raises(http.client.IncompleteRead):
        reader.finish(unread[0])
