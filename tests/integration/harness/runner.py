"""The runner with no Docker: PID 1 of namespaces of its own, in a BusyBox root, driven over the wire."""
import itertools
import os
import pathlib
import shutil
import signal
import subprocess

from . import ROOT, run, until
from .engine import busybox_rootfs
from .wire import Fields, Type, frame, read_frame

START = """
mount -t proc proc "$0/proc" && mount --rbind /dev "$0/dev" && mount --bind "$1" "$0/data" &&
exec chroot "$0" /.sidebox/runner serve
"""
numbers = itertools.count(1)


class Problem(Exception):
    def __init__(self, fields):
        super().__init__(fields["text"].decode(errors="replace"))
        self.kind, self.text = fields.number("problem"), str(self)


class Link:
    def __init__(self, root):
        self.process = subprocess.Popen(
            ["chroot", root, "/.sidebox/runner", "link"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        self.early = {}
        self.hello = read_frame(self.process.stdout)

    def write(self, data):
        self.process.stdin.write(data)
        self.process.stdin.flush()

    def send(self, type, **fields):
        number = next(numbers)
        self.write(frame(type, number, **fields))
        return number

    def receive(self, number):
        while number not in self.early:
            type, answered, body = read_frame(self.process.stdout)
            self.early[answered] = type, Fields(body)
        type, fields = self.early.pop(number)
        if type == Type.ERROR:
            raise Problem(fields)
        return fields

    def task(self, type, **fields):
        return self.receive(self.send(type, timeout_ms=60000, **fields))

    def job(self, type=Type.START, **fields):
        """Starts a job, and waits for its end."""
        usual = {"job": f"job{next(numbers)}", "close_stdin": 1, "wait_ms": 60000, "max": 1 << 20}
        return self.receive(self.send(type, **(usual | fields)))

    def close(self):
        self.process.kill()
        self.process.communicate()


class Runner:
    """`data` is mounted at /data, as an app's volume would be."""

    def __init__(self, root, data, **options):
        self.root, self.data, self.links = root, data, []
        for folder in ".sidebox/run", "proc", "dev", "data", "sandbox":
            (root / folder).mkdir(parents=True)
        run("tar", "-xC", root, input=busybox_rootfs())
        shutil.copy(ROOT / "build/sanitized/sidebox-runner", root / ".sidebox/runner")
        self.process = subprocess.Popen(
            ["unshare", "--mount", "--net", "--pid", "--fork", "--kill-child", "sh", "-c", START, root, data],
            **options,
        )
        until((root / ".sidebox/run/socket").exists)

    def link(self):
        self.links.append(Link(self.root))
        return self.links[-1]

    def close(self):
        """A finding of UBSan has ended the runner, and fails here."""
        assert self.process.poll() is None
        for link in self.links:
            link.close()
        pid = self.process.pid
        os.kill(int(pathlib.Path(f"/proc/{pid}/task/{pid}/children").read_text()), signal.SIGTERM)
        assert self.process.wait(30) == 0
