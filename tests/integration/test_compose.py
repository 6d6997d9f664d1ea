"""Mounts and networks as people write them in compose files."""

import json

import pytest

from harness import run, soak_all_but, until
from harness.daemons import READ_KEY
from stacks import SECRETS, STACKS


def write_tree(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def read(client, path, **arguments):
    return client.call("read_file", path=path, **arguments)["content"]


@pytest.fixture
def reader(gateway):
    return gateway.using(READ_KEY)


@pytest.fixture
def project(engine, tmp_path):
    """An app with binds whose sources lie in another of its binds."""
    write_tree(
        tmp_path,
        {"src/node_modules/a.js": "module", "src/docker/nginx.conf": "listen 80", "host/a.js": "private"},
    )
    binds = (":/app", "/node_modules:/app/node_modules", "/docker/nginx.conf:/etc/nginx/default.conf")
    return engine.app(*(f"--volume={tmp_path}/src{bind}" for bind in binds))


def test_inner_binds_are_reached_through_the_outer_one(engine, gateway, reader, project):
    assert gateway.output("cat /app/node_modules/a.js") == read(reader, "/app/node_modules/a.js") == "module"
    for path, old, new in (("/etc/nginx/default.conf", "80", "81"), ("/app/docker/nginx.conf", "81", "82")):
        assert gateway.call("edit_file", path=path, old_text=old, new_text=new)["visible_to_app"]
        assert engine.shell(project, "cat /etc/nginx/default.conf").stdout == f"listen {new}"
    mounts = gateway.call("status")["apps"][0]["mounts"]
    assert [mount["sandbox_path"] for mount in mounts] == [
        "/app",
        "/app/node_modules",
        "/app/docker/nginx.conf",
    ]
    assert [
        mount["Destination"] for mount in engine.sandbox(project)["Mounts"] if "/src" in mount["Source"]
    ] == ["/app"]
    engine.docker("stop", project)
    assert read(reader, "/etc/nginx/default.conf") == "listen 82"


def test_swapped_inner_bind_shows_nothing_of_the_host(engine, gateway, reader, project, tmp_path):
    gateway.output("true")
    host = tmp_path / "host"
    swap = f"mv node_modules old; ln -s {host} node_modules; ln -sf {host}/a.js docker/nginx.conf"
    run("sh", "-ec", swap, cwd=tmp_path / "src")
    for verb in ("restart", "stop"):
        engine.docker(verb, project, check=False)
        for path in ("/app/node_modules/a.js", "/etc/nginx/default.conf", f"{tmp_path}/host/a.js"):
            assert reader.refusal("read_file", path=path).status in (403, 404, 503)


@pytest.mark.parametrize("mount", ["link", "volume"])
def test_mount_behind_an_absolute_link(engine, reader, tmp_path, mount):
    setup = "mkdir -p /run /var; touch /utc; ln -s /utc /etc/localtime; rm -rf /var/run; ln -s /run /var/run"
    engine.docker("run", "--name=maker", "busybox", "sh", "-c", setup)
    engine.docker("commit", "maker", "linked")
    write_tree(tmp_path, {"zone": "UTC", "conf/app.ini": "port=1"})
    flag = f"-v{tmp_path}/zone:/etc/localtime:ro" if mount == "link" else "-vsockets:/var/run/app"
    app = engine.app(flag, f"-v{tmp_path}/conf:/conf", "--user=web", image="linked")
    assert "root" in read(reader, "/etc/passwd")
    engine.docker("stop", app)
    assert read(reader, "/conf/app.ini") == "port=1"
    assert "absolute link" in reader.refusal("read_file", path="/etc/passwd").message


def test_deep_volume_beside_a_secret(engine, reader, tmp_path):
    write_tree(tmp_path, {"code/frontend/a": "a", "secret": "s"})
    app = engine.app(
        f"-v{tmp_path}/code:/code", "-v/code/frontend/node_modules", f"-v{tmp_path}/secret:/run/secrets/s"
    )
    assert "root" in read(reader, "/etc/passwd")
    assert reader.refusal("read_file", path="/run/secrets/s").status == 403
    engine.docker("stop", app)
    assert read(reader, "/code/frontend/a") == "a"


def test_app_on_the_hosts_network_can_be_read(engine, gateway, reader):
    app = engine.app("--network=host", "-v", "data:/data", command="echo up >/data/f; exec sleep 999")
    until(lambda: engine.shell(app, "cat /data/f", check=False).stdout)
    assert "--allow host-network" in gateway.refusal("exec_command", command="true").message
    assert read(reader, "/data/f") == "up\n" and "root" in read(reader, "/etc/passwd")
    assert [item["HostConfig"]["NetworkMode"] for item in engine.sandboxes()] == ["none"]


def test_app_whose_network_is_gone(engine, operator, reader):
    vpn = engine.container()
    engine.app(f"--network=container:{vpn}", command=("sleep", "999"))
    engine.docker("rm", "-f", vpn)
    for place in ("sandbox", "app"):
        message = operator.refusal("exec_command", command="true", **{"in": place}).message
        assert "network is gone" in message and "Recreate the app" in message and "--allow" not in message
    assert "root" in read(reader, "/etc/passwd")


@pytest.mark.parametrize(
    "name", soak_all_but(STACKS, "nextcloud", "home-assistant", "traefik", "qbittorrent")
)
def test_shape_of_a_popular_stack(engine, gateway, reader, tmp_path, name):
    stack = STACKS[name]
    write_tree(tmp_path, {"config/app.conf": "setting=1", "secret.txt": SECRETS[0]})
    engine.compose(stack.write(tmp_path), "up", "-d", "--wait")
    found = reader.call("status", app="app")["apps"][0]
    if stack.refusal:
        assert found["state"] == "error" and stack.refusal in found["reason"]
    else:
        gateway.output("true", app="app")
    assert read(reader, stack.config, app="app") == "setting=1"
    until(lambda: "ready" in reader.call("read_logs", app="app")["logs"])
    shown = json.dumps(
        [reader.call(tool, app="app") for tool in ("inspect_app", "read_logs", "list_processes")]
    )
    assert [secret for secret in SECRETS if secret in shown] == []
    assert [setting for setting in stack.settings if shown.count(setting) < 2] == []
