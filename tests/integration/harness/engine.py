"""A real Docker Engine in namespaces of its own."""
import contextlib
import ctypes
import functools
import http.client
import itertools
import json
import os
import pathlib
import secrets
import socket
from concurrent.futures import ThreadPoolExecutor

from . import ROOT, SANITIZED, environment, run, script, until

SERVER = ("httpd", "-f", "-p", "8080", "-h", "/etc")
FETCH = "timeout 5 wget -qO- localhost:8080/passwd"
STAND_IN = "with-bash"  # the sandboxes' image
COMPOSE = "with-compose"  # see images.import_compose
CLONE_NEWNET = 0x40000000
names = itertools.count(1)


@functools.cache
def busybox_rootfs(*extras):
    return run(ROOT / "scripts/busybox-rootfs", *extras, text=False).stdout


def sandbox_name(app_id):
    return "sidebox-" + app_id[:12]


def debugger_name(app_id):
    return sandbox_name(app_id) + "-debug"


def started_at(container):
    seconds, _, fraction = container["State"]["StartedAt"].rstrip("Z").partition(".")
    return seconds, fraction.ljust(9, "0")


def within_network_of(engine, resolv_conf, program=SANITIZED):
    """A program that runs sidebox in the Engine's network namespace, with this file for its DNS."""
    wrapper = resolv_conf.with_name("sidebox")
    inner = f'mount --bind {resolv_conf} /etc/resolv.conf && exec {program} "$@"'
    wrapper.write_text(f"#!/bin/sh\nexec nsenter -t {engine.pid} -n unshare -m sh -c '{inner}' - \"$@\"\n")
    wrapper.chmod(0o755)
    return wrapper


class UnixConnection(http.client.HTTPConnection):
    def __init__(self, path):
        super().__init__("docker", timeout=120)
        self.path = str(path)

    def connect(self):
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.settimeout(self.timeout)
        self.sock.connect(self.path)


