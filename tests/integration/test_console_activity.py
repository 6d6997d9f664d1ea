"""The console's Activity, Changes and Keys say truly what ran and what changed."""
import contextlib
import re
import sqlite3


from harness import sidebox, until
from harness.browser import WIDTHS
from harness.changes import IN_APP, change_of, undo

from harness.record import await_stored_job, row
from harness.terminal import Terminal

GATE = "until [ -e /data/go ]; do sleep 0.05; done"


def call_row(text, badge=None):
    return f".call-row:has-text('{text}')" + (f":has(.badge:text-is('{badge}'))" if badge else "")


def test_a_row_follows_its_job_and_says_how_it_went(engine, desk, page):
    engine.app("-v", "other:/data", name="loose", labels={"undo": "off"})
    desk.gateway.exec(f"{GATE}; echo done | tee /data/made; exit 3", app="web", background=True)
    page.visit("/activity?outcome=running")
    page.click(call_row("exit 3", "running"))
    page.waitForSelector("role=button[name='Stop…']")
    engine.shell("web", "touch /data/go")
    page.waitForSelector(call_row("exit 3", "exit 3"))
    page.shows("+done", ".opened .added")
    page.lacks("role=button[name='Stop…']")
    page.confirm("Undo…", "Restore 1 path")
    page.close_dialog("The change is undone")
    page.waitForSelector(call_row("exit 3", "undone"))

    desk.owner.exec("touch /data/x", app="loose", **IN_APP)
    page.visit("/activity?outcome=changed")
    page.waitForSelector(call_row("Undo/data/made", "changed"))
    page.click(call_row("touch /data/x", "unrecorded"))
    page.shows("It may have changed files")
    page.visit("/apps/loose/changes")
    page.shows("1 command ran unrecorded")

    desk.owner.call("check_connectivity", app="web", target="localhost:1")
    desk.owner.call(
        "control_app", app="web", action="signal", signal="CONT", check="localhost:1", wait_seconds=1
    )
    page.visit("/activity?outcome=failed")
    page.waitForSelector(call_row("Probe", "not reached"))
    page.click(call_row("SignalCONT", "not ready"))
    page.shows("The app is not ready. See Findings")
    page.keep_picture("activity-failed")


def test_a_call_that_is_cut_off_keeps_its_change_its_replay_and_its_stop(engine, desk, keys, page):
    revoked = desk.gateway.using(keys.create("brief"))
    call = revoked.begin("exec_command", command="touch /data/revoked; sleep 1000")
    terminal = Terminal(desk.gateway, "shell", "web")
    terminal.type("echo $((6 * 7))\n")
    terminal.shows("42")
    until(lambda: engine.shell("web", "ls /data").stdout)
    keys.run("revoke", "brief")
    page.visit("/activity")
    page.waitForSelector(call_row("revoked", "cut off") + ":has-text('changed')")
    call.close()
    revoked.refusal("status")
    page.waitForSelector(call_row("brief", "unauthorized"))

    call = desk.gateway.begin("exec_command", command="sleep 2000")
    await_stored_job(desk.gateway, "sleep 2000")
    cast = row(desk.gateway, terminal=True)["id"]
    until(lambda: "42" in desk.owner.request("GET", f"/v1/activity/{cast}/cast").text)
    desk.restart(crash=True)
    call.close(), terminal.close()
    page.click(call_row("Terminal"))
    page.press_button("Replay the terminal")
    page.shows("42", ".xterm-rows")
    page.click(call_row("sleep 2000", "running"))
    page.confirm("Stop…", "Stop it now")
    page.waitForSelector(call_row("sleep 2000", "exit 143"))


def test_an_undo_names_every_conflict_and_follows_redos(engine, desk, page):
    change = change_of(desk.gateway, "cd /data; touch a b c; chmod 666 .")
    change_of(desk.owner, "echo later >/data/a")
    engine.shell("web", "echo by hand | tee /data/b /data/c")
    page.visit(f"/apps/web/changes?change={change['id']}")
    page.shows("its mode 755 became 666")
    page.confirm("Undo…", "Restore 4 paths")
    page.dispatchEvent("role=button[name='Overwrite and restore']", "click", {"detail": 2})
    page.shows("3 paths changed since", "dialog")
    first, *others = page.texts(".conflicts li")
    assert re.fullmatch("/data/a .*, by a later change of env-admin", first) and len(others) == 2
    page.keep_picture("undo-conflicts")
    page.key("Escape")
    page.press_button("Undo…")
    page.waitForSelector("role=button[name='Restore 4 paths']")
    assert not page.has(".conflicts")

    # Someone else gets there first.
    undoing = undo(desk.gateway, change, force=True)["change"]
    page.key("Escape")
    for is_undone in False, True:
        undoing = undo(desk.gateway, undoing)["change"]
        page.reload()
        page.waitForSelector("text=This change has been undone" if is_undone else "role=button[name='Undo…']")
    other = change_of(desk.gateway, "echo 1 >/data/other")
    page.visit(f"/apps/web/changes?change={other['id']}")
    page.press_button("Undo…")
    page.waitForSelector("role=button[name='Restore 1 path']")
    undo(desk.gateway, other)
    page.press_button("Restore 1 path")
    page.shows("undone", "dialog .notice.good")
    assert "Overwrite" not in page.innerText("dialog")
    page.visit(f"/apps/web/changes?change={'f' * 16}")
    page.shows("There is no such change")


