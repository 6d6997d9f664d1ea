"""The console in a real Chromium. A method that is not here is that of Playwright's Page."""
import atexit
import functools
import json
import os
import subprocess

from . import ROOT, environment, script

WIDTHS = {"wide": {"width": 1200, "height": 800}, "phone": {"width": 375, "height": 740}}


@functools.cache
def chromium():
    """It is slow to start, so tests share one, each with a profile of its own."""
    process = subprocess.Popen(
        [f"{script('mcp-clients')}/bin/node", ROOT / "tests/integration/harness/browser.mjs"],
        cwd=ROOT / "console",
        env=environment(),
        text=True,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    )
    atexit.register(process.communicate, timeout=30)
    return process


class Browser:
    def __enter__(self):
        return self

    def __exit__(self, kind, *failure):
        try:
            assert kind or not (problems := self.problems()), problems
        finally:
            self.close()

    def ask(self, *request):
        print(json.dumps(request, default=str), file=chromium().stdin, flush=True)
        return json.loads(chromium().stdout.readline())

    def do(self, *request):
        answer = self.ask(*request)
        assert "error" not in answer, f"{answer['error']}\nThe page: {self.ask('innerText', 'body')}"
        return answer.get("value")

    def __getattr__(self, method):
        return functools.partial(self.do, method)

    def sign_in(self, url, key):
        self.goto(url)
        self.fill("role=textbox[name='Key']", key)
        self.key("Enter")
        self.waitForSelector("role=img[name='The feed is live']")

    def visit(self, fragment):
        self.evaluate(f"location.hash = {json.dumps(fragment)}")

    def shows(self, text, within="body"):
        self.waitForSelector(f"{within}:has-text({json.dumps(text, ensure_ascii=False)})")

    def press_button(self, name):
        self.click(f"role=button[name={json.dumps(name, ensure_ascii=False)}]")

    def has(self, selector):
        return self.evaluate(f"document.querySelector({json.dumps(selector)}) !== null")

    def lacks(self, selector):
        self.waitForSelector(selector, {"state": "hidden"})

    def confirm(self, button, deed):
        """Opens a dialog, and presses its second button."""
        self.press_button(button)
        self.click(f"dialog >> role=button[name={json.dumps(deed)}]")

    def close_dialog(self, after):
        self.shows(after, "dialog")
        self.key("Escape")
        self.lacks("dialog")

    def texts(self, selector):
        return self.evaluate(
            f"[...document.querySelectorAll({json.dumps(selector)})].map((each) => each.innerText)"
        )

    def top_of(self, selector):
        return self.evaluate(f"document.querySelector({json.dumps(selector)}).getBoundingClientRect().top")

    def open_terminal(self, app="web"):
        self.visit(f"/apps/{app}/terminal")
        self.press_button("Open a terminal")
        self.shows("Connected")

    def keep_picture(self, name):
        if folder := os.environ.get("SCREENSHOTS"):
            self.screenshot({"path": f"{folder}/{name}.png"})
