"""Arguments as models send them, and output as programs write it."""

import json
import re

from harness import until


FRAMES = r"for i in $(seq 400); do printf '\r\033[2Kfetching %d/400' $i; done"


def ask(gateway, tool, **arguments):
    """Calls a tool over MCP."""
    params = {"name": f"sandbox_{tool}", "arguments": arguments}
    reply = gateway.request(
        "POST", "/mcp", {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    )
    return json.loads(reply.text[reply.text.index("{") :])["result"]["structuredContent"]


def test_arguments_with_one_meaning(engine, gateway):
    engine.app(command="seq 100; exec sleep 999")
    until(lambda: gateway.call("read_logs", tail=" 50 ")["lines"] == 50)
    assert gateway.call("read_logs", tail=0, contains=99, max_bytes="1k")["logs"] == "99\n"
    for env in ({"A": 1}, '["A=1"]', '{"A": "1"}', "A=1"):
        assert gateway.output("echo $A", env=env, background="False") == "1\n"
    neutral = {"timeout_seconds": 0, "max_memory_mb": 0, "max_cpu_seconds": "0", "env": "", "rescue": None}
    assert "warning" not in gateway.exec("awk 'BEGIN {}'", **neutral)
    assert gateway.exec("sleep 30", timeoutSeconds="200ms")["timed_out"]
    assert gateway.output("id -u", user=7) == "7\n"
    for unclear in ({"env": "A=1 B=2"}, {"background": "maybe"}, {"max_memory_mb": "1.5"}, {"cwd": ["/"]}):
        assert next(iter(unclear)) in gateway.refusal("exec_command", command="true", **unclear).message
    assert "mode" in gateway.refusal("write_file", path="n", content="", mode=644).message
    assert "dry_run" in gateway.refusal("write_file", path="n", content="", dryRun="true").message


def test_home_and_groups(engine, gateway):
    engine.app("--user=web", "--group-add=44", "--env=HOME=/tmp")
    assert gateway.call("write_file", path="~/n.txt", content="n")["path"] == "/root/n.txt"
    gateway.call("edit_file", path="~/n.txt", old_text="n", new_text="m")
    assert gateway.output("cat n.txt", cwd="~") == gateway.call("read_file", path="~/n.txt")["content"] == "m"
    assert gateway.call("read_file", path="~", **{"from": "app"})["path"] == "/tmp"
    assert gateway.output("id -G", user="app") == "4321 44\n"


def test_sandbox_of_the_apps_user_has_its_groups(engine, gateway):
    engine.app("--user=1000:1000", "--group-add=44", "--label=sandbox.user=app")
    assert gateway.output("id -G; echo ~") == "1000 44\n/sandbox\n"
    assert gateway.call("write_file", path="~/n.txt", content="n")["path"] == "/sandbox/n.txt"


def test_edit_keeps_line_ends(gateway, app):
    for before, old, new, after in (
        (
            "[db]\r\nhost=old\r\nport=1\r\n",
            "host=old\nport=1",
            "host=new\nport=2",
            "[db]\r\nhost=new\r\nport=2\r\n",
        ),
        ("a\r\nb", "b", "b\nc", "a\r\nb\r\nc"),
        ("a\r\nb\r\n", "\nb", "\nc", "a\r\nc\r\n"),
        ("a\nb\n", "a\r\nb", "c\r\nd", "c\nd\n"),
        ("#!/bin/sh\r\nb\r\n", "sh\r\n", "sh\n", "#!/bin/sh\nb\r\n"),
    ):
        gateway.call("write_file", path="f", content=before)
        gateway.call("edit_file", path="f", old_text=old, new_text=new)
        assert gateway.call("read_file", path="f")["content"] == after


def test_progress_bars_and_colours(gateway, app):
    command = rf"{FRAMES}; printf '\n\033[31mERROR\033[0m no space\n'; {FRAMES}"
    result = ask(gateway, "exec_command", command=command)
    assert result["stdout"] == "fetching 400/400\nERROR no space\nfetching 400/400"
    assert not result["truncated"] and "raw: true" in result["note"]
    exact = gateway.output(command, max_output_bytes=20000)
    assert exact.count("\r\033[2K") == 800 and result["stdout_offset"] == len(exact)
    assert ask(gateway, "exec_command", command=command, raw=True, max_output_bytes=30000)["stdout"] == exact


def test_plain_output_is_cut_where_its_mark_says(gateway, app):
    command = r"for i in $(seq 3000); do printf '\033[32m%d\033[0m\n' $i; done"
    result = ask(gateway, "exec_command", command=command, max_output_bytes=1000)
    head, offset, tail = re.fullmatch(r"(.*)\n\[.* (\d+) \.\.\.\]\n(.*)", result["stdout"], re.S).groups()
    assert 990 < len(head + tail) <= 1000 and tail.endswith("\n3000\n")
    offset = int(offset)
    while offset < result["stdout_offset"]:
        page = ask(gateway, "job", action="output", job_id=result["job_id"], stdout_offset=offset)
        head, offset = head + page["stdout"], page["stdout_offset"]
    assert head.split() == [str(n + 1) for n in range(3000)]


def test_result_is_bounded_after_escaping(gateway, app):
    for raw in (False, True):
        assert (
            len(json.dumps(ask(gateway, "exec_command", command="head -c 8000000 /dev/zero", raw=raw)))
            < 11000
        )
    gateway.output(r"head -c 99999 /dev/zero | tr '\0' '\1' >f")
    read = ask(gateway, "read_file", path="f")
    assert len(json.dumps(read)) < 11000 and read["next_offset"] == len(read["content"])
    assert "not UTF-8" in gateway.exec(r"printf 'caf\351'")["note"]


def test_python_is_not_buffered(gateway, app):
    assert gateway.output("echo $PYTHONUNBUFFERED") == "1\n"
    assert gateway.output("echo $PYTHONUNBUFFERED", env=["PYTHONUNBUFFERED="]) == "\n"


def test_coloured_and_long_log_lines(engine, gateway):
    secret = "Zx81-q7Lm-0042-secret"
    long_line = f"printf '%16375s%s%23604s\\n' x {secret} needle"
    script = rf"printf '\033[31mERROR\033[39m [Db] refused\n'; {long_line}; echo after; exec sleep 999"
    engine.app(f"--env=API_TOKEN={secret}", command=script)
    until(lambda: "after" in gateway.call("read_logs")["logs"])
    assert gateway.call("read_logs", contains="ERROR [Db]")["logs"] == "ERROR [Db] refused\n"
    assert gateway.call("read_logs", contains="refused", raw=True)["logs"].startswith("\033[31m")
    short = gateway.call("read_logs", tail=3)
    first, shortened, last = short["logs"].splitlines()
    assert (first, last) == ("ERROR [Db] refused", "after") and short["truncated"]
    assert "bytes cut" in shortened and shortened.endswith("needle")
    assert not gateway.call("read_logs", tail=1)["truncated"]
    assert "x****" in gateway.call("read_logs", contains="x")["logs"]
    for timestamps in (False, True):
        whole = gateway.call("read_logs", contains="needle", max_bytes=50000, timestamps=timestamps)
        assert whole["logs"].endswith(f"{'x':>16375}****{'needle':>23604}\n") and not whole["truncated"]


def test_private_key_in_a_log(engine, gateway):
    lines = ["-----BEGIN PRIVATE KEY-----", "MIIEvQ" * 10, "kz9Q==", "-----END PRIVATE KEY-----", "ready"]
    engine.app(command=f"printf '%s\\n' '{chr(10).join(lines)}'; exec sleep 999")
    until(lambda: "ready" in gateway.call("read_logs")["logs"])
    assert gateway.call("read_logs", tail=4)["logs"] == "****\n****\n-----END PRIVATE KEY-----\nready\n"
    assert gateway.call("read_logs", contains="MIIE")["lines"] == 0


def test_characters_that_steer_a_terminal_are_escaped(daemons, app, tmp_path):
    audit, steering = tmp_path / "audit", "\u009b\u202e\x7f"
    gateway = daemons.gateway(f"--audit-log={audit}")
    gateway.exec(f"echo '{steering}'")
    listed = gateway.request("POST", "/v1/tools/sandbox_job", {"action": "list"}).text
    for text in (listed, until(audit.read_text)):
        assert r"\u009b\u202e\u007f" in text and not set(steering) & set(text)
