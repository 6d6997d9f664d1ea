"""The console on a busy host: how soon a screen is usable, and what an open one costs commands."""
import pathlib
from functools import partial
from typing import Any

from harness import until
from harness.browser import Browser
from harness.daemons import ADMIN_KEY
from lifecycle import new_app, post
from rig import host, in_turn, load, milliseconds, row, start_gateway

APPS, CALLS = 200, 100_000
# What shows that a screen is usable. No call has failed, so that filter reads them all.
SCREENS = {
    "apps": ".app-row",
    "history?app=web": ".band",
    "activity": ".call-row",
    "activity?outcome=failed": ".empty",
    "approvals": ".empty",
    "keys": ".key-row",
    "apps/web/files": ".file-row",
}


def open_screen(browser: Any, url: str, screen: str) -> None:
    browser.goto(f"{url}/#/{screen}")
    until(lambda: browser.has(SCREENS[screen]), pause=0.01)


def time_screen(browser: Any, url: str, screen: str) -> float:
    def once() -> float:
        browser.goto("about:blank")
        return milliseconds(partial(open_screen, browser, url, screen))

    return in_turn(5, once)[0]


def console(folder: pathlib.Path) -> None:
    with host(folder) as (engine, daemons), Browser() as browser:
        gateway = start_gateway(daemons, f"--state-dir={folder}/state")
        engine.app(name="web")
        gateway.output("true")
        browser.sign_in(gateway.url, ADMIN_KEY)
        files = "performance.getEntries().filter((file) => !file.name.includes('/v1/'))"
        sizes = browser.evaluate(f"{files}.map((file) => file.transferSize ?? 0)")
        row("The console's first load", sum(sizes) / 1000, "KB")
        when_new = {screen: time_screen(browser, gateway.url, screen) for screen in SCREENS}

        def command(screen: str = "") -> float:
            open_screen(browser, gateway.url, screen) if screen else browser.goto("about:blank")
            return load("rest", 1, 3, gateway.url, "web", env=gateway.env)["median_ms"]

        browser.goto("about:blank")
        for _ in range(APPS - 1):
            post(engine, new_app(engine, "none"), "start")
        while gateway.metric("sidebox_tool_seconds_count") < CALLS:
            load("rest", 8, 5, gateway.url, "web", env=gateway.env)
        for screen, before in when_new.items():
            now = time_screen(browser, gateway.url, screen)
            row(f"`{screen}`, with {APPS} apps and {CALLS:,} calls", now, "ms", "one of each", before)
        closed, apps, activity = in_turn(7, command, partial(command, "apps"), partial(command, "activity"))
        row("`true`, with the Apps screen open", apps, "ms", "none", closed)
        row("`true`, with the Activity screen open", activity, "ms", "none", closed)
