"""Calls that wait for a person: none runs unapproved, and none twice."""
import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import until
from harness.approvals import Desk, hold
from harness.daemons import READ_KEY, WRITE_KEY, Refused
from harness.engine import sandbox_name
from harness.mcp import McpClient
from harness.terminal import Terminal
from harness.tools import SAMPLE_RESULTS, sample_arguments, schemas

COUNT = "echo ran >>/data/runs"


def runs(engine):
    return engine.shell("web", "cat /data/runs 2>/dev/null; true").stdout.count("ran")


def code_of(ask, *arguments, **more):
    try:
        return ask(*arguments, **more) and "ok"
    except Refused as refusal:
        return refusal.code


def test_approve_deny_and_withdraw(engine, desk):
    call = desk.agent.begin(
        "exec_command", command=f"{COUNT}; cat; echo $A", stdin="in ", env=["A=var"], reason="to see"
    )
    [shown] = desk.waiting()
    assert (shown["key"], shown["app"], shown["reason"], runs(engine)) == ("agent", "web", "to see", 0)
    assert (shown["arguments"]["stdin"], shown["arguments"]["env"]) == ("in ", ["A=var"])
    desk.decide(shown["id"], message="go on")
    result = desk.agent.finish(call)
    assert (result["stdout"], result["change"]["paths"]) == ("in var\n", ["/data/runs"])
    assert result["approval"] == dict(
        id=shown["id"], state="approved", decided_by="env-admin", message="go on"
    )
    assert desk.result(shown["id"]) == result
    assert desk.outcomes(shown["id"]) == ["pending", "started", "ok"]

    denied = desk.hold(command=COUNT)
    desk.decide(denied, "deny", message="not today")
    refusal = desk.refusal(denied)
    assert (refusal.status, refusal.code) == (403, "denied") and "not today" in refusal.message
    withdrawn = desk.hold(command=COUNT)
    assert (
        desk.agent.call("approval", approval_id=withdrawn, withdraw=True)["approval"]["state"] == "withdrawn"
    )
    for request in shown["id"], denied, withdrawn:
        assert code_of(desk.decide, request) == "conflict"
    assert runs(engine) == 1 and desk.outcomes(denied) == ["pending", "denied"]


def test_every_changing_tool_is_held_and_no_other(desk):
    desk.gateway.output("printf text >/data/file")
    held = set()
    for tool, schema in schemas(desk.agent).items():
        if tool == "approval":
            continue
        arguments = sample_arguments(schema)
        if tool == "undo":
            arguments["change_id"] = desk.gateway.call("write_file", path="/data/new", content="x")["change"][
                "id"
            ]
        reply = desk.agent.request(
            "POST", f"/v1/tools/sandbox_{tool}", arguments, {"Prefer": "respond-async"}
        )
        result = json.loads(reply.text)
        if reply.status == 202:
            held.add(tool)
            desk.decide(result["approval"]["id"])
            result = desk.result(result["approval"]["id"])
        assert SAMPLE_RESULTS[tool](result), (tool, result)
    assert held == {"exec_command", "write_file", "edit_file", "undo", "reset", "control_app"}

    # Input to a shell that is running is a command too.
    job = desk.gateway.exec("sh", background=True)["job_id"]
    desk.hold("job", action="input", job_id=job, stdin="touch /data/typed\n")
    assert desk.agent.call("job", action="kill", job_id=job)["running"] is False
    desk.hold(command="true", **{"in": "app"})
    desk.hold(command="true", background=True)


def test_mcp_clients_see_an_ordinary_result(desk):
    with McpClient(desk.agent) as agent:
        listed = agent.ask()["tools"]
        assert "sandbox_approval" in [tool["name"] for tool in listed] and len(listed) <= 20
        pending = agent.call("exec_command", command="echo late", wait_seconds=0)
        assert pending["approval"]["state"] == "pending" and "sandbox_approval" in pending["note"]
        desk.decide(pending["approval"]["id"])
        assert agent.call("approval", approval_id=pending["approval"]["id"])["stdout"] == "late\n"
    listing = desk.agent.request("POST", "/mcp", {"jsonrpc": "2.0", "id": 1, "method": "tools/list"})
    assert len(listing.text.encode()) <= 24000
    assert "approval" not in schemas(desk.gateway)


