"""Every call, kept for people to watch: and the console's other routes."""
import json
import signal

from harness import until
from harness.daemons import ADMIN_KEY, READ_KEY, Refused
from harness.feed import Feed
from harness.terminal import Terminal


def commands(client, query=""):
    return [call.get("command") for call in client.ask(f"activity{query}")["activity"]]


def status_of(client, path, *more, **options):
    try:
        return client.ask(path, *more, **options) and 200
    except Refused as refusal:
        return refusal.status


def test_a_key_sees_its_own_calls_and_an_admin_those_on_its_apps(engine, desk, keys):
    engine.app(name="db")
    mine = desk.gateway.using(keys.create("mine"))
    narrow = desk.gateway.using(keys.create("narrow", "admin", "--apps=db"))
    mine.exec("echo one", app="web", reason="why")
    desk.gateway.exec("exit 2", app="db")
    desk.gateway.using("wrong").refusal("status")
    assert commands(desk.owner) == [None, "exit 2", "echo one"]
    assert (commands(mine), commands(narrow)) == (["echo one"], ["exit 2"])
    assert commands(desk.gateway.using(READ_KEY)) == commands(mine, "?key=env-write") == []
    assert commands(desk.owner, "?key=mine") == commands(desk.owner, "?app=web&outcome=ok") == ["echo one"]
    assert commands(desk.owner, "?outcome=failed") == [None, "exit 2"]
    page = desk.owner.ask("activity?limit=2")
    assert commands(desk.owner, f"?before={page['next']}") == ["echo one"]
    [call] = mine.ask("activity")["activity"]
    assert (call["output"], call["reason"], call["exit_code"], call["app"]) == ("one\n", "why", 0, "web")
    assert desk.owner.ask(f"activity/{call['id']}") == call
    assert status_of(narrow, f"activity/{call['id']}") == 404
    assert status_of(desk.owner, "activity?limit=many") == 400


def test_output_is_cut_and_masked_and_stays_out_of_the_audit_log(engine, daemons, tmp_path):
    engine.app("-e", "API_TOKEN=tok-8f3a9c1e77b2", name="web")
    gateway = daemons.gateway("--audit-log", tmp_path / "audit.log")
    script = "echo seen tok-8f3a9c1e77b2; seq 100000; echo password=hunter22x"
    gateway.exec("sh", stdin=script, max_output_bytes=1 << 20)
    gateway.cli("exec", "web", "sh", input=script)
    for call in gateway.ask("activity")["activity"]:
        assert call["output"].startswith("seen ****\n1\n") and call["output"].endswith(
            "100000\npassword=****\n"
        )
        assert len(call["output"]) < 4200
    assert "seen" not in (tmp_path / "audit.log").read_text()


def test_repeated_reads_are_listed_once_and_changes_always(gateway, admin, app):
    calls = {"read_logs": {}, "job": {"action": "list"}, "exec_command": {"command": "true"}}
    for tool, arguments in [*calls.items()] * 3:
        gateway.request("POST", f"/v1/tools/sandbox_{tool}", arguments, {"Sidebox-Polling": "1"})
    listed = [call["tool"] for call in admin.ask("activity?outcome=ok")["activity"]]
    # They are listed again if the hour has turned meanwhile.
    assert listed.count("sandbox_exec_command") == 3 and 5 <= len(listed) <= 7 and len(set(listed)) == 3
    assert commands(gateway) == ["true"] * 3


def test_feed_resumes_with_no_gap(desk, keys):
    with Feed(desk.owner) as feed, Feed(desk.gateway.using(keys.create("viewer", "read"))) as own:
        call = desk.gateway.begin("exec_command", command="sleep 1000")
        [started] = feed.up_to(outcome="started")
        until(lambda: "sleep 1000" in desk.gateway.processes())
        assert desk.owner.ask(f"activity/{started['id']}/stop", {}) == {"stopped": started["id"]}
        assert "env-admin stopped" in desk.gateway.finish(call)["note"]
        feed.up_to(id=started["id"], outcome="ok")
        keys.run("revoke", "viewer")
        assert list(own) == [] and own.reply.isclosed()
    for number in range(130):
        desk.gateway.exec(f": {number}")
    desk.restart()
    desk.gateway.exec(": last")
    with Feed(desk.owner, feed.last_id) as feed:
        seen = [
            call.get("command")
            for call in feed.up_to(command=": last", outcome="ok")
            if call["outcome"] == "ok"
        ]
    assert list(filter(None, seen)) == [f": {number}" for number in [*range(130), "last"]]

    call = desk.gateway.begin("exec_command", command="sleep 1001")
    [started] = until(lambda: desk.owner.ask("activity?outcome=started")["activity"])
    assert status_of(desk.agent, f"activity/{started['id']}/stop", {}) == 404
    desk.restart(crash=True)
    call.close()
    until(lambda: desk.owner.ask(f"activity/{started['id']}")["outcome"] == "interrupted")


