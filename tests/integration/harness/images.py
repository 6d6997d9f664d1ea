"""The images that need a package mirror. Each is built once, on an Engine that does nothing else."""
import contextlib
import fcntl
import hashlib

from . import RELEASE, ROOT, script, sidebox
from .engine import Engine

BASE = "debian:bookworm-slim"  # made from the machine's mirror, under the name that the Dockerfile asks for
STORE = ROOT / "build/images"


@contextlib.contextmanager
def builder():
    # Newer Engines do not use a loaded image as a build's cache, which the README's test needs.
    with Engine("old", network="machine") as engine:
        engine.docker("import", script("debian-rootfs"), BASE)
        yield engine


def stored(name, sources, build):
    """Gives the folder of an image's archives, and builds them if the sources have changed."""
    folder = STORE / name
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
    app = engine.app("--network=none")
    log = sidebox(
        "controller", "--once", "--toolbox-base", BASE, "--build-network=host", env=engine.env, timeout=600
    )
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


def sidebox_image():
    return stored("sidebox", [ROOT / "Dockerfile", RELEASE], build_sidebox)
