import contextlib
import os
import signal
import tempfile

import pytest

from harness import script
from harness.approvals import Desk
from harness.browser import Browser
from harness.daemons import ADMIN_KEY, DEPLOY_KEY, OPERATE_KEY, Client, Daemons
from harness.engine import Engine
from harness.keys import KeysFile
from harness.project import Project
from harness.proxy import Exchange, Proxy
from harness.site import Site


def pytest_configure():
    """pytest may find this file after its session has started, so `pytest_sessionstart` would not run."""
    Client.checks_shapes = True
    # A shell's background job ignores Ctrl-C, which the programs under test would inherit.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if os.geteuid() != 0:
        pytest.exit("The tests start private Engines, which needs root: run `sudo make test`.", 1)


def pytest_collection_modifyitems(items):
    """The slow tests go first, so that no worker is left with one at the end."""
    items.sort(key=lambda item: not item.get_closest_marker("slow"))


@pytest.fixture(scope="session")
def engines(tmp_path_factory):
    """One Engine of each kind, started when it is first needed."""
    runsc = tmp_path_factory.mktemp("runtime") / "runsc"
    runsc.write_text(f'#!/bin/sh\nexec {script("unpack", "extras")}/runsc --network=none "$@"\n')
    runsc.chmod(0o755)
    started = {}
    with contextlib.ExitStack() as stack:

        def get(kind):
            if kind not in started:
                started[kind] = stack.enter_context(Engine(kind, f"--add-runtime=runsc={runsc}", quick=True))
            return started[kind]

        yield get


@pytest.fixture
def engine(engines, request):
    shared = engines(getattr(request, "param", "new"))
    log = shared.folder / "log"
    start = log.stat().st_size
    yield shared
    print(log.read_bytes()[start:][-4000:].decode(errors="replace"))  # pytest shows this if the test failed
    shared.wipe()


@pytest.fixture
def proxy(engine):
    """Makes proxies before the Engine. Ask for it before `daemons`, so that it outlasts them."""
    with contextlib.ExitStack() as stack:

        def make(rule=Exchange.forward):
            folder = stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp"))
            return stack.enter_context(contextlib.closing(Proxy(f"{folder}/proxy", engine.socket, rule)))

        yield make


@pytest.fixture
def daemons(engine, tmp_path):
    with Daemons(tmp_path, engine.host) as started:
        yield started
        for daemon in started.started:  # pytest shows this if the test failed
            print(daemon.log.read_text()[-6000:])


@pytest.fixture
def controller(daemons):
    return daemons.controller()


@pytest.fixture
def gateway(daemons):
    return daemons.gateway()


@pytest.fixture
def operator(gateway):
    return gateway.using(OPERATE_KEY)


@pytest.fixture
def deployer(gateway):
    return gateway.using(DEPLOY_KEY)


@pytest.fixture
def admin(gateway):
    return gateway.using(ADMIN_KEY)


@pytest.fixture
def app(engine):
    """The one app of most tests, with a volume."""
    return engine.app("-v", "data:/data", name="web")


@pytest.fixture
def data(tmp_path):
    """A folder to bind in an app."""
    (tmp_path / "data").mkdir()
    (tmp_path / "data/app.conf").write_text("host=db\nport=1\npassword=hunter2\n")
    return tmp_path / "data"


@pytest.fixture
def project(engine, tmp_path):
    return Project(engine, tmp_path)


@pytest.fixture
def site(engine, tmp_path):
    return Site(engine, tmp_path / "shop")


@pytest.fixture
def keys(tmp_path):
    return KeysFile(tmp_path / "keys.json")


@pytest.fixture
def desk(daemons, keys, app):
    return Desk(daemons, keys)


@pytest.fixture
def browser():
    with Browser() as opened:
        yield opened


@pytest.fixture
def page(browser, desk):
    """The console of the desk's gateway, with its owner signed in."""
    browser.sign_in(desk.gateway.url, ADMIN_KEY)
    return browser