def test_terminal_is_recorded_without_what_is_typed(gateway, admin, app):
    terminal = Terminal(gateway, "shell", "web")
    try:
        terminal.shows("# ")
        terminal.type("stty -echo; echo ready$((1 + 1)); read secret; stty echo; printf 'h\\303\\251\\n'\n")
        terminal.shows("ready2")
        terminal.type("unechoed\n")
        terminal.shows("hé")
        terminal.resize(20, 90)
        terminal.process.send_signal(signal.SIGWINCH)
        terminal.type("until [ \"$(stty size)\" = '20 90' ]; do :; done; exit\n")
        assert terminal.process.wait(30) == 0
    finally:
        terminal.close()
    [call] = admin.ask("activity")["activity"]
    cast = admin.request("GET", f"/v1/activity/{call['id']}/cast").text
    head, *events = map(json.loads, cast.splitlines())
    assert (head["version"], head["width"], head["height"], call["terminal"]) == (2, 100, 30, True)
    assert "hé" in "".join(data for _, kind, data in events if kind == "o") and "unechoed" not in cast
    assert ["r", "90x20"] in [event[1:] for event in events]
    assert gateway.using(READ_KEY).request("GET", f"/v1/activity/{call['id']}/cast").status == 404


def test_keys_are_listed_and_revoked_by_an_admin_of_all_apps(desk, keys):
    narrow = desk.gateway.using(keys.create("narrow", "admin", "--apps=web"))
    desk.agent.call("status")
    listed = {key["name"]: key for key in desk.owner.ask("keys")["keys"]}
    assert (
        listed["agent"]["approval"] and "last_used" in listed["agent"] and "last_used" not in listed["narrow"]
    )
    assert narrow.ask("key")["apps"] == ["web"] and "sha256" not in json.dumps(listed)
    for client in narrow, desk.gateway:
        assert status_of(client, "keys") == status_of(client, "keys/agent", method="DELETE") == 403
    assert status_of(desk.owner, "keys/env-write", method="DELETE") == 400
    assert status_of(desk.owner, "keys/nobody", method="DELETE") == 404
    desk.owner.ask("keys/agent", method="DELETE")
    assert desk.agent.refusal("status").code == "unauthorized" and "agent" not in keys.run("list").stdout


def test_overview_shows_only_the_keys_apps(engine, desk, keys, app):
    limited = engine.app("--memory=64m", "--cpus=0.5", "--pids-limit=50", name="db")
    engine.container(name="unlabelled")
    viewer = desk.gateway.using(keys.create("viewer", "read", "--apps=db"))
    until(lambda: sorted(each["app"] for each in desk.owner.ask("overview")["apps"]) == ["db", "web"])
    assert [(each["app"], each["state"]) for each in viewer.ask("overview")["apps"]] == [("db", "running")]
    use = viewer.ask(f"overview/{limited}")
    assert (use["memory"]["limit"], use["cpu"]["limit"], use["pids"]) == (
        64 << 20,
        0.5,
        {"used": 1, "limit": 50},
    )
    assert status_of(viewer, f"overview/{app}") == 404 and engine.sandboxes() == []


def test_ticket_opens_one_websocket(gateway):
    def handshake(ticket, **headers):
        headers |= {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13"}
        headers["Sec-WebSocket-Key"] = "dGhlIHNhbXBsZSBub25jZQ=="
        return gateway.using(None).request("GET", f"/v1/stream?ticket={ticket}", headers=headers).status

    tickets = [gateway.ask("tickets", {})["ticket"] for _ in range(3)]
    assert [handshake(tickets[0]), handshake(tickets[0]), handshake(ADMIN_KEY)] == [101, 401, 401]
    assert handshake(tickets[1], Origin="http://localhost:8080") == 401
    assert gateway.using(None).request("GET", f"/v1/activity?ticket={tickets[2]}").status == 401
    assert status_of(gateway.using(READ_KEY), "tickets", {}) == 403
