"""Keys, what each reaches, and the audit log."""
import json
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import run, sidebox, until
from harness.daemons import READ_KEY, WRITE_KEY, Refused
from harness.engine import sandbox_name
from harness.keys import KeysFile
from harness.tools import sample_arguments, schemas


@pytest.fixture
def small_disk(tmp_path):
    folder = tmp_path / "disk"
    folder.mkdir()
    run("mount", "-t", "tmpfs", "-o", "size=64k", "none", folder)
    yield folder
    run("umount", "-l", folder)


def fill(folder):
    with pytest.raises(OSError, match="No space"):
        (folder / "filler").write_bytes(bytes(1 << 20))


def audit_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def outcome(client, tool, arguments):
    """The same call over REST and over MCP, which must agree."""
    try:
        code = client.call(tool, **arguments) and "ok"
    except Refused as refusal:
        code = refusal.code
    reply = client.request(
        "POST",
        "/mcp",
        {
            "jsonrpc": "2.0",
            "id": 1,
            "method": "tools/call",
            "params": {"name": f"sandbox_{tool}", "arguments": arguments},
        },
    )
    assert (reply.status == 401) == (code == "unauthorized")
    assert ('"isError":false' if code == "ok" else code) in reply.text
    return code


def test_every_tool_against_every_key(daemons, app, keys):
    holders = {
        "none": None,
        "wrong": "sbx_" + "0" * 64,
        "expired": keys.create("old", "write", "--expires=1ms"),
        "revoked": keys.create("gone"),
        "read": keys.create("reader", "read"),
        "write": keys.create("writer", "write", "--apps=w?b,x"),
        "operate": keys.create("operator", "operate", "--apps=web"),
        "deploy": keys.create("deployer", "deploy", "--apps=web"),
        "other": keys.create("other", "deploy", "--apps=x*"),
    }
    gateway = daemons.gateway("--keys-file", keys.path)
    keys.run("revoke", "gone")
    gateway.output("printf text >/data/file")
    readable = set(schemas(gateway.using(holders["read"])))
    assert readable == {
        "diagnose",
        "history",
        "status",
        "read_file",
        "list_processes",
        "check_connectivity",
        "inspect_app",
        "read_logs",
        "changes",
    }
    operator = gateway.using(holders["operate"])
    for place in "app", "debugger":
        operator.call("write_file", path="/data/file", content="text", **{"in": place})
    for tool, schema in schemas(operator).items():
        for place in [None, *schema["properties"].get("in", {}).get("enum", [])]:
            needs_operate = tool in ("control_app", "configure_app", "snapshot", "clone") or place in (
                "app",
                "debugger",
            )
            expected = {
                "deploy": (allowed := "invalid_argument" if (tool, place) == ("reset", "app") else "ok"),
                "operate": "forbidden" if tool == "configure_app" else allowed,
                "write": "forbidden" if needs_operate else "ok",
                "read": "ok" if tool in readable and not needs_operate else "forbidden",
                "other": "app_not_found",
            }
            for holder, key in holders.items():
                got = outcome(
                    gateway.using(key), tool, {"app": "web", "in": place, **sample_arguments(schema)}
                )
                # The sample names no real change, which only a key that got that far is told.
                got = "ok" if (tool, got) == ("undo", "not_found") else got
                assert got == expected.get(holder, "unauthorized"), (tool, place, holder)
    assert "control_app" not in schemas(gateway)
    assert not any("in" in schema["properties"] for schema in schemas(gateway).values())
    for holder, key in holders.items():
        for place, allowed in (
            ("sandbox", ("write", "operate", "deploy")),
            ("app", ["operate", "deploy"]),
            ("debugger", ["operate", "deploy"]),
        ):
            copies = [
                ("cp", keys.path, "web:/tmp/copy"),
                ("cp", "web:/tmp/copy", keys.path.with_name("back")),
            ]
            for words in ("exec", "web", "true"), *copies[: 1 + (place != "sandbox")]:
                done = gateway.using(key).cli(words[0], "--in", place, *words[1:], check=False)
                assert (done.returncode == 0) == (holder in allowed), (words, place, holder)
    assert gateway.using(holders["other"]).call("status")["apps"] == []


