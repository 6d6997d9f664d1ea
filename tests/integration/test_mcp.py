"""MCP, as the official clients and the conformance tool speak it."""
import contextlib
import http.server
import json
import subprocess
import threading

import pytest

from harness import ROOT, SANITIZED, environment, run, script, sidebox, until
from harness.daemons import READ_KEY
from harness.mcp import McpClient
from harness.tools import check_sample_call

# These checks need prompts, resources or the tool's own fixtures.
NOT_APPLICABLE = [
    "server-stateless:sep-2575-server-rejects-undeclared-capability",
    "server-stateless:sep-2575-missing-capability-http-400",
    "server-stateless:sep-2575-http-server-no-independent-requests-on-stream",
    "server-stateless:sep-2575-server-no-log-without-loglevel",
    "caching:sep-2549-prompts-list-caching-hints",
    "caching:sep-2549-resources-list-caching-hints",
    "caching:sep-2549-resources-templates-list-caching-hints",
]
COMMON = ["tools-list", "dns-rebinding-protection", "server-sse-multiple-streams"]
SCENARIOS = {
    "2025-11-25": [*COMMON, "server-initialize", "ping", "server-session-lifecycle"],
    "2026-07-28": [*COMMON, "http-header-validation", "server-stateless", "caching"],
}


def rpc(method, id=1, **params):
    return {"jsonrpc": "2.0", "method": method, "params": params, **({} if id is None else {"id": id})}


def command(text, id=1, **more):
    return rpc("tools/call", id, name="sandbox_exec_command", arguments={"command": text, **more})


@pytest.mark.parametrize("transport", ["http", "stdio"])
@pytest.mark.parametrize(
    "sdk, era", [("1", "legacy"), pytest.param("2", "legacy", marks=pytest.mark.soak), ("2", "modern")]
)
def test_official_client(gateway, app, sdk, era, transport):
    gateway.output("printf text >/data/file")
    with McpClient(gateway, sdk, era, transport) as client:
        listed = client.ask()
        assert len(listed["tools"]) == 15 and "sandbox_status" in listed["instructions"]
        for tool in listed["tools"]:
            check_sample_call(client, tool["name"].removeprefix("sandbox_"), tool["inputSchema"])
        assert client.output(r"printf 'é\0\377'") == "é\0\ufffd"
        refused = client.ask(call=command("reboot")["params"])
        assert refused["isError"] and refused["content"][0]["text"].startswith("blocked_command: ")
        assert "no tool" in client.ask(call={"name": "nothing"})["thrown"]
        cancelled = client.ask(
            call=command("setsid sleep 1001 & sleep 1002")["params"], cancel_on_progress=True
        )
        assert "progress" in cancelled["thrown"]
        until(lambda: gateway.processes() == [])


