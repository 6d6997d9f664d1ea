"""sidebox as operators get it: the compose file, the README and the packages."""
import json
import os
import re
import shutil
import subprocess

import pytest

from harness import ROOT, environment, images, run, soak_all_but, until
from harness.daemons import Client
from harness.engine import FETCH, Engine
from harness.mcp import McpClient

COMPOSE = ROOT / "compose.yaml"
SETTINGS_PAGE = ROOT / "docs/settings.md"
SETTINGS = {"SIDEBOX_IMAGE": "busybox"}


@pytest.mark.parametrize("image", ["assembled", pytest.param("built", marks=pytest.mark.soak)])
def test_readme_as_written(image):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "README.md").read_text(), re.S)
    with Engine("old", quick=True) as engine:
        if image == "built":
            engine.docker("load", "-i", images.sidebox_image() / "steps.tar", timeout=300)
        else:
            images.assemble_sidebox(engine)
            blocks[0] = blocks[0].replace(" --build", "")
        # The other blocks build, run the demo (below), and run these tests.
        script = "".join(block for block in blocks if not re.search(r"^(sudo )?make", block, re.M))
        done = engine.inside("bash", "-ec", script, cwd=ROOT, env=environment(**engine.env, **SETTINGS))
        hostname = engine.inspect("web")["Config"]["Hostname"]
        assert re.search(f"root:x:0:0.*web: loopback_only.*running and ready\n{hostname}", done.stdout, re.S)
        assert re.search(
            r"possible +sh -c 'echo 8080 >/listen'\nUndid .*\n127.0.0.1:8080\n", done.stdout, re.S
        )
        assert "claude mcp add --transport http sidebox http://127.0.0.1:7420/mcp" in done.stderr
        gateway = engine.inspect("sidebox-gateway-1")
        assert gateway["State"]["Health"]["Status"] == "healthy" and gateway["HostConfig"]["ReadonlyRootfs"]
        assert gateway["NetworkSettings"]["Ports"]["7420/tcp"] == [
            {"HostIp": "127.0.0.1", "HostPort": "7420"}
        ]


@pytest.mark.parametrize("whose", ["the user's", pytest.param("private", marks=pytest.mark.soak)])
def test_demo(engine, app, whose):
    def everything():
        return (
            sorted(item["Id"] for item in engine.containers()),
            engine.volumes(),
            engine.networks(),
            engine.images(),
        )

    before = everything()
    shown = run(
        "make", "demo", cwd=ROOT, env=environment(**({} if whose == "private" else engine.env))
    ).stdout
    assert ("a private one" in shown) == (whose == "private") and everything() == before
    story = (
        "sandbox created",
        "api-1: exited\n",
        "web-1: loopback_only",
        "and ready",
        "hello from web",
        "No findings",
        "-8080\n.8o8o",
        "not ready",
        "Undid",
        "and ready",
        "hello from web",
        "web-1: exited",
        r"image: demo-\d+:1 -> demo-\d+:2",
        r"\+    image: demo-\d+:1\n",
        "and ready",
        "Saved",
        "compose down",
        "hello from web",
    )
    assert re.search(".*".join(story), shown, re.S), shown


@pytest.mark.soak
def test_demo_stays_up_with_an_incident(engine):
    command = [ROOT / "scripts/demo", "stay"]
    foreign = engine.docker("volume", "create", f"--label=sidebox.snapshot={'5e' * 8}").stdout.strip()
    with subprocess.Popen(command, env=environment(**engine.env), stdout=subprocess.PIPE, text=True) as demo:
        try:
            _, url, *_, key = next(line for line in demo.stdout if line.startswith("Open ")).split()
            owner = Client(url.rstrip("/"), key)
            for request in owner.ask("approvals")["approvals"]:
                owner.ask(f"approvals/{request['id']}", {"decision": "approve"})
                until(lambda: owner.ask(f"activity/{request['id']}")["outcome"] == "ok")
            assert request["tool"] == "sandbox_configure_app" and owner.call("diagnose")["findings"] == []
            owner.call("clone", action="create", app=request["app"])
        finally:
            demo.terminate()
    assert engine.containers() == [] and engine.docker("volume", "ls", "-q").stdout.split() == [foreign]