def test_all_that_a_key_changed_is_undone_and_old_changes_are_reached(engine, desk, page):
    for number in range(103):
        desk.owner.call("write_file", path=f"/data/owners/{number}", content="")
    page.visit("/apps/web/changes")
    page.click("role=link[name='Show older changes']")
    page.shows("/data/owners/0", ".change-row")

    for command in "echo 1 >/data/a", "echo 2 >>/data/a", "echo 3 >/data/b":
        change_of(desk.gateway, command)
    change_of(desk.gateway, "echo 4 >/data/c")
    engine.shell("web", "echo by hand >/data/c")
    page.visit("/activity?key=env-write")
    page.confirm("Undo all since…", "Undo 4 changes")
    page.press_button("Leave that change in force")
    page.press_button("Undo 3 changes")
    until(lambda: page.texts("dialog .badge") == ["undone"] * 3)
    page.keep_picture("undo-all")
    assert engine.shell("web", "ls /data").stdout == "c\nowners\n"


def test_calls_are_found_by_time_and_by_the_start_of_a_name(engine, desk, page):
    engine.app(name="warehouse-inventory-api-1")
    desk.gateway.exec("echo yesterday", app="web")
    old = row(desk.gateway, outcome="ok")["id"]
    with contextlib.closing(sqlite3.connect(desk.gateway.state / "state.db")) as database, database:
        database.execute("UPDATE activity SET number = number - 86400000000 WHERE id = ?", [old])
    for _ in range(60):
        desk.gateway.exec("echo today", app="warehouse-inventory-api-1")
    page.visit(f"/activity/{old}")
    page.reload()
    page.waitForSelector(".opened")
    until(lambda: 0 < page.top_of("[aria-expanded=true]") < WIDTHS["wide"]["height"])
    assert re.fullmatch(r"\w+ \d+\s+\d\d:\d\d:\d\d", page.innerText("[aria-expanded=true] time"))

    page.visit("/activity")
    hour_ago = page.evaluate("new Date(Date.now() + 4.5 * 3600e3).toISOString().slice(0, 16)")  # in India
    page.fill("label:has-text('To') input", hour_ago)
    until(lambda: page.texts(".call-row code") == ["echo yesterday"])
    page.visit("/activity")
    page.fill("[aria-label='Filter by app']", "ware")
    page.key("Enter")
    until(
        lambda: "app=ware*" in page.url()
        and set(page.texts(".call-row .where")) == {"warehouse-inventory-api-1"}
    )
    assert page.evaluate("document.activeElement.ariaLabel") == "Filter by app"
    page.setViewportSize(WIDTHS["phone"])
    assert page.evaluate(
        "[...document.querySelectorAll('.where')].every((it) => it.scrollWidth <= it.clientWidth)"
    )


def test_the_first_key_and_the_next_are_made_as_shown(daemons, app, browser):
    no_keys = {f"SIDEBOX_{scope}_KEY": None for scope in ("READ", "WRITE", "OPERATE", "DEPLOY", "ADMIN")}
    gateway = daemons.gateway(env=no_keys)
    browser.goto(gateway.url)
    browser.press_button("Copy the command")
    browser.keep_picture("first-key")
    _, _, *words = browser.evaluate("navigator.clipboard.readText()").split()
    browser.sign_in(gateway.url, sidebox(*words).stdout.strip())
    assert gateway.using(None).request("GET", "/setup.json").text.strip() == "{}"

    browser.visit("/keys")
    browser.press_button("Make a key…")
    browser.fill("[name=name]", "lead")
    browser.fill("[name=apps]", "w*, nothing")
    browser.selectOption("[name=scope]", "admin")
    browser.key("Enter")
    browser.shows("'nothing' matches no app", "dialog")
    browser.click("dialog >> role=button[name='Copy the setting']")
    browser.keep_picture("new-key")
    line = browser.evaluate("navigator.clipboard.readText()")
    key = re.fullmatch(f'claude mcp add .* {gateway.url}/mcp --header "Authorization: Bearer (.*)"', line)[1]
    assert gateway.using(key).ask("key")["apps"] == ["w*", "nothing"]
    browser.close_dialog("shown only now")
    browser.shows("lead", ".key-row")

    browser.press_button("Sign out")
    browser.sign_in(gateway.url, key)
    browser.visit("/keys")
    browser.shows("It can make keys for w*, nothing")
