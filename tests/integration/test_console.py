"""The console, in a real Chromium. SCREENSHOTS=FOLDER keeps a picture of each screen."""
import contextlib
import gzip
import itertools

import re

import pytest

from harness import make_certificate, until
from harness.browser import WIDTHS
from harness.daemons import ADMIN_KEY, READ_KEY
from harness.proxy import TlsProxy

HOSTILE = "<img src=x onerror=alert(1)>\x1b[31m\u202egnp.exe"
HOSTILE_SHOWN = "<img src=x onerror=alert(1)>ESC[31mU+202Egnp.exe"
LOGGER = (
    "echo 'ERROR cannot reach the database'; echo 'WARN retrying'; mkfifo /log; while :; do cat /log; done"
)


@pytest.fixture
def app(engine):
    flags = "-v", "data:/data", "--memory=64m", "--cpus=0.5", "--pids-limit=50", "-e", f"NOTE={HOSTILE}"
    return engine.app(*flags, name="web", command=f"printf 'port=80\\nworkers=4\\n' >/data/conf; {LOGGER}")


def use_terminal(browser):
    browser.open_terminal()
    browser.keys("printf '\\033[38;2;9;200;9mgreen%s\\033[0m\\n' $((6 * 7))\n")
    browser.shows("green42", ".xterm-rows")


def test_watch_approve_deny_and_undo(engine, desk, browser):
    browser.goto(desk.gateway.url)
    browser.fill("role=textbox[name='Key']", "sbx_wrong")
    browser.key("Enter")
    browser.waitForSelector("role=alert")
    browser.sign_in(desk.gateway.url, f' SIDEBOX_KEY="{ADMIN_KEY}" ')
    browser.shows("of 64 MiB", ".app-row")
    browser.click("role=link[name='Activity']")
    desk.agent.call("read_logs")
    browser.shows("agent", ".call-row")

    edit = desk.hold(
        "edit_file", path="/data/conf", old_text="port=80", new_text="port=8080", reason="wrong port"
    )
    until(lambda: browser.title().startswith("(1) "))
    browser.setViewportSize(WIDTHS["phone"])
    browser.click("role=link[name=/Approvals/]")
    browser.shows("+port=8080", ".request .added")
    browser.press_button("Approve and run")
    assert desk.result(edit)["change"]["undoable"]
    removal = desk.hold(command="rm -r /data/*")
    browser.fill("role=textbox[name='Message for the agent']", "keep those")
    browser.press_button("Deny")
    assert "keep those" in desk.refusal(removal).message
    until(lambda: browser.title() == "Approvals · sidebox")

    browser.setViewportSize(WIDTHS["wide"])
    browser.visit(f"/activity/{edit}")
    browser.reload()
    browser.shows("-port=80", ".removed")
    browser.press("role=button[name='Undo…']", "Enter")
    browser.shows("puts 1 path of web back", "dialog[open]")
    browser.key("Tab")
    browser.key("Enter")
    browser.shows("has been undone")
    assert engine.shell("web", "cat /data/conf").stdout == "port=80\nworkers=4\n"

    call = desk.gateway.begin("exec_command", command="sleep 1000")
    until(lambda: "sleep 1000" in desk.gateway.processes())
    browser.visit("/activity?outcome=running")
    browser.click(".call-row:has-text('sleep 1000')")
    browser.press_button("Stop…")
    browser.press_button("Stop it now")
    assert desk.gateway.finish(call)["exit_code"] == 143

    browser.visit("/apps/web/logs")
    browser.shows("cannot reach", ".logs .bad")
    engine.shell("web", "echo a later line >/log")
    browser.shows("a later line", ".logs")

    assert not any("terminal" in url for url in browser.requests())
    use_terminal(browser)
    browser.keys("exit\n")
    browser.shows("The shell has ended")
    browser.visit("/activity")
    browser.click(".call-row:has-text('Terminal')")
    browser.press_button("Replay the terminal")
    browser.shows("green42", ".xterm-rows")
    assert browser.cookies() == [] and browser.evaluate("localStorage.length") == 0
    assert all(url.startswith(desk.gateway.url) and ADMIN_KEY not in url for url in browser.requests())


