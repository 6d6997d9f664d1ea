"""The commands that people type."""
import contextlib
import hashlib
import json
import random
import signal
import subprocess
import termios
import threading

import pytest

from harness import RELEASE, run, sidebox, status_field, until
from harness.engine import sandbox_name
from harness.terminal import Terminal


def test_help_and_mistakes():
    assert sidebox("--version").stdout.startswith("sidebox 0.")
    assert "key create" in sidebox("--help").stdout and "--resync" in sidebox("controller", "-h").stdout
    for arguments, complaint in [
        (["controler"], "did you mean controller"),
        (["gateway", "--lisen=1"], "--listen?"),
        (["controller", "--memory", "lots"], "512m"),
        (["cp", "a", "b"], "APP:PATH"),
        (["controller", "--allow=everything"], "host-network"),
        (["key"], "key create"),
        (["status", "a", "b"], "usage"),
        (["controller", "--resync"], "needs a value"),
    ]:
        done = sidebox(*arguments, check=False)
        assert done.returncode == 2 and complaint in done.stderr, arguments
    assert "SIDEBOX_PIDS" in sidebox("doctor", env={"SIDEBOX_PIDS": "x"}, check=False).stderr


def test_completion():
    def offered(line):
        words = line.split(" ")
        return run(
            "bash",
            "-c",
            sidebox("reference", "bash").stdout + 'COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); '
            '_sidebox; echo "${COMPREPLY[@]}"',
            "-",
            *words,
        ).stdout.split()

    assert offered("sidebox co") == ["controller", "configure"] and offered("sidebox key r") == ["revoke"]
    assert offered("sidebox key create x --sc") == ["--scope"]


def test_status(engine, gateway, app):
    gateway.output("true")
    engine.app(name="broken", labels={"cpus": "\033[2Jx"})
    engine.app(name="idle", verb=["create"])
    engine.app(name="later")
    table = gateway.cli("status").stdout
    rows = [line.split() for line in table.splitlines()[1:]]
    assert [(row[0], row[3]) for row in rows] == [
        ("broken", "error"),
        ("idle", "stopped"),
        ("later", "pending"),
        ("web", "running"),
    ]
    assert "sandbox.cpus" in table and "\033" not in table
    assert json.loads(gateway.cli("status", "--json").stdout) == gateway.call("status")


def test_exec(gateway, app):
    words = ["a b", "$HOME", "it's", "", "--help", "é\n*"]
    assert gateway.cli("exec", "web", "--", "printf", "[%s]", *words).stdout == "".join(
        f"[{word}]" for word in words
    )
    done = gateway.cli(
        "exec",
        "-u",
        "5",
        "-w",
        "/etc",
        "-e",
        "A= 'b'",
        "web",
        "sh",
        "-c",
        'cat; echo "$(id -u) $PWD$A" >&2; exit 7',
        input="in",
        check=False,
    )
    assert (done.returncode, done.stdout, done.stderr) == (7, "in", "5 /etc 'b'\n")
    assert gateway.cli("exec", "--timeout=100ms", "web", "sleep", "100", check=False).returncode == 124
    assert gateway.cli("exec", "web", "head", "-c1", input=bytes(50000000)).stdout == b"\0"
    assert gateway.cli("exec", "-t", "web", "wc", "-c", input="no newline").stdout.endswith("10\n")
    assert gateway.cli("shell", input="echo $((6 * 7))").stdout == "42\n"
    for arguments, complaint in (["nothing", "true"], "`sidebox status` lists"), (
        ["web", "reboot"],
        "guard rail",
    ):
        done = gateway.cli("exec", *arguments, check=False)
        assert done.returncode == 125 and complaint in done.stderr


@pytest.mark.parametrize("end", [signal.SIGINT, signal.SIGKILL, "reader leaves"])
def test_exec_is_live_and_its_end_kills_the_job(gateway, app, end):
    process = gateway.spawn_cli("exec", "web", "sh", "-c", "setsid sleep 1000 & yes", stdout=subprocess.PIPE)
    assert process.stdout.readline() == b"y\n"
    until(lambda: "sleep 1000" in gateway.processes())
    if end == "reader leaves":
        process.stdout.close()
    else:
        process.send_signal(end)  # while it is stuck in a write
    assert process.wait(30) == {signal.SIGINT: 130, signal.SIGKILL: -9}.get(end, 141)
    until(lambda: gateway.processes() == [])


