"""The two daemons as processes, and a client of the gateway."""
import contextlib
import http.client
import itertools
import json
import os
import signal
import ssl
import subprocess
import urllib.parse

from . import SANITIZED, environment, sidebox, status_field, until
from .engine import COMPOSE, STAND_IN
from .shapes import check_shape, result_schema

WRITE_KEY = "write-0123456789abcdef0123456789"
OPERATE_KEY = "operate-0123456789abcdef01234567"
DEPLOY_KEY = "deploy-0123456789abcdef012345678"
ADMIN_KEY = "admin-0123456789abcdef0123456789"
READ_KEY = "read-0123456789abcdef01234567890"


# The toolbox takes minutes to build, so BusyBox with bash stands in for it.
SANDBOX_SETTINGS = {"SIDEBOX_IMAGE": STAND_IN}


class Refused(Exception):
    def __init__(self, status, code, message, conflicts=None):
        super().__init__(f"{status} {code}: {message}")
        self.status, self.code, self.message, self.conflicts = status, code, message, conflicts


class Client:
    checks_shapes = False  # the tests switch it on, and the benchmark does not

    def __init__(self, url, key=WRITE_KEY, ca=None, within=contextlib.nullcontext):
        self.url, self.key, self.ca, self.within = url, key, ca, within

    def using(self, key):
        return Client(self.url, key, self.ca, self.within)

    def connect(self):
        address = urllib.parse.urlsplit(self.url).netloc
        if self.url.startswith("https"):
            context = ssl.create_default_context(cafile=self.ca)
            connection = http.client.HTTPSConnection(address, timeout=90, context=context)
        else:
            connection = http.client.HTTPConnection(address, timeout=90)
        with self.within():
            connection.connect()
        return connection

    def send(self, method, path, body=None, headers=None):
        """Returns the connection, with the answer still to be read."""
        connection = self.connect()
        authorization = {"Authorization": f"Bearer {self.key}"} if self.key else {}
        connection.request(
            method,
            path,
            json.dumps(body) if isinstance(body, dict) else body,
            {**authorization, **(headers or {})},
        )
        return connection

    def request(self, *arguments, **options):
        with contextlib.closing(self.send(*arguments, **options)) as connection:
            reply = connection.getresponse()
            reply.text = reply.read().decode()  # strictly: every answer must be valid UTF-8
        return reply

    def begin(self, tool, **arguments):
        return self.send("POST", f"/v1/tools/sandbox_{tool}", arguments)

    @staticmethod
    def finish(connection):
        with contextlib.closing(connection):
            reply = connection.getresponse()
            body = json.loads(reply.read().decode())
        if reply.status not in (200, 202):
            raise Refused(reply.status, **body["error"])
        return body

    def call(self, tool, **arguments):
        result = self.finish(self.begin(tool, **arguments))
        if self.checks_shapes:
            check_shape(result, result_schema("POST", f"/v1/tools/sandbox_{tool}"), tool)
        return result

    def ask(self, path, body=None, method=None):
        """A route that is no tool, without its /v1/."""
        method = method or ("GET" if body is None else "POST")
        result = self.finish(self.send(method, f"/v1/{path}", body))
        if self.checks_shapes:
            check_shape(result, result_schema(method, f"/v1/{path}"), path)
        return result

    def refusal(self, tool, **arguments):
        try:
            result = self.call(tool, **arguments)
        except Refused as refusal:
            return refusal
        raise AssertionError(f"{tool} was not refused: {result}")

    def exec(self, command, **arguments):
        return self.call("exec_command", command=command, **arguments)

    def output(self, command, **arguments):
        result = self.exec(command, **arguments)
        assert result["exit_code"] == 0, result
        return result["stdout"]

    def processes(self, **arguments):
        listed = self.call("list_processes", **{"from": "sandbox"}, **arguments)["processes"]
        return [process["command"] for process in listed if "/.sidebox/runner" not in process["command"]]

    def metric(self, name):
        lines = self.request("GET", "/metrics").text.splitlines()
        return sum(float(line.rsplit(" ", 1)[1]) for line in lines if line.startswith(name))

    def is_ready(self):
        try:
            return self.request("GET", "/readyz").status == 200
        except OSError:
            return False

    @property
    def env(self):
        return {"SIDEBOX_URL": self.url, "SIDEBOX_KEY": self.key, "SIDEBOX_TLS_CA": self.ca}

    def cli(self, *arguments, **options):
        return sidebox(*arguments, env=self.env, **options)

    def spawn_cli(self, *arguments, program=SANITIZED, env=None, **options):
        options.setdefault("stdin", subprocess.DEVNULL)
        env = environment(**self.env, **(env or {}))
        return subprocess.Popen([program, *map(str, arguments)], env=env, **options)


