"""`sidebox forward`, as a process with its local ports."""
import contextlib
import signal
import socket
import subprocess
import tempfile

from . import until


class Forward(contextlib.AbstractContextManager):
    def __init__(self, client, app, *ports, flags=(), **options):
        self.log, self.count = tempfile.NamedTemporaryFile("w+"), len(ports)
        self.process = client.spawn_cli(
            "forward", app, *ports, *flags, stdout=subprocess.PIPE, stderr=self.log, text=True, **options
        )
        self.lines = []

    def ports(self):
        """Waits until it has said which they are."""
        while len(self.lines) < self.count:
            self.lines.append(self.process.stdout.readline())
            assert self.lines[-1], self.errors()
        return [int(line.split()[0].rsplit(":", 1)[1]) for line in self.lines]

    def connect(self, which=0, host="127.0.0.1"):
        return socket.create_connection((host, self.ports()[which]), timeout=60)

    def errors(self):
        with open(self.log.name) as log:
            return log.read()

    def says(self, text, times=1):
        until(lambda: self.errors().count(text) >= times, what=text)

    def __exit__(self, kind, *_):
        was_running = self.process.poll() is None
        self.process.send_signal(signal.SIGINT)
        self.process.communicate(timeout=30)
        print(self.errors())
        self.log.close()
        assert kind or not was_running or self.process.returncode in (130, -signal.SIGINT)


def read_all(connection):
    return b"".join(iter(lambda: connection.recv(2**20), b""))


def fetch(forward, which=0):
    """/etc/passwd, from the server of a usual app."""
    with forward.connect(which) as connection:
        connection.sendall(b"GET /passwd HTTP/1.0\r\n\r\n")
        return read_all(connection)