def test_click_never_lands_on_another_request(desk, browser):
    requests = [desk.hold(command=f"echo {number}") for number in range(6)]
    browser.sign_in(desk.gateway.url, ADMIN_KEY)
    browser.visit("/approvals")
    last = f"[aria-label='Request {requests[-1]}'] button.primary"
    browser.waitForSelector(f"{last}:enabled")
    browser.evaluate("scrollTo(0, document.body.scrollHeight)")

    def place_of(request):
        return browser.evaluate(
            f"document.querySelector(`[aria-label$='{request}']`).getBoundingClientRect().top"
        )

    before = place_of(requests[-2])
    desk.agent.call("approval", approval_id=requests[-1], withdraw=True)
    browser.shows("was withdrawn")
    assert place_of(requests[-2]) == before

    # Whatever moves a card, neither of its buttons takes a click just then.
    browser.evaluate(
        """(() => {
            const buttons = [...document.querySelectorAll(".request button")];
            document.documentElement.style.overflowAnchor = "none";
            document.querySelector("main h1").style.height = "500px";
            buttons.forEach((button) => button.click());
        })()"""
    )
    browser.click(f"[aria-label='Request {requests[0]}'] button.danger")
    assert [request["id"] for request in desk.waiting(4)] == requests[1:-1]


def test_read_key_restart_and_revocation(desk, keys, browser):
    browser.sign_in(desk.gateway.url, READ_KEY)
    for fragment, refusal in [
        ("/approvals", "cannot decide approvals"),
        ("/keys", "cannot list keys"),
        ("/apps/web/terminal", "cannot open a terminal"),
        ("/apps/gone", "There is no such app"),
        ("/apps/web/files?path=/data/conf", "workers=4"),
    ]:
        browser.visit(fragment)
        browser.shows(refusal)
    browser.press_button("Sign out")

    browser.sign_in(desk.gateway.url, keys.create("owner", "admin"))
    browser.visit("/activity?key=env-write")
    desk.gateway.exec("echo before")
    browser.shows("echo before")
    address = desk.gateway.url.removeprefix("http://")
    desk.gateway.stop()
    browser.shows("The gateway does not answer")
    # This call is made where the page cannot see it.
    desk.start()
    desk.gateway.exec("echo meanwhile")
    desk.gateway.stop()
    desk.start(f"--listen={address}")
    browser.shows("echo meanwhile")
    browser.waitForSelector("text=The gateway does not answer", {"state": "hidden"})

    browser.visit("/keys")
    browser.click(".key-row:has-text('agent') >> role=button[name='Revoke…']")
    browser.press_button("Revoke the key")
    until(lambda: "agent" not in keys.run("list").stdout)
    keys.run("revoke", "owner")
    browser.shows("Your key was revoked")
    assert browser.evaluate("sessionStorage.length") == 0


def test_behind_a_tls_proxy(gateway, app, browser, tmp_path):
    with contextlib.closing(TlsProxy(gateway.url, "/ops/sidebox", *make_certificate(tmp_path))) as proxy:
        browser.sign_in(proxy.url, ADMIN_KEY)
        use_terminal(browser)
        browser.visit("/activity")
        gateway.exec("echo through")
        browser.shows("echo through")
        browser.visit("/keys")
        browser.shows(f"{proxy.url}mcp")
        assert all(url.startswith(proxy.url) for url in browser.requests())