class Daemon:
    def __init__(self, log, arguments, env, program=SANITIZED):
        self.log = log
        with open(log, "w") as errors:
            self.process = subprocess.Popen(
                [program, *map(str, arguments)],
                stderr=errors,
                env=environment(SIDEBOX_LOG_FORMAT="json", **env),
            )

    def lines(self, **wanted):
        text = self.log.read_text()
        parsed = [json.loads(line) for line in text[: text.rfind("\n") + 1].splitlines()]
        return [line for line in parsed if wanted.items() <= line.items()]

    def awaits(self, **wanted):
        def look():
            has_ended = self.process.poll() is not None
            found = self.lines(**wanted)
            assert found or not has_ended, self.log.read_text()
            return found

        return until(look, what=wanted)[-1]

    @property
    def memory_kb(self):
        return status_field(self.process.pid, "VmRSS")

    @property
    def descriptors(self):
        return len(os.listdir(f"/proc/{self.process.pid}/fd"))

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        """A leak or any other finding of the sanitizers fails here."""
        was_running = self.process.poll() is None
        self.process.send_signal(signal.SIGTERM)
        try:
            code = self.process.wait(30)
        finally:
            self.kill()
        assert code == 0 or (not was_running and code in (1, -signal.SIGKILL)), self.log.read_text()


class Controller(Daemon):
    def __init__(self, log, host, *flags, env=None, **options):
        env = {"DOCKER_HOST": host, "SIDEBOX_IMAGE": STAND_IN, **(env or {})}
        super().__init__(log, ["controller", "--metrics-listen=127.0.0.1:0", *flags], env, **options)

    @property
    def client(self):
        return Client(self.awaits(msg="serving metrics")["url"])

    def is_ready(self):
        return self.client.is_ready()

    def writes(self):
        return [line for line in self.lines() if line.get("action", "none") != "none"]


class Gateway(Daemon, Client):
    def __init__(self, log, host, *flags, env=None, ca=None, **options):
        env = {
            "DOCKER_HOST": host,
            **SANDBOX_SETTINGS,
            "SIDEBOX_WRITE_KEY": WRITE_KEY,
            "SIDEBOX_READ_KEY": READ_KEY,
            "SIDEBOX_OPERATE_KEY": OPERATE_KEY,
            "SIDEBOX_DEPLOY_KEY": DEPLOY_KEY,
            "SIDEBOX_COMPOSE_IMAGE": COMPOSE,
            "SIDEBOX_ADMIN_KEY": ADMIN_KEY,
            **(env or {}),
        }
        Daemon.__init__(self, log, ["gateway", "--listen=127.0.0.1:0", *flags], env, **options)
        Client.__init__(self, self.awaits(msg="gateway started")["url"], ca=ca)


class Daemons(contextlib.ExitStack):
    """Starts daemons, and stops them all at its end."""

    def __init__(self, folder, host):
        super().__init__()
        self.folder, self.host, self.started = folder, host, []

    def start(self, kind, *flags, host=None, ready=True, **options):
        daemon = kind(self.folder / f"daemon{len(self.started)}.log", host or self.host, *flags, **options)
        self.started.append(daemon)
        self.callback(daemon.stop)
        if ready:
            until(daemon.is_ready)
        return daemon

    def controller(self, *flags, **options):
        return self.start(Controller, *flags, **options)

    def gateway(self, *flags, env=None, **options):
        """It takes over the state folder of one that has ended."""
        taken = {getattr(daemon, "state", None) for daemon in self.started if daemon.process.poll() is None}
        folders = (self.folder / f"state{number or ''}" for number in itertools.count())
        state = next(folder for folder in folders if folder not in taken)
        gateway = self.start(Gateway, *flags, env={"SIDEBOX_STATE_DIR": state, **(env or {})}, **options)
        gateway.state = state
        return gateway