def test_no_read_argument_runs_a_command(engine, gateway, app):
    reader = gateway.using(READ_KEY)
    plain = "touch /data/ran"
    attempts = [
        f"$({plain})",
        f"`{plain}`",
        f"x; {plain}",
        f"x' ; {plain} #",
        f"x\n{plain}",
        "-o/data/ran",
        f"https://localhost:8080/$({plain})",
        "https://-o/data/ran",
        "../../../exec?x=",
        "%s%n",
    ]
    for tool, schema in schemas(reader).items():
        for name in (name for name, item in schema["properties"].items() if item["type"] == "string"):
            for attempt in attempts:
                assert outcome(reader, tool, {**sample_arguments(schema), name: attempt}) != "unavailable"
    assert gateway.call("job", action="list")["jobs"] == [] and engine.shell(app, "ls /data").stdout == ""


def test_containers_that_did_not_opt_in_cannot_be_told_from_none(engine, daemons, app, keys):
    private, hidden = engine.container(name="private"), engine.app(name="hidden")
    key = keys.create("narrow", "write", "--apps=web,private,sidebox-*")
    client = daemons.gateway("--keys-file", keys.path).using(key)
    client.output("true")  # it sees one app, so it need not name it
    for name in "private", private, "hidden", hidden, hidden[:12], sandbox_name(app):
        for tool in "status", "read_logs":
            assert (
                client.refusal(tool, app=name).message.replace(name, "x")
                == client.refusal(tool, app="x").message
            )
    engine.docker("rename", "web", "moved")
    until(lambda: outcome(client, "exec_command", {"app": app, "command": "true"}) == "app_not_found")


def test_names_of_apps(engine, gateway):
    def service(project, number):
        return engine.app(
            f"--label=com.docker.compose.project={project}",
            "--label=com.docker.compose.service=web",
            name=f"{project}-web-{number}",
        )

    shop, blog = service("shop", 1), service("blog", 1)
    for name in "shop-web-1", shop, shop[:12], "shop/web", " /shop-web-1 ":
        assert gateway.call("status", app=name)["apps"][0]["id"] == shop[:12]
    for arguments in {"app": "web"}, {}:
        refusal = gateway.refusal("read_logs", **arguments)
        assert (
            refusal.code == "ambiguous_app"
            and "shop-web-1" in refusal.message
            and "blog-web-1" in refusal.message
        )
    assert engine.sandboxes() == []
    engine.docker("rm", "-f", blog)
    assert gateway.call("inspect_app", app="web")["app"] == "shop-web-1"


def test_revocation_ends_open_calls(daemons, app, keys):
    gateway = daemons.gateway("--keys-file", keys.path)
    client = gateway.using(keys.create("agent"))
    call = client.begin("exec_command", command="sleep 1001")
    stream = client.spawn_cli("exec", "web", "sleep", "1002", stderr=subprocess.PIPE)
    until(lambda: len(gateway.processes()) == 2)
    keys.run("revoke", "agent")
    with pytest.raises(Refused, match="401 unauthorized"):
        client.finish(call)
    assert b"revoked" in stream.communicate(timeout=30)[1]
    until(lambda: gateway.processes() == [])


def test_background_jobs_end_with_their_key(daemons, app, keys):
    secrets = {name: keys.create(name) for name in ("revoked", "spared", "away", "lasting")}
    gateway = daemons.gateway("--keys-file", keys.path)
    for number, secret in enumerate(secrets.values()):
        gateway.using(secret).exec(f"exec sleep 100{number}", background=True)
    keys.run("revoke", "spared", "--keep-jobs")
    keys.run("revoke", "revoked")
    until(lambda: sorted(gateway.processes()) == ["sleep 1001", "sleep 1002", "sleep 1003"])
    gateway.stop()
    keys.run("revoke", "away")
    gateway = daemons.gateway("--keys-file", keys.path)
    until(lambda: sorted(gateway.processes()) == ["sleep 1001", "sleep 1003"])


