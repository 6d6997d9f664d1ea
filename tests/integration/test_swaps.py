"""A bind whose source lies in a writable mount must never come to lead elsewhere on the host."""
import os

import pytest

from harness import until
from harness.daemons import OPERATE_KEY, READ_KEY

IN_APP = {"in": "app"}


@pytest.fixture
def project(tmp_path):
    for folder in "project/deep/conf", "host":
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "project/deep/conf/file").write_text("the app's own")
    (tmp_path / "host/file").write_text("the host's own")
    return tmp_path / "project"


def mounts(project):
    return f"-v{project}:/app", f"-v{project}/deep/conf:/etc/x"


def swap(project):
    os.rename(project / "deep/conf", project / "deep/was")
    os.symlink(project.parent / "host", project / "deep/conf")


def test_no_write_replaces_a_source_or_a_folder_above_it(engine, daemons, project, tmp_path):
    engine.app(*mounts(project), name="web", labels={"undo": "off"})
    engine.app(f"-v{project}:/shared", name="other")
    gateway = daemons.gateway()
    operator = gateway.using(OPERATE_KEY)
    for client, top, where in (
        (gateway, "/app", {"app": "web"}),
        (operator, "/app", {"app": "web", **IN_APP}),
        (operator, "$APP_ROOT/app", {"app": "web", "in": "debugger"}),
        (gateway, "/shared", {"app": "other", "irreversible": True}),
    ):
        for command in "mv deep/conf was", "mv deep was", "rm -r deep/conf", "mkdir -p e; mv -T e deep/conf":
            result = client.exec(f"cd {top}; {command}", **where)
            assert result["exit_code"] and "source of a bind" in result["note"], (where, command, result)
    assert (project / "deep/conf").is_dir() and not (project / "deep/conf").is_symlink()
    (tmp_path / "tree/deep").mkdir(parents=True)
    (tmp_path / "tree/deep/conf").symlink_to(tmp_path / "host")
    assert gateway.cli("cp", f"{tmp_path}/tree/.", "web:/app", check=False).returncode == 1
    assert not (project / "deep/conf").is_symlink()
    gateway.output("echo new >/app/deep/conf/file; mv /app/deep/conf/file /app/deep/conf/b", app="web")


def test_app_is_not_started_or_entered_through_a_link_that_it_made_itself(engine, operator, project):
    app = engine.app(*mounts(project), name="web")
    swap(project)
    for action in "restart", "start":
        refusal = operator.refusal("control_app", action=action)
        assert refusal.code == "forbidden" and "/etc/x" in refusal.message
    assert engine.shell(app, "cat /etc/x/file").stdout == "the app's own"

    # Docker follows the link. That it is then put back must not hide what is mounted.
    engine.docker("restart", app)
    os.unlink(project / "deep/conf")
    os.rename(project / "deep/was", project / "deep/conf")
    assert engine.shell(app, "cat /etc/x/file").stdout == "the host's own"
    assert operator.refusal("exec_command", command="cat /etc/x/file", **IN_APP).code == "forbidden"
    for client in operator, operator.using(READ_KEY):
        reply = client.request("POST", "/v1/tools/sandbox_read_file", {"path": "/etc/x/file"})
        assert "host's own" not in reply.text
    operator.call("control_app", action="restart", wait_seconds=0)
    assert operator.output("cat /etc/x/file", **IN_APP) == "the app's own"


def test_link_that_the_app_makes_as_it_stops_keeps_it_stopped(engine, operator, project):
    script = f"trap 'cd /app/deep; mv conf was; ln -s {project.parent}/host conf; exit' TERM"
    app = engine.app(*mounts(project), "--stop-signal=TERM", command=f"{script}; echo up; sleep 999 & wait")
    until(lambda: engine.docker("logs", app).stdout)
    assert operator.refusal("control_app", action="restart").code == "forbidden"
    assert engine.state(app) == "exited"
    reply = operator.request("POST", "/v1/tools/sandbox_read_file", {"path": "/etc/x/file"})
    assert reply.status != 200 and "host's own" not in reply.text


def test_stopped_apps_mounts_are_read_by_a_runner_and_never_by_the_engine(engine, proxy, daemons, project):
    engine.docker("stop", engine.app(f"-v{project}:/app"))
    asked = []
    gateway = daemons.gateway(
        host=proxy(lambda exchange: (asked.append(exchange.head), exchange.forward())).host
    )
    assert gateway.using(READ_KEY).call("read_file", path="/app/deep/conf/file")["content"] == "the app's own"
    assert not [head for head in asked if "/archive" in head and "deep" in head]
