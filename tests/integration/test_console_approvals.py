"""In the console an approver sees what a call will do, and then what came of it."""
from harness import until
from harness.approvals import Desk, hold
from harness.changes import change_of
from harness.daemons import ADMIN_KEY


def card(request):
    return f"[aria-label='Request {request}']"


def test_a_card_warns_beforehand_and_its_note_gives_the_outcome(engine, desk, page):
    engine.app(name="other")
    engine.shell("web", "echo port=80 >/data/conf")
    edit = desk.hold("edit_file", app="web", path="/data/conf", old_text="port=80", new_text="port=81")
    private = desk.hold("write_file", app="web", path="notes", content="mine")
    command = desk.hold(app="other", command="echo hello")
    page.setViewportSize({"width": 1200, "height": 1600})
    page.visit("/approvals")
    page.shows("only in the sandbox", card(private))
    page.shows("in the sandbox", f"{card(command)} .badge")
    assert not page.has(f"{card(edit)} .badge") and not page.has(".request .notice")

    engine.shell("web", "echo more >>/data/conf")
    engine.docker("stop", "other")
    page.shows("it will fail: what it would change is no longer as it was", card(edit))
    page.shows("it will fail: the app is not running", card(command))
    page.keep_picture("approvals-warned")
    for request in edit, command, private:
        page.waitForSelector(f"{card(request)} button.primary:enabled")
        page.press(f"{card(request)} button.primary", "Enter")
        page.lacks(card(request))
        until(lambda: page.evaluate("document.activeElement.className") == "slot")
    page.shows("to edit a file on web was approved by env-admin. conflict/data/conf", ".decided.bad")
    page.shows("app not runningecho hello", ".decided.bad")
    page.shows("to write a file", ".decided.good")
    assert "sandbox_" not in page.innerText("main")
    page.keep_picture("approvals-decided")


def test_a_request_that_ends_elsewhere_says_how(engine, daemons, keys, app, browser):
    desk = Desk(daemons, keys)
    engine.app(name="other")
    browser.sign_in(desk.gateway.url, ADMIN_KEY)
    browser.visit("/approvals")
    raced = desk.hold(app="web", command="echo raced")
    desk.hold(app="other", command="echo recreated")
    hold(desk.gateway.using(keys.create("brief", "write", "--approval")), app="web", command="echo revoked")
    until(lambda: len(browser.texts(".request")) == 3)
    desk.decide(raced)
    browser.shows("was approved by env-admin. okecho raced", ".decided")
    keys.run("revoke", "brief")
    engine.docker("rm", "-f", "other")
    for command in "revoked", "recreated":
        browser.waitForSelector(f".decided:has-text('was cancelled, since'):has-text('echo {command}')")

    waiting = desk.hold(app="web", command="echo late")
    browser.waitForSelector(f"{card(waiting)} button.danger:enabled")
    desk.gateway.stop()
    browser.shows("what you see may be old")
    browser.click(f"{card(waiting)} button.danger")
    browser.shows("does not answer", card(waiting))
    desk.start(f"--listen={desk.gateway.url.removeprefix('http://')}", "--approval-expiry=2s")
    browser.lacks("text=does not answer")
    desk.hold(app="web", command="echo unheeded")
    browser.shows("has expired", ".decided:has-text('unheeded')")


def test_an_undo_shows_what_the_files_will_become(engine, desk, page):
    change_of(desk.gateway, "echo first >/data/conf")
    change = change_of(desk.gateway, "echo second >/data/conf")["id"]
    restart = desk.hold("control_app", action="restart", undo_on_failure=[change])
    engine.shell("web", "echo by hand >>/data/conf")
    forced = desk.hold("undo", change_id=change, force=True)
    page.visit("/approvals")
    page.shows("+first", f"{card(restart)} .added")
    page.waitForSelector(f"{card(forced)} .diff")
    assert page.texts(f"{card(forced)} :is(.added, .removed) > :last-child") == [
        "-second",
        "-by hand",
        "+first",
    ]


def test_grants_messages_and_large_requests(desk, page):
    for request in [desk.hold(command=f"echo {number}") for number in range(2)]:
        desk.decide(request, grant_seconds=900)
    desk.restart()
    page.shows("unasked", "nav .count")
    page.visit("/approvals")
    page.press_button("Make it ask again")
    page.lacks("nav .count")

    large = desk.hold("write_file", path="/data/large.sql", content="x\n" * 40000)
    page.shows("/data/large.sql", card(large))
    page.fill(f"{card(large)} input", "é" * 301)
    page.shows("which is 2 too long")
    assert page.isDisabled(f"{card(large)} button.danger")
    page.fill(f"{card(large)} input", "n" * 597 + "end")
    page.click(f"{card(large)} button.danger")
    assert desk.refusal(large).message.endswith("n" * 597 + "end")


def test_a_restore_says_what_it_puts_back_and_its_asker_can_withdraw_it(desk, page):
    snapshot = desk.owner.call("snapshot", app="web", action="create", reason="the migration")["snapshot_id"]
    request = desk.hold("snapshot", action="restore", snapshot_id=snapshot)
    page.visit("/approvals")
    page.shows("for “the migration”. Its apps are stopped, /data goes back", card(request))
    desk.owner.call("snapshot", action="remove", snapshot_id=snapshot)
    page.shows("sees no such snapshot", card(request))

    page.press_button("Sign out")
    page.sign_in(desk.gateway.url, desk.secret)
    page.visit(f"/activity/{request}")
    page.confirm("Withdraw…", "Withdraw it")
    page.shows("withdrawn", ".call-row .badge")