@contextlib.contextmanager
def adding_the_key(gateway):
    """The conformance tool cannot send a key. Yields a URL that adds it."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def relay(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            reply = gateway.request(self.command, self.path, body, dict(self.headers))
            self.send_response_only(reply.status)
            for name, value in reply.getheaders():
                if name != "Transfer-Encoding":
                    self.send_header(name, value)
            self.send_header("Connection", "close")
            self.end_headers()
            self.wfile.write(reply.text.encode())

        do_GET = do_POST = do_DELETE = relay

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/mcp"
        finally:
            server.shutdown()


@pytest.mark.parametrize("version", SCENARIOS)
def test_conformance(gateway, app, tmp_path, version):
    folder = script("mcp-clients")
    (tmp_path / "expected.yml").write_text(json.dumps({"server": NOT_APPLICABLE}))
    with adding_the_key(gateway) as url:
        for scenario in SCENARIOS[version]:
            done = run(
                f"{folder}/bin/node",
                f"{folder}/node_modules/.bin/conformance",
                "server",
                "--url",
                url,
                "--spec-version",
                version,
                "--scenario",
                scenario,
                "--expected-failures",
                "expected.yml",
                cwd=tmp_path,
            )
            assert "SUCCESS" in done.stdout


def test_the_longest_list_of_tools_is_small(admin):
    listing = admin.request("POST", "/mcp", rpc("tools/list")).text
    tools = json.loads(listing)["result"]["tools"]
    assert (
        len(tools) == 19 and len(listing) < 24000 and max(len(tool["description"]) for tool in tools) <= 1000
    )


def test_read_key_is_shown_only_read_tools(gateway):
    listing = gateway.using(READ_KEY).request("POST", "/mcp", rpc("tools/list")).text
    tools = json.loads(listing)["result"]["tools"]
    assert (
        len(tools) == 9
        and len(listing) < 12000
        and all(tool["annotations"]["readOnlyHint"] for tool in tools)
    )


def test_cancellation_is_scoped_to_the_key_and_the_session(gateway, app):
    calls = {
        session: gateway.send(
            "POST", "/mcp", command(f"sleep 100{session}", id=0), {"Mcp-Session-Id": session}
        )
        for session in "12"
    }
    until(lambda: len(gateway.processes()) == 2)
    cancel = rpc("notifications/cancelled", None, requestId=0)
    assert gateway.using(READ_KEY).request("POST", "/mcp", cancel, {"Mcp-Session-Id": "2"}).status == 202
    assert gateway.request("POST", "/mcp", cancel, {"Mcp-Session-Id": "1"}).status == 202
    assert b"data:" not in calls["1"].getresponse().read()
    until(lambda: gateway.processes() == ["sleep 1002"])


def test_shutdown_answers_an_open_call(gateway, app):
    reply = gateway.send("POST", "/mcp", command("sleep 1000")).getresponse()
    assert reply.headers["Content-Type"] == "text/event-stream"
    until(gateway.processes)
    gateway.stop()
    assert b"goes on" in reply.read()


def test_bridge_turns_failures_into_errors(gateway):
    lines = "\ufeff" + json.dumps(rpc("ping", "a")) + "\r\n\n{oops\n"
    for env, complaint in ({"SIDEBOX_KEY": "wrong"}, "not known"), (
        {"SIDEBOX_URL": "127.0.0.1:1"},
        "no answer",
    ):
        bridge = gateway.using(env.get("SIDEBOX_KEY", gateway.key))
        bridge.url = env.get("SIDEBOX_URL", gateway.url)
        process = bridge.spawn_cli("mcp", stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        print(lines, file=process.stdin, flush=True)
        answer = json.loads(process.stdout.readline())
        assert (answer["id"], answer["error"]["code"]) == ("a", -32603) and complaint in answer["error"][
            "message"
        ]
        assert process.communicate(timeout=30)[0] == "" and process.returncode == 0
    assert "SIDEBOX_KEY" in sidebox("mcp", check=False).stderr


@pytest.mark.soak
@pytest.mark.parametrize("transport", ["http", SANITIZED], ids=["http", "stdio"])
def test_python_client(gateway, app, transport):
    client = ROOT / "tests/integration/mcp/client.py"
    assert (
        run(script("mcp-python"), client, transport, env=environment(**gateway.env)).stdout == "from python\n"
    )


def test_batch(gateway, app):
    def call(number, command):
        params = {"name": "sandbox_exec_command", "arguments": {"command": command}}
        return {"jsonrpc": "2.0", "id": number, "method": "tools/call", "params": params}

    def post(batch, **headers):
        return gateway.request("POST", "/mcp", json.dumps(batch), headers)

    notice = {"jsonrpc": "2.0", "method": "notifications/initialized"}
    text = post([call(1, "until [ -e b ]; do sleep 0.05; done; echo a"), notice, call(2, "touch b"), 7]).text
    first, second, third = json.loads(text[text.index("[") :])
    assert (first["id"], first["result"]["structuredContent"]["stdout"], second["id"]) == (1, "a\n", 2)
    assert third["error"]["code"] == -32600 and post([notice]).status == 202
    for refused in (post([]), post([notice] * 17), post([notice], **{"MCP-Protocol-Version": "2025-06-18"})):
        assert refused.status == 400