@pytest.mark.parametrize("mebibytes", [192, pytest.param(1024, marks=pytest.mark.soak)])
def test_bulk_through_cat(gateway, app, mebibytes):
    block, sent, received = random.Random(2).randbytes(2**20 - 8), hashlib.sha1(), hashlib.sha1()
    process = gateway.spawn_cli(
        "exec", "web", "--", "cat", program=RELEASE, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )

    def feed():
        with process.stdin:
            for number in range(mebibytes):
                piece = number.to_bytes(8, "big") + block
                sent.update(piece)
                process.stdin.write(piece)

    threading.Thread(target=feed, daemon=True).start()
    memory = []
    for number in range(mebibytes):
        received.update(process.stdout.read(2**20))
        if number in (20, mebibytes - 50):
            memory.append(gateway.memory_kb + status_field(process.pid, "VmRSS"))
    assert process.stdout.read() == b"" and process.wait(30) == 0
    assert received.digest() == sent.digest() and memory[1] - memory[0] < 40000


def test_shell_in_a_terminal(gateway, app):
    with contextlib.closing(Terminal(gateway, "shell", "web")) as terminal:
        terminal.shows("# ")
        terminal.type("stty size; tty\n")
        terminal.shows("30 100\r\n/dev/pts/")
        terminal.resize(40, 120)
        terminal.type("until stty size | grep 120; do usleep 10000; done; sleep 1000\n")
        terminal.shows("40 120")
        until(lambda: "sleep 1000" in gateway.processes())
        terminal.type("\x1a")
        terminal.shows("Stopped")
        terminal.type("fg\n")
        until(
            lambda: "T"
            not in [
                item["state"] for item in gateway.call("list_processes", **{"from": "sandbox"})["processes"]
            ]
        )
        terminal.type("\x03")
        until(lambda: "sleep 1000" not in gateway.processes())
        terminal.type("exit 5\n")
        assert terminal.process.wait(30) == 5 and termios.tcgetattr(terminal.slave) == terminal.modes


def test_terminal_is_restored_when_the_gateway_goes(gateway, app):
    with contextlib.closing(Terminal(gateway, "exec", "-it", "web", "sh")) as terminal:
        terminal.shows("# ")
        assert termios.tcgetattr(terminal.slave) != terminal.modes
        gateway.kill()
        terminal.shows("was lost")
        assert terminal.process.wait(30) == 125 and termios.tcgetattr(terminal.slave) == terminal.modes


def test_doctor(engine, app):
    healthy = sidebox("doctor", "--image=busybox", env=engine.env).stdout
    assert "ok    engine: Docker" in healthy and "ok    image" in healthy and "cgroups" in healthy
    engine.container("--label=sandbox.enabeld=true", name="typo")
    engine.app("-v", "/var/run/docker.sock:/var/run/docker.sock", name="risky")
    engine.app(name="wrong", labels={"volumes": "some"})
    done = sidebox("doctor", "--dry-run", env=engine.env, check=False)
    assert done.returncode == 1 and engine.sandboxes() == []
    for finding in [
        "FAIL  typo: label sandbox.enabeld",
        "risky: mount /var/run/docker.sock is withheld",
        "FAIL  wrong: sandbox error: label sandbox.volumes",
        "toolbox is missing",
    ]:
        assert finding in done.stdout
    assert "FAIL  engine: cannot reach" in sidebox("doctor", check=False).stdout


def test_clean_removes_only_sandboxes(engine, gateway, app):
    gateway.output("echo kept >/data/file")
    gateway.output("true", rescue=True)
    engine.container(f"--label=sidebox.app={app}", name="lookalike")
    assert (
        len(sidebox("clean", "--dry-run", env=engine.env).stdout.split()) == 2
        and len(engine.containers()) == 4
    )
    assert sandbox_name(app) in sidebox("clean", env=engine.env).stdout.split()
    until(lambda: sorted(item["Names"][0] for item in engine.containers()) == ["/lookalike", "/web"])
    assert gateway.output("cat /data/file") == "kept\n"


def test_program_may_be_named_like_a_reserved_word(gateway, app):
    gateway.output(
        "for name in if for done; do printf '#!/bin/sh\\necho ran' >/bin/$name; done; chmod +x /bin/*"
    )
    for name in "if", "for", "done":
        assert gateway.cli("exec", "web", name, "x").stdout == "ran\n"
