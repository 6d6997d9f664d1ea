"""A compose project named shop that is written as text, with images of several versions."""
import contextlib
import json
import sqlite3
import textwrap

from . import until
from .engine import FETCH
from .images import import_compose

CHECK = "localhost:8080"
SERVE = 'CMD ["sh", "-c", "echo version $VERSION; [ -z $BREAK ] || exit 3; exec httpd -f -p 8080 -h /etc"]'
IMAGES = {
    "shop:1": ("ENV VERSION=1 ONLY_IN_1=yes", "LABEL made=1", "EXPOSE 81", "WORKDIR /etc", SERVE),
    "shop:2": ("ENV VERSION=2", "LABEL made=2", "EXPOSE 82", "WORKDIR /tmp", SERVE),
    "shop:bad": ("ENV VERSION=bad BREAK=1", SERVE),
}
# With no check and no time, it cannot be told whether an app is ready, and so a change stays.
AT_ONCE = {"wait_seconds": 0}


class Site:
    def __init__(self, engine, folder):
        self.engine, self.folder, self.file = engine, folder, folder / "compose.yaml"
        folder.mkdir()
        import_compose(engine)
        for name, changes in IMAGES.items():
            if engine.api("GET", f"/images/{name}/json")[0] != 200:
                engine.import_busybox(name, *changes, *["STOPSIGNAL KILL"] * (engine.kind != "old"))

    def write(self, text, name="compose.yaml"):
        (self.folder / name).write_bytes(textwrap.dedent(text).lstrip("\n").encode())

    def read(self, name="compose.yaml"):
        return (self.folder / name).read_bytes().decode()

    def compose(self, *arguments, **options):
        return self.engine.docker("compose", *arguments, cwd=self.folder, **options)

    def up(self, text=None, *flags):
        if text:
            self.write(text)
        self.compose("up", "-d", *flags)

    def web(self, *lines, image="shop:1", top=""):
        """Starts one service, and gives its container once that serves."""
        service = "\n".join((f"image: {image}", "labels: [sandbox.enabled=true]", *lines))
        self.up("services:\n  web:\n" + textwrap.indent(service, "    ") + "\n" + top)
        return self.engine.inspect("shop-web-1")

    def await_serving(self, name="shop-web-1"):
        until(lambda: self.engine.shell(name, FETCH, check=False).returncode == 0)

    def config(self):
        return json.loads(self.compose("config", "--format=json").stdout.replace("$$", "$"))

    def apps(self):
        """The names of all containers but sandboxes."""
        listed = self.engine.containers()
        return sorted(item["Names"][0][1:] for item in listed if "sidebox.app" not in item["Labels"])


def variables(container):
    return dict(item.partition("=")[::2] for item in container["Config"]["Env"] or [])


def stored_step(gateway):
    """The ID of the last procedure and its stored step, which is "ended" once it has."""
    with contextlib.closing(sqlite3.connect(gateway.state / "state.db")) as database:
        row = database.execute("SELECT id, memory, outcome FROM procedures ORDER BY time DESC").fetchone()
    return row and (row[0], "ended" if row[2] else json.loads(row[1])["step"])


def await_step(gateway, step):
    return until(lambda: (found := stored_step(gateway)) and found[1] == step and found[0])