def test_app_that_is_renamed_out_of_reach_ends_open_calls(engine, daemons, app, keys):
    gateway = daemons.gateway("--keys-file", keys.path)
    client = gateway.using(keys.create("agent", "write", "--apps=web"))
    stream = client.spawn_cli("exec", "web", "sleep", "1002", stderr=subprocess.PIPE)
    until(gateway.processes)
    engine.docker("rename", "web", "moved")
    assert b"there is no app" in stream.communicate(timeout=30)[1]
    until(lambda: gateway.processes() == [])


def test_key_that_is_widened_by_hand_is_warned_of(daemons, keys):
    narrow = keys.create("narrow", "read", "--apps=web")
    keys.create("wide", "read")
    gateway = daemons.gateway("--keys-file", keys.path)
    stored = json.loads(keys.path.read_text())
    assert stored["keys"][1]["apps"] == ["*"]
    stored["version"] = 1
    for change, reason in ({"apps": []}, "every app"), ({"scope": "write"}, "higher scope"):
        stored["keys"][0] |= change
        keys.path.write_text(json.dumps(stored))
        gateway.using(narrow).call("status")
        assert reason in gateway.awaits(level="warn", msg="a key was widened", key="narrow")["reason"]
    assert len(gateway.lines(level="warn")) == 2


def test_metrics_count_only_what_a_key_reaches(engine, daemons, app, keys):
    engine.app(name="hidden")
    gateway = daemons.gateway("--keys-file", keys.path)
    narrow = gateway.using(keys.create("narrow", "read", "--apps=web"))
    gateway.output("true", app="hidden")
    assert (gateway.metric("sidebox_apps"), narrow.metric("sidebox_apps")) == (2, 1)
    assert narrow.metric("sidebox_") == narrow.metric('sidebox_apps{state="unlinked"}') == 1


def test_mistyped_setting_that_narrows_stops_the_gateway():
    for variable in "SIDEBOX_DEBUGER", "SIDEBOX_ALLOWED_HOST", "SIDEBOX_AUDITLOG":
        env = {"SIDEBOX_WRITE_KEY": WRITE_KEY, variable: "off"}
        done = sidebox("gateway", "--listen=127.0.0.1:0", env=env, check=False, timeout=20)
        assert done.returncode == 1 and variable in done.stderr


def test_key_commands(keys):
    created = keys.run("create", "agent", "--scope=READ", "--apps", "a-*, b", "--expires=30d")
    secret = created.stdout.strip()
    assert (
        created.stdout == secret + "\n"
        and f'/mcp --header "Authorization: Bearer {secret}"' in created.stderr
    )
    [stored] = json.loads(keys.path.read_text())["keys"]
    assert list(stored) == ["name", "scope", "apps", "sha256", "created", "expires"] and stored["apps"] == [
        "a-*",
        "b",
    ]
    assert secret not in keys.path.read_text() and keys.path.stat().st_mode & 0o777 == 0o600
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(keys.create, "abcdefgh"))
    assert len(keys.run("list").stdout.splitlines()) == 10
    for wrong, complaint in [
        (["create", "agent", "--scope=read"], "already"),
        (["create", "x"], "--scope"),
        (["create", "x", "--scope=read", "--apps="], "empty"),
        (["revoke", "x"], "no key"),
    ]:
        done = keys.run(*wrong, check=False)
        assert done.returncode and complaint in done.stderr and done.stdout == ""


def test_damaged_file_keeps_the_last_good_keys(daemons, keys):
    key = keys.create("agent")
    gateway = daemons.gateway("--keys-file", keys.path)
    good = keys.path.read_text()
    for damaged in good[:-20], "", good.replace('"apps"', '"app"'):
        keys.path.write_text(damaged)
        assert gateway.using(key).call("status") == {"apps": []}
    assert "damaged" in gateway.awaits(level="error")["msg"]
    assert "left as it is" in keys.run("create", "x", "--scope=read", check=False).stderr
    keys.path.write_text("\ufeff" + good.replace("write", "read").replace("\n", "\r\n"))
    assert gateway.using(key).refusal("reset").code == "forbidden"