def stage(engine, desk):
    """Puts hostile text wherever an agent or an app can. Gives each screen, and what it shows."""
    engine.app("--label", f"com.docker.compose.project={HOSTILE}", name="db", command="exit 3")
    engine.shell("web", f"echo '{HOSTILE}' >/log")
    write = f"echo '{HOSTILE}' | tee -a /data/conf '/data/{HOSTILE}'"
    change = desk.gateway.exec(write, app="web", reason=HOSTILE)["change"]["id"]
    [call] = desk.gateway.ask("activity")["activity"]
    job = desk.gateway.exec(f"echo '{HOSTILE}'; sleep 1000", app="web", background=True)["job_id"]
    desk.agent.refusal("read_file", path=HOSTILE, app=HOSTILE)
    desk.owner.call("snapshot", app="web", action="create", reason=HOSTILE)
    desk.hold(
        app="web", command=f"sh # {HOSTILE}", stdin=f"in {HOSTILE}", env=[f"A={HOSTILE}"], reason=HOSTILE
    )
    desk.hold(
        "edit_file", app="web", path="/data/conf", old_text="port=80", new_text=HOSTILE, reason="a new port"
    )
    return {
        "/apps": HOSTILE_SHOWN,
        "/apps/db": "exited",
        "/apps/web/logs": "U+202Egnp.exe",
        "/apps/web/files?path=/data": HOSTILE_SHOWN,
        "/apps/web/files?path=/data/conf": HOSTILE_SHOWN,
        f"/apps/web/jobs?job={job}": HOSTILE_SHOWN,
        f"/apps/web/changes?change={change}": f"+{HOSTILE_SHOWN}",
        "/apps/web/terminal": "A shell in the sandbox",
        "/apps/web/files?path=/data/conf&edit=1": "may not read as it looks: ESC, U+202E.",
        "/apps/web/settings": "NOTE",
        "/apps/web/settings?edit=1": "Show the plan",
        "/apps/web/copies": "by env-admin",
        "/apps/web/history": HOSTILE_SHOWN,
        "/history": HOSTILE_SHOWN,
        f"/activity/{call['id']}": f"+{HOSTILE_SHOWN}",
        "/approvals": f"Commandsh # {HOSTILE_SHOWN}VariablesA={HOSTILE_SHOWN}Inputin {HOSTILE_SHOWN}",
        "/keys": "asks first",
    }


def check_screen(browser, name, looks):
    for theme, width in looks:
        browser.emulateMedia({"colorScheme": theme})
        browser.setViewportSize(WIDTHS[width])
        browser.keep_picture(f"{re.sub(r'[^a-z]+', '-', name).strip('-')[:30]}.{theme}.{width}")
        assert browser.axe() == [], (name, theme, width)
        assert browser.evaluate("document.documentElement.scrollWidth <= innerWidth"), (name, width)
    assert not browser.has("img[src=x]") and not re.search("[\x1b\u202e]", browser.textContent("body")), name


TWO_LOOKS = [("light", "wide"), ("dark", "phone")]
EVERY_LOOK = list(itertools.product(("light", "dark"), WIDTHS))


@pytest.mark.parametrize("looks", [TWO_LOOKS, pytest.param(EVERY_LOOK, marks=pytest.mark.soak)])
def test_every_screen_keeps_text_as_text_and_passes_axe(engine, desk, browser, looks):
    screens = stage(engine, desk)
    browser.goto(desk.gateway.url)
    browser.shows("Sign in")
    check_screen(browser, "sign-in", looks)
    browser.sign_in(desk.gateway.url, ADMIN_KEY)
    for fragment, text in screens.items():
        browser.visit(fragment)
        browser.shows(text)
        browser.waitForSelector(".loading", {"state": "hidden"})
        check_screen(browser, fragment, looks)
    use_terminal(browser)
    check_screen(browser, "shell", looks)
    browser.visit("/keys")
    browser.press_button("Make a key…")
    check_screen(browser, "dialog", looks)


def test_files_and_their_policy(daemons, gateway):
    visitor = gateway.using(None)
    policy = visitor.request("GET", "/").headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
    first_load = 0
    for path in "/", "/main.js", "/main.css", "/icon.svg":
        packed = visitor.send("GET", path, headers={"Accept-Encoding": "gzip"}).getresponse().read()
        assert gzip.decompress(packed).decode() == visitor.request("GET", path).text
        first_load += len(packed)
    assert first_load < 150_000
    assert visitor.request("GET", "/", headers={"Host": "evil.example"}).status == 403
    assert daemons.gateway("--console=off").request("GET", "/").status == 404


def test_many_tabs_leave_each_other_connections(gateway, app, browser):
    browser.sign_in(gateway.url, ADMIN_KEY)
    browser.click("role=link[name='Activity']")
    for _ in range(7):
        browser.openTab(gateway.url, ADMIN_KEY)
    gateway.exec("echo seen in the oldest tab")
    browser.shows("seen in the oldest tab", ".call-row")
    assert browser.has("[aria-label='The feed is live']")