def test_who_decides(engine, desk, keys):
    asker = desk.gateway.using(keys.create("asker", "admin", "--approval"))
    stranger = desk.gateway.using(keys.create("stranger", "admin", "--apps=db"))
    request = hold(asker, command=COUNT)
    approve = f"approvals/{request}", {"decision": "approve"}
    assert code_of(asker.ask, *approve) == "forbidden"
    assert code_of(stranger.ask, *approve) == code_of(stranger.ask, approve[0]) == "not_found"
    assert stranger.ask("approvals") == {"approvals": []}
    for client in desk.agent, desk.gateway.using(WRITE_KEY), desk.gateway.using(READ_KEY):
        assert code_of(client.ask, *approve) == code_of(client.ask, "approvals") == "forbidden"
    assert desk.agent.refusal("approval", approval_id=request, withdraw=True).code == "not_found"
    assert code_of(asker.ask, "keys/agent", method="DELETE") == "forbidden"
    assert code_of(desk.decide, request, "maybe") == code_of(desk.decide, request, "deny", grant_seconds=5)
    assert desk.waiting()[0]["id"] == request and runs(engine) == 0


def test_racing_approvers(engine, desk):
    def race(request, decision):
        if decision == "withdraw":
            return code_of(desk.agent.call, "approval", approval_id=request, withdraw=True)
        return code_of(desk.decide, request, decision)

    approved = 0
    with ThreadPoolExecutor(6) as pool:
        for round in range(12):
            request = desk.hold(command=COUNT)
            rivals = ["approve"] * 4 + [["approve"], ["deny"], ["withdraw"]][round % 3] * 2
            codes = list(pool.map(race, [request] * 6, rivals[:: 1 if round % 2 else -1]))
            state = desk.owner.ask(f"approvals/{request}")["approval"]["state"]
            assert "withdraw" in rivals or sorted(codes) == ["conflict"] * 5 + ["ok"]
            if state == "approved":
                approved += desk.result(request)["exit_code"] == 0
    assert runs(engine) == approved >= 4


def test_crash_at_each_step(engine, proxy, desk, app):
    request = desk.hold(command=COUNT)
    desk.restart(crash=True)
    desk.decide(request)
    assert desk.result(request)["exit_code"] == 0
    desk.restart(crash=True)
    assert desk.result(request)["exit_code"] == 0 and runs(engine) == 1

    running = desk.hold(command=f"{COUNT}; sleep 1000")
    desk.decide(running)
    until(lambda: runs(engine) == 2)
    desk.gateway.kill()

    # Approved, but not yet at the sandbox.
    stalling = proxy(
        lambda exchange: exchange.stall() if exchange.path.endswith("/exec") else exchange.forward()
    )
    desk.start(host=stalling.host)
    unbegun = desk.hold(command=COUNT)
    desk.decide(unbegun)
    until(lambda: any(exchange.path.endswith("/exec") for exchange in stalling.seen))
    until(lambda: "started" in desk.outcomes(unbegun))  # that request may be for the job before
    desk.restart(crash=True)
    for request in running, unbegun:
        assert "not run again" in desk.refusal(request).message
        assert code_of(desk.decide, request) == "conflict"
        assert desk.outcomes(request) == ["pending", "started", "interrupted"]
    desk.gateway.output("true")
    assert runs(engine) == 2


def test_stopping_gateway_gives_the_id(engine, desk):
    call = desk.agent.begin("exec_command", command=COUNT)
    [shown] = desk.waiting()
    desk.restart()
    assert desk.agent.finish(call)["approval"]["id"] == shown["id"]
    desk.decide(shown["id"])
    assert desk.result(shown["id"])["exit_code"] == 0 and runs(engine) == 1


def test_expiry(engine, daemons, keys, app):
    desk = Desk(daemons, keys, "--approval-expiry=1s")
    request = desk.hold(command=COUNT)
    assert "expired" in desk.refusal(request).message
    assert code_of(desk.decide, request) == "conflict" and runs(engine) == 0