def test_keys_from_the_environment(daemons, tmp_path):
    keyless = daemons.gateway(
        env={f"SIDEBOX_{scope}_KEY": None for scope in ("READ", "WRITE", "OPERATE", "DEPLOY", "ADMIN")}
    )
    assert (
        "sidebox key create" in keyless.awaits(level="warn")["msg"]
        and keyless.refusal("status").status == 401
    )
    (tmp_path / "key").write_text(f"\ufeff{WRITE_KEY}\r\n")
    gateway = daemons.gateway(env={"SIDEBOX_WRITE_KEY": None, "SIDEBOX_WRITE_KEY_FILE": tmp_path / "key"})
    assert len(schemas(gateway)) == 15


def test_audit_log_and_what_no_log_holds(daemons, app, keys, tmp_path):
    audit, key = tmp_path / "audit", keys.create("agent")
    gateway = daemons.gateway("--keys-file", keys.path, "--audit-log", audit, "--log-level=debug")
    client = gateway.using(key)
    client.exec(f"echo 'a\nb' {key} {WRITE_KEY}; exit 3", env=["A=hush1"], stdin="hush2")
    client.call("write_file", path="f", content="hush3")
    client.refusal("exec_command", command="true", env=["hush4"])
    client.call("check_connectivity", target="http://user:hush5@localhost:1/")
    client.cli("exec", "-e", "A=hush6", "web", "cat", input="hush7")
    gateway.using("hush8").refusal("status")
    lines = audit_lines(audit)
    assert [line["outcome"] for line in lines] == [
        "started",
        "ok",
        "started",
        "ok",
        "invalid_argument",
        "ok",
        "started",
        "ok",
        "unauthorized",
    ]
    assert {
        "key": "agent",
        "app": "web",
        "tool": "sandbox_exec_command",
        "exit_code": 3,
        "command": "echo 'a\nb' **** [key]; exit 3",
    }.items() <= lines[1].items()
    assert lines[1]["duration_ms"] > 0 and lines[1]["time"] and lines[3]["path"] == "f"
    for secret in "hush", key, WRITE_KEY:
        assert secret not in audit.read_text() + gateway.log.read_text()
    audit.rename(tmp_path / "rotated")
    gateway.process.send_signal(signal.SIGHUP)
    gateway.awaits(msg="audit log reopened")
    client.call("status")
    assert [line["tool"] for line in audit_lines(audit)] == ["sandbox_status"]


def test_full_disk_refuses_writes_and_loses_no_key(small_disk, engine, daemons, app):
    keys, audit = KeysFile(small_disk / "keys.json"), small_disk / "audit"
    key = keys.create("agent")
    gateway = daemons.gateway("--keys-file", keys.path, "--audit-log", audit)
    client, before = gateway.using(key), keys.path.read_text()
    client.output("true")
    fill(small_disk)
    refusal = client.refusal("exec_command", command="touch /data/ran #" + "x" * 5000)
    assert refusal.status == 503 and "audit" in refusal.message and not gateway.is_ready()
    assert client.call("read_file", path="/data")["entries"] == []
    for change in ["create", "more", "--scope=read"], ["revoke", "agent"]:
        done = keys.run(*change, check=False)
        assert (done.returncode, done.stdout) == (1, "") and "No space" in done.stderr
    assert keys.path.read_text() == before and len(list(small_disk.iterdir())) == 3
    (small_disk / "filler").unlink()
    client.output("true")
    assert audit_lines(audit)[-1]["outcome"] == "ok" and gateway.is_ready()


def test_key_of_format_1_with_no_pattern_keeps_all_apps(daemons, app, keys):
    def stored():
        return json.loads(keys.path.read_text())

    everywhere = keys.create("plain")
    assert stored()["version"] == 2
    keys.path.write_text(json.dumps({"version": 1, "keys": [stored()["keys"][0] | {"apps": []}]}))
    keys.create("another")
    assert (stored()["version"], stored()["keys"][0]["apps"]) == (2, ["*"])
    gateway = daemons.gateway("--keys-file", keys.path).using(everywhere)
    assert gateway.output("echo fine") == "fine\n"
    keys.path.write_text(keys.path.read_text().replace('"*"', ""))
    assert gateway.refusal("exec_command", app="web", command="true").code == "app_not_found"
    assert "--approval" in keys.run("create", "reader", "--scope=read", "--approval", check=False).stderr
