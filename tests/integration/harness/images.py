"""The real images, which take minutes and a package mirror to build, and quick stand-ins for them."""
import contextlib
import fcntl
import functools
import hashlib
import io
import pathlib
import re
import tarfile

from . import RELEASE, ROOT, run, script, sidebox
from .engine import COMPOSE, Engine, busybox_rootfs

# These are made from the machine's mirror, under the names that the defaults ask for.
BASE, TOOLBOX_BASE = "debian:bookworm-slim", "debian:trixie-slim"
GUEST = "guest"


@contextlib.contextmanager
def builder():
    # Newer Engines do not use a loaded image as a build's cache, which the README's test needs.
    with Engine("old", network="machine") as engine:
        engine.docker("import", script("debian-rootfs"), BASE)
        yield engine


def stored(name, sources, build):
    """Gives the folder of an image's archives, and builds them if the sources have changed."""
    folder = pathlib.Path(script("cache-dir"), "images", name)
    folder.mkdir(parents=True, exist_ok=True)
    version = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
    with open(folder / "version", "a+") as stamp:
        fcntl.flock(stamp, fcntl.LOCK_EX)
        stamp.seek(0)
        if stamp.read() != version:
            stamp.truncate(0)
            with builder() as engine:
                build(engine, folder)
            stamp.write(version)
    return folder


def build_toolbox(engine, folder):
    engine.docker("import", script("debian-rootfs", "trixie"), TOOLBOX_BASE)
    app = engine.app("--network=none")
    log = sidebox("controller", "--once", "--build-network=host", env=engine.env, timeout=900)
    (folder / "controller.log").write_text(log.stderr)
    engine.docker("save", "-o", folder / "image.tar", engine.sandbox(app)["Config"]["Image"])


def build_sidebox(engine, folder):
    engine.docker("build", "--network=host", "-t", "sidebox", ROOT, timeout=600)
    engine.docker("save", "-o", folder / "image.tar", "sidebox")
    # With every step's image, an Engine that has no network can run the same build.
    engine.docker(
        "save", "-o", folder / "steps.tar", BASE, *set(engine.docker("images", "-aq").stdout.split())
    )


def toolbox():
    return stored("toolbox", [ROOT / "toolbox/Dockerfile"], build_toolbox)


def build_vm(engine, folder, guest="busybox"):
    built = sidebox("toolbox", "--vm", "--image", guest, "--build-network=host", env=engine.env, timeout=900)
    engine.docker("tag", guest, GUEST)
    engine.docker("save", "-o", folder / "image.tar", GUEST, built.stdout.strip())


def load_vm(engine):
    """The real VM image, around BusyBox. Gives its name."""
    archive = (
        stored("vm", [ROOT / "toolbox/vm.Dockerfile", ROOT / "scripts/busybox-rootfs"], build_vm)
        / "image.tar"
    )
    if engine.api("GET", f"/images/{GUEST}/json")[0] != 200:
        engine.docker("load", "-i", archive, timeout=300)
    return sidebox("toolbox", "--vm", "--image", GUEST, env=engine.env).stdout.strip()


def sidebox_image():
    return stored("sidebox", [ROOT / "Dockerfile", RELEASE], build_sidebox)


@functools.cache
def assembled_rootfs():
    archive = io.BytesIO(busybox_rootfs())
    with tarfile.open(fileobj=archive, mode="a", dereference=True) as tar:
        tar.add(RELEASE, "usr/local/bin/sidebox")
        tar.add(ROOT / "docs", "var/lib/sidebox", recursive=False)
        for library in re.findall(r"/\S+", run("ldd", RELEASE).stdout):
            tar.add(library)
    return archive.getvalue()


def assemble_sidebox(engine):
    """The program and this machine's libraries over BusyBox, with the Dockerfile's own settings."""
    dockerfile = (ROOT / "Dockerfile").read_text().replace("\\\n", "")
    settings = re.findall(r"^(?:ENV|LABEL|EXPOSE|HEALTHCHECK|ENTRYPOINT) .*", dockerfile, re.M)
    engine.docker(
        "import", *(f"--change={line}" for line in settings), "-", "sidebox", input=assembled_rootfs()
    )


@functools.cache
def compose_rootfs():
    return run(ROOT / "scripts/compose-rootfs", text=False).stdout


def import_compose(engine):
    """Debian 13's compose with nothing around it, in place of the image that sidebox would build."""
    if engine.api("GET", f"/images/{COMPOSE}/json")[0] != 200:
        engine.docker("import", "-", COMPOSE, input=compose_rootfs())


def import_servers(engine):
    """Debian, with real servers and tools. Tests that use it share the xdist_group "servers"."""
    if engine.api("GET", "/images/servers/json")[0] != 200:
        engine.docker("import", script("debian-rootfs", "servers"), "servers", timeout=300)