def test_request_ends_with_its_key_or_its_container(engine, desk, keys):
    request = hold(desk.gateway.using(keys.create("brief", "write", "--approval")), command=COUNT)
    keys.run("revoke", "brief")
    keys.create("brief", "write", "--approval")
    assert code_of(desk.decide, request) == "conflict"
    assert desk.owner.ask(f"approvals/{request}")["approval"]["state"] == "cancelled"

    seen, unseen = desk.hold(command=COUNT), desk.hold(command=COUNT)
    desk.gateway.stop()
    engine.docker("rm", "-f", "web")
    engine.app("-v", "data:/data", name="web")
    desk.start()
    code_of(desk.decide, seen)
    assert desk.refusal(seen).code == desk.refusal(unseen).code == "conflict"
    assert runs(engine) == 0


@pytest.mark.parametrize("where", ["sandbox", "app"])
def test_file_must_be_as_the_approver_saw_it(engine, desk, where):
    def held(tool, **arguments):
        request = desk.hold(tool, **arguments, **{"in": where})
        return request, desk.owner.ask(f"approvals/{request}")["approval"]["diff"]

    def files():
        return engine.shell("web", "cd /data; grep . conf new other; true").stdout.split()

    engine.shell("web", "cd /data; printf 'a=1\\nb=1\\n' >conf; cp conf other; ln -s conf link")
    edit, diff = held("edit_file", path="/data/conf", old_text="a=1", new_text="a=2")
    assert diff == "--- a/data/conf\n+++ b/data/conf\n@@ -1,2 +1,2 @@\n-a=1\n+a=2\n b=1\n"
    create, diff = held("write_file", path="/data/new", content="mine\n")
    assert diff.startswith("--- /dev/null\n") and diff.endswith("+mine\n")
    through_link, diff = held("write_file", path="/data/link", content="mine\n")
    assert "+++ b/data/conf" in diff
    engine.shell("web", "cd /data; echo b=2 >>conf; echo theirs >new; ln -sf other link")
    before = files()
    for request in edit, create, through_link:
        desk.decide(request)
        assert desk.refusal(request).code == "conflict"
    assert files() == before
    edit, diff = held("edit_file", path="/data/conf", old_text="a=1", new_text="a=2")
    desk.decide(edit)
    assert desk.result(edit)["change"]["undoable"] and "conf:a=2" in files()
    # What cannot work is refused before anyone is asked.
    assert desk.agent.refusal("edit_file", path="/data/conf", old_text="absent", new_text="").status < 500
    assert desk.owner.ask("approvals") == {"approvals": []}


def test_new_file_goes_where_the_approver_saw(engine, desk):
    engine.shell("web", "mkdir /shown /other; ln -s shown /out")
    first, second = (
        desk.hold("write_file", path=f"/out/new/{name}", content="", **{"in": "app"}) for name in "ab"
    )
    assert [each["file"] for each in desk.waiting(2)] == ["/shown/new/a", "/shown/new/b"]
    desk.decide(first)
    desk.result(first)
    engine.shell("web", "ln -sfn other /out")
    desk.decide(second)
    assert desk.refusal(second).code == "conflict"
    assert engine.shell("web", "find /shown/new /other").stdout.split() == [
        "/shown/new",
        "/shown/new/a",
        "/other",
    ]


def test_request_shows_where_it_really_runs_and_all_of_it(desk):
    job = desk.owner.exec("sh", background=True, **{"in": "app"})["job_id"]
    desk.hold("job", action="input", job_id=job, stdin="id\n", **{"in": "sandbox"})
    assert desk.waiting()[0]["in"] == "debugger"
    too_many = desk.agent.refusal("exec_command", command="make", env=["A=1"] * 19997)
    assert "too large to show" in too_many.message


def test_grant(engine, desk):
    engine.app(name="other")
    request = desk.hold(app="web", command="true")
    assert "grant_ends" in desk.decide(request, grant_seconds=600)
    desk.restart()
    assert desk.agent.output("echo unasked", app="web") == "unasked\n"
    assert json.loads(desk.audit.read_text().splitlines()[-1])["approval"] == request
    desk.hold(app="other", command="true")
    assert [each["id"] for each in desk.owner.ask("approvals?state=granted")["approvals"]] == [request]
    desk.owner.ask(f"approvals/{request}/grant", method="DELETE")
    desk.decide(desk.hold(app="web", command="true"), grant_seconds=0.5)
    until(lambda: not desk.owner.ask("approvals?state=granted")["approvals"])
    desk.hold(app="web", command="true")