class Engine:
    def __init__(self, kind="new", *flags, network="private", rootless=False, quick=False):
        self.rootless, self.quick = rootless, quick
        self.kind, self.flags, self.network = kind, flags, network
        self.folder = pathlib.Path("/tmp/sbx-" + secrets.token_hex(4))
        self.socket = self.folder / "docker.sock"
        self.host = f"unix://{self.socket}"
        plugins = self.folder / "client/cli-plugins"
        plugins.mkdir(parents=True)
        (plugins / "docker-compose").symlink_to(f"{script('unpack', 'tools')}/docker-compose")
        self.env = {
            "DOCKER_HOST": self.host,
            "DOCKER_CONFIG": plugins.parent,
            "DOCKER_BUILDKIT": "0",
            "PATH": f"{script('unpack', 'tools')}:{os.environ['PATH']}",
        }

    def control(self, verb, *flags):
        run(
            ROOT / "scripts/private-engine",
            verb,
            self.folder,
            script("unpack", self.kind),
            *self.flags,
            *flags,
            env=environment(
                ENGINE_NETWORK=self.network,
                ENGINE_ROOTLESS="1" if self.rootless else None,
                ENGINE_QUICK="1" if self.quick else None,
            ),
        )

    def __enter__(self):
        try:
            self.control("start")
            self.import_busybox()
            self.docker("import", "-", STAND_IN, input=busybox_rootfs("bash"))
        except BaseException:
            self.control("stop")
            raise
        return self

    def __exit__(self, *failure):
        self.control("stop")

    @property
    def pid(self):
        return int((self.folder / "init.pid").read_text())

    def import_busybox(self, name="busybox", *changes):
        self.docker(
            "import", *(f"--change={change}" for change in changes), "-", name, input=busybox_rootfs()
        )

    def inside(self, *command, **options):
        return run("nsenter", "-t", self.pid, "-n", *command, **options)

    @contextlib.contextmanager
    def in_network(self, container=None):
        """Sockets that this thread opens meanwhile are in the Engine's network, or a container's."""
        path = self.namespace(container, "net") if container else f"/proc/{self.pid}/ns/net"
        setns = ctypes.CDLL(None).setns
        with open("/proc/thread-self/ns/net") as ours, open(path) as theirs:
            assert setns(theirs.fileno(), CLONE_NEWNET) == 0
            try:
                yield
            finally:
                assert setns(ours.fileno(), CLONE_NEWNET) == 0

    def namespace(self, container, kind):
        return f"/proc/{self.pid}/root/proc/{self.inspect(container)['State']['Pid']}/ns/{kind}"

    def api(self, method, path, body=None):
        with contextlib.closing(UnixConnection(self.socket)) as connection:
            connection.request(
                method, path, None if body is None else json.dumps(body), {"Content-Type": "application/json"}
            )
            reply = connection.getresponse()
            text = reply.read()
        return reply.status, json.loads(text) if text.startswith((b"{", b"[")) else None

    def docker(self, *arguments, env=None, **options):
        return run("docker", *arguments, env=environment(**self.env, **(env or {})), **options)

    def compose(self, file, *arguments, project="shop", **options):
        return self.docker("compose", "-p", project, "-f", file, *arguments, **options)

    def container(self, *flags, name=None, image="busybox", command=SERVER, verb=("run", "-d")):
        if isinstance(command, str):
            command = ("sh", "-c", command)
        return self.docker(
            *verb, "--name", name or f"app{next(names)}", "--stop-signal", "KILL", *flags, image, *command
        ).stdout.strip()

    def app(self, *flags, labels=None, **options):
        """Runs an opted-in container, and returns its ID. `labels` are without their prefix."""
        labels = {"enabled": "true", **(labels or {})}
        return self.container(
            *(f"--label=sandbox.{key}={value}" for key, value in labels.items()), *flags, **options
        )

    def inspect(self, container):
        status, body = self.api("GET", f"/containers/{container}/json")
        return body if status == 200 else None

    def state(self, container):
        found = self.inspect(container)
        return found["State"]["Status"] if found else "absent"

    def sandbox(self, app_id):
        return self.inspect(sandbox_name(app_id))

    def containers(self):
        return self.api("GET", "/containers/json?all=1")[1]

    def sandboxes(self):
        return [item for item in self.containers() if "sidebox.app" in item["Labels"]]

    # The Engine's order changes from one listing to the next, so these three are sorted.
    def images(self):
        return sorted(self.docker("images", "--format={{.Repository}}:{{.Tag}}").stdout.split())

    def volumes(self):
        return sorted(item["Name"] for item in self.api("GET", "/volumes")[1]["Volumes"] or [])

    def networks(self):
        names = (item["Name"] for item in self.api("GET", "/networks")[1])
        return sorted(name for name in names if name not in ("bridge", "host", "none"))

    def shell(self, container, command, **options):
        return self.docker("exec", container, "sh", "-c", command, **options)

    def in_sandbox(self, app_id, command, **options):
        return self.shell(sandbox_name(app_id), command, **options)

    def has_converged(self, app_id):
        """The table in docs/architecture.md, written a second time."""
        app, sandbox = self.inspect(app_id), self.sandbox(app_id)
        if not app:
            # The Engine goes on listing a removed container for a moment after it stops inspecting it.
            return not sandbox and all(item["Labels"]["sidebox.app"] != app_id for item in self.sandboxes())
        is_running = bool(sandbox) and sandbox["State"]["Status"] == "running"
        if app["State"]["Status"] in ("running", "paused"):
            return is_running and started_at(sandbox) > started_at(app)
        return not is_running

    def converge(self, *app_ids):
        for app_id in app_ids:
            until(lambda: self.has_converged(app_id))

    def wipe(self):
        def remove(container):
            self.api("DELETE", f"/containers/{container['Id']}?force=1&v=1")

        def is_empty():
            with ThreadPoolExecutor(4) as pool:
                return not list(pool.map(remove, self.containers()))

        until(is_empty, 120)
        for name in self.volumes():
            self.api("DELETE", f"/volumes/{name}")
        for name in self.networks():
            self.api("DELETE", f"/networks/{name}")