@pytest.mark.parametrize(
    "how", soak_all_but(["in the app's project", "apart", "privileged"], "in the app's project")
)
def test_compose_file(engine, tmp_path, how):
    images.assemble_sidebox(engine)
    extra = tmp_path / "extra.yaml"
    extra.write_text(
        json.dumps(
            {"services": {name: {"privileged": how == "privileged"} for name in ("controller", "gateway")}}
        )
    )
    example = ROOT / "examples/compose.yaml"
    is_inside = how == "in the app's project"

    def compose(*arguments):
        return engine.compose(
            COMPOSE,
            "-f",
            example if is_inside else extra,
            *arguments,
            env=SETTINGS,
            project="shop" if is_inside else "sidebox",
        )

    compose("up", "-d")
    if not is_inside:
        engine.compose(example, "up", "-d")
    key = compose("exec", "gateway", "sidebox", "key", "create", "agent", "--scope=write").stdout.strip()
    client = Client("http://127.0.0.1:7420", key, within=engine.in_network)
    engine.converge(engine.inspect("shop-web-1")["Id"])
    until(client.is_ready)
    with McpClient(client) as agent:
        assert agent.output("wget -qO- localhost:8080") == "hello from web\n"
    assert '"key":"agent"' in compose("exec", "gateway", "cat", "/var/lib/sidebox/audit.log").stdout
    assert compose("exec", "controller", "sidebox", "health").stdout == "ready\n"
    compose("down", "-v")
    assert engine.volumes() == ([] if is_inside else ["shop_site"])
    until(lambda: sum(item["State"] == "running" for item in engine.sandboxes()) == (not is_inside))


@pytest.mark.soak
def test_installed_from_a_clone_and_from_the_package(engine, daemons, app, tmp_path):
    clone, prefix = tmp_path / "clone", tmp_path / "prefix"
    run("git", "clone", "-q", f"file://{ROOT}", clone)
    run(
        "make",
        "-sj2",
        "CFLAGS=-O0",
        f"PREFIX={prefix}",
        "install",
        "dist",
        "deb",
        cwd=clone,
        env=environment(),
        timeout=300,
    )
    [package], [archive] = (
        [shutil.copy(path, tmp_path) for path in clone.glob(f"build/*.{end}")] for end in ("deb", "gz")
    )
    shutil.rmtree(clone)
    assert "/runner/main.c\n" in run("tar", "-tf", archive).stdout
    manual = run("man", "--warnings", "-l", prefix / "share/man/man1/sidebox.1")
    assert "--resync" in manual.stdout and manual.stderr == ""
    assert (
        f"ExecStart={prefix}/bin/sidebox gateway"
        in (prefix / "lib/systemd/system/sidebox-gateway.service").read_text()
    )
    assert "root:" in daemons.gateway(program=prefix / "bin/sidebox").output(FETCH)

    second = engine.app()
    engine.docker("load", "-i", images.sidebox_image() / "image.tar")  # for its libraries
    engine.docker(
        "run",
        "--rm",
        "-v",
        f"{package}:/sidebox.deb",
        "-v",
        "/var/run/docker.sock:/var/run/docker.sock",
        "--entrypoint=sh",
        "sidebox",
        "-ec",
        "rm /usr/local/bin/sidebox; dpkg -i /sidebox.deb; "
        "sidebox controller --once --image busybox; dpkg -P sidebox",
    )
    assert "root:" in engine.in_sandbox(second, FETCH).stdout


def test_compose_file_passes_every_setting_on(engine, tmp_path):
    """But for those that need a mount or a port as well."""
    flags = re.findall(
        r"^\| `--([\w-]+) .*\| [^|]*(?:controller|gateway)[^|]*\|$", SETTINGS_PAGE.read_text(), re.M
    )
    names = {f"SIDEBOX_{flag.upper().replace('-', '_')}" for flag in flags} | {"HTTPS_PROXY", "NO_PROXY"}
    (tmp_path / "env").write_text("".join(f"{name}=set\n" for name in names))
    config = engine.compose(COMPOSE, "--env-file", tmp_path / "env", "config", "--format=json").stdout
    passed = json.loads(config)["services"]["gateway"]["environment"]
    left = {name.removeprefix("SIDEBOX_") for name in names if passed.get(name) != "set"}
    assert left == set("LISTEN METRICS_LISTEN STATE_DIR KEYS_FILE AUDIT_LOG TLS_CERT TLS_KEY TLS_CA".split())


def test_a_system_too_old_to_build_on_is_told_so(tmp_path):
    (tmp_path / "node").write_text("#!/bin/sh\necho v12.22.9\n")
    (tmp_path / "node").chmod(0o755)
    env = environment(PATH=f"{tmp_path}:{os.environ['PATH']}")
    done = run(ROOT / "scripts/need", "build", env=env, check=False)
    assert done.returncode == 1 and "Node.js 18 or later" in done.stderr and "Ubuntu 24.04" in done.stderr