def test_call_that_is_sent_again_is_one_request(engine, desk, app):
    request = desk.hold(command="echo ran >>/data/runs")
    assert desk.hold(command="echo ran >>/data/runs") == request != desk.hold(command="true")
    desk.decide(request)
    desk.result(request)
    assert engine.shell(app, "cat /data/runs").stdout == "ran\n"
    assert desk.hold(command="echo ran >>/data/runs") != request


def test_ending_a_grant_ends_the_keys_others_on_that_app(desk):
    requests = [desk.hold(command=f"true {number}") for number in range(2)]
    for request in requests:
        desk.decide(request, grant_seconds=900)
    desk.owner.ask(f"approvals/{requests[0]}/grant", method="DELETE")
    desk.hold(command="true")


def test_undo_is_shown_from_the_files_as_they_are(engine, desk, app):
    engine.shell(app, "echo old >/data/f")
    change = desk.gateway.exec("echo new >/data/f")["change"]["id"]
    rollback = desk.hold("control_app", action="restart", undo_on_failure=change)
    engine.shell(app, "echo by hand >>/data/f")
    assert desk.agent.refusal("undo", change_id=change).code == "conflict"
    forced = desk.hold("undo", change_id=change, force=True)
    diffs = {request["id"]: request["diff"] for request in desk.waiting(2)}
    assert diffs[rollback].endswith("-new\n+old\n") and diffs[forced].endswith("-new\n-by hand\n+old\n")
    engine.shell(app, "echo unseen >>/data/f")
    desk.decide(forced)
    assert desk.refusal(forced).code == "conflict"


def test_each_key_has_a_share(desk, keys):
    for number in range(64):
        last = desk.hold(command=f"true {number}")
    assert desk.hold(command="true 63") == last
    assert desk.agent.refusal("exec_command", command="true").code == "too_many_requests"
    hold(desk.gateway.using(keys.create("second", "write", "--approval")), command="true")
    desk.agent.call("approval", approval_id=last, withdraw=True)
    large = desk.hold(command="cat", stdin="x" * 100000 + "the end")
    assert desk.waiting(65)[-1]["truncated"] is True
    assert desk.owner.ask(f"approvals/{large}")["approval"]["arguments"]["stdin"].endswith("the end")


def test_cli_waits_and_says_why(engine, desk, app, tmp_path):
    def waits(*arguments, **options):
        process = desk.agent.spawn_cli(
            *arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options
        )
        [shown] = desk.waiting()
        assert f"sidebox approve {shown['id']}" in process.stderr.readline()
        return process, shown["id"]

    process, request = waits("exec", "--reason=a \x1b[2Jtest", "web", "--", "sh", "-c", f"{COUNT}; exit 3")
    assert request in desk.owner.cli("approvals").stdout
    whole = desk.owner.cli("approvals", request).stdout
    assert "exit 3" in whole and "\x1b" not in whole + desk.owner.cli("approvals").stdout
    desk.owner.cli("approve", request)
    assert process.wait(30) == 3 and runs(engine) == 1

    (tmp_path / "file").write_text("text")
    process, request = waits("cp", tmp_path / "file", "web:/data")
    desk.owner.cli("deny", request, "-m", "not that")
    assert "not that" in process.communicate(timeout=30)[1] and process.returncode != 0
    assert engine.shell("web", "ls /data").stdout == "runs\n"
    desk.agent.cli("cp", "web:/data/runs", tmp_path)

    # A stream's request ends with its client.
    process, request = waits("exec", "web", "--", "sh", "-c", COUNT)
    process.kill()
    process.wait()
    until(lambda: not desk.owner.ask("approvals")["approvals"])
    assert desk.owner.cli("approve", request, check=False).returncode == 1 and runs(engine) == 1

    process, request = waits("restart", "web")
    desk.owner.cli("approve", request)
    assert "running and ready" in process.communicate(timeout=60)[0]

    terminal = Terminal(desk.agent, "shell", "web")
    try:
        terminal.shows("sidebox approve")
        [shown] = desk.waiting()
        assert shown["live_input"] is True
        assert "need not ask" in desk.owner.cli("approve", shown["id"], "--for", "15m").stdout
        terminal.shows("# ")
        terminal.type("echo $((6 * 7))\n")
        terminal.shows("42")
    finally:
        terminal.close()
    assert desk.agent.cli("exec", "web", "echo", "unasked").stdout == "unasked\n"
    assert engine.state(sandbox_name(app)) == "running"
