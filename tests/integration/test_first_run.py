"""The toolbox's build, and the doctor's trial."""

import json
import re
import subprocess

import pytest

from harness import sidebox, until

# It stands in for the package manager. The test tells it how to end, by a file.
APK = """#!/bin/sh
echo "fetching through [$http_proxy] [$HTTPS_PROXY]"
until [ -s /verdict ]; do sleep 0.05; done
echo "the mirror says: $(cat /verdict)" >&2
grep -q yes /verdict
"""
BASE = "--toolbox-base=base"


@pytest.fixture
def base(engine, tmp_path):
    """Makes a base for the toolbox, whose build ends at once if it is given a verdict."""

    def make(verdict=""):
        setup = f"cat >/bin/apk; chmod +x /bin/apk; ln -s /bin/apk /bin/git; printf '{verdict}' >/verdict"
        setup += r"""; printf '#!/bin/busybox sh\nexec /bin/busybox sh "$@"' >/bin/bash; chmod +x /bin/bash"""
        engine.docker("run", "-i", "--name=maker", "busybox", "sh", "-c", setup, input=APK)
        engine.docker("commit", "maker", "base")
        engine.docker("rm", "maker")

    yield make
    engine.wipe()
    for image in engine.images():
        if "toolbox" in image or image == "base:latest":
            engine.docker("rmi", "-f", image)


def end_build(engine, verdict):
    [builder] = [item["Id"] for item in engine.containers() if "apk" in item["Command"]]
    engine.shell(builder, f"echo {verdict} >/verdict", check=False)


def status(gateway):
    return gateway.call("status")["apps"][0]


def test_status_shows_a_build_and_why_it_failed(engine, base, daemons, app):
    base()
    gateway = daemons.gateway(BASE, env={"SIDEBOX_IMAGE": None})
    until(lambda: "fetching through" in status(gateway).get("progress", ""))
    assert "building the toolbox" in gateway.cli("status").stdout
    end_build(engine, "no route")
    until(lambda: status(gateway)["state"] == "error")
    for part in ("RUN if command -v apk", "the mirror says: no route", "--image", "--build-network"):
        assert part in status(gateway)["reason"]


def test_command_shows_the_build_that_it_waits_for(engine, base, daemons, app):
    base()
    gateway = daemons.gateway(BASE, env={"SIDEBOX_IMAGE": None})
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with gateway.spawn_cli("exec", "web", "--", "echo", "at last", **pipes) as command:
        until(lambda: "fetching through" in command.stderr.readline())
        end_build(engine, "yes")
        assert command.communicate(timeout=60)[0] == "at last\n"


def test_doctor_shows_a_failed_build_with_its_proxies(engine, base, tmp_path):
    base("no route")
    (tmp_path / "config.json").write_text(
        json.dumps({"proxies": {"default": {"httpProxy": "http://127.0.0.1:3128"}}})
    )
    env = {**engine.env, "DOCKER_CONFIG": tmp_path, "https_proxy": "http://proxy.test:1"}
    done = sidebox("doctor", BASE, env=env, check=False)
    trial = done.stdout.splitlines()[-1]
    assert done.returncode == 1 and trial.startswith("FAIL  trial: the toolbox cannot be built")
    # The Engine reads stdout and stderr from two pipes, so either line may come first.
    assert sorted(re.search(r"last output: (.*?)\)\. ", trial)[1].split(" | ")) == [
        "fetching through [http://127.0.0.1:3128] [http://proxy.test:1]",
        "the mirror says: no route",
    ]


@pytest.mark.parametrize("beside_controller", [False, True])
def test_trial_leaves_nothing(engine, daemons, beside_controller):
    if beside_controller:
        daemons.controller()
    report = sidebox("doctor", "--image=busybox", env=engine.env).stdout
    assert report.splitlines()[-1].startswith("ok    trial: a command ran")
    until(lambda: engine.containers() == engine.volumes() == [], 10 if beside_controller else 0)


@pytest.mark.parametrize("losses", [1, 2])
def test_start_that_gets_no_answer_is_tried_once_more(engine, proxy, losses):
    def lose_starts(exchange):
        if exchange.path.endswith("/start") and "/exec/" not in exchange.path:
            starts.append(exchange)
            if 1 < len(starts) <= 1 + losses:  # the first is the app's
                return exchange.answer("HTTP/1.1 200 OK\r\nContent-Length: 9", b"")
        exchange.forward()

    starts = []
    done = sidebox("doctor", "--image=busybox", env={"DOCKER_HOST": proxy(lose_starts).host}, check=False)
    assert ("a command ran" if losses == 1 else "got no whole answer") in done.stdout.splitlines()[-1]
    assert len(starts) == 3 and engine.containers() == []


def test_trial_that_fails_leaves_nothing(engine, proxy):
    front = proxy(
        lambda asked: asked.reply(403, "no exec here") if "/exec" in asked.path else asked.forward()
    )
    done = sidebox("doctor", "--image=busybox", env={"DOCKER_HOST": front.host}, check=False)
    assert done.returncode == 1 and "FAIL  trial: the sandbox cannot be reached" in done.stdout
    assert engine.containers() == engine.volumes() == []
