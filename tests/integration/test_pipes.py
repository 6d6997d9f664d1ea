"""Logs that go to a pipe whose reader stalls."""
import fcntl
import json
import os
import subprocess

import pytest

from harness import SANITIZED, environment, until
from harness.daemons import WRITE_KEY, Client


class Pipe:
    """A named pipe of one page, which is read only when the test says so."""

    def __init__(self, path):
        os.mkfifo(path)
        self.path, self.text, self.fd = path, "", os.open(path, os.O_RDWR | os.O_NONBLOCK)
        fcntl.fcntl(self.fd, fcntl.F_SETPIPE_SZ, 4096)

    def lines(self, **wanted):
        try:
            while True:
                self.text += os.read(self.fd, 65536).decode()
        except BlockingIOError:
            parsed = [json.loads(line) for line in self.text.split("\n")[:-1]]
        return [line for line in parsed if wanted.items() <= line.items()]


@pytest.fixture
def pipe(tmp_path):
    made = Pipe(tmp_path / "pipe")
    yield made
    os.close(made.fd)


def test_unread_log_holds_nothing_up(engine, app, pipe):
    settings = {"DOCKER_HOST": engine.host, "SIDEBOX_IMAGE": "busybox", "SIDEBOX_WRITE_KEY": WRITE_KEY}
    command = [SANITIZED, "gateway", "--listen=127.0.0.1:0", "--log-format=json", "--log-level=debug"]
    with open(pipe.path, "w") as log, subprocess.Popen(
        command, stderr=log, env=environment(**settings)
    ) as gateway:
        try:
            client = Client(until(lambda: pipe.lines(msg="gateway started"))[0]["url"])
            for _ in range(10):
                client.call("reset")
            assert client.output("echo fine") == "fine\n"
            until(lambda: len(pipe.lines(msg="sandbox started")) == 10)
            assert len(pipe.text) > 2 * 4096
        finally:
            gateway.terminate()
    assert gateway.returncode == 0


def test_audit_line_longer_than_its_pipe_arrives_whole(daemons, app, pipe):
    gateway = daemons.gateway("--audit-log", pipe.path)
    command = "touch /data/ran #" + "x" * 10000
    assert "audit log cannot be written" in gateway.refusal("exec_command", command=command).message
    until(lambda: pipe.lines(outcome="unavailable"))
    assert [line["command"] for line in pipe.lines()] == [command, command]
    assert gateway.output("ls /data") == ""
