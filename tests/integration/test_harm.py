"""What jobs must not do to an app, its peers, its data or its host."""
import contextlib
import json
import random
import subprocess

import pytest

from harness import run, until
from harness.daemons import Daemons
from harness.engine import FETCH, Engine, sandbox_name
from harness.registry import Registry
from incidents.shop import IMAGE, PASSWORD, SERVICES, Shop

# It takes a moment to stop, as real servers do, and crashes on USR1.
MORTAL = "trap 'usleep 200000; exit 0' TERM; trap 'exit 1' USR1; sleep 1000 & wait"


def crash(engine, name):
    engine.docker("exec", "-d", name, "kill", "-USR1", "1")


@pytest.mark.xdist_group("servers")
@pytest.mark.slow
def test_lock_of_a_job_ends_with_its_app(engine, daemons, tmp_path):
    shop = Shop(engine, tmp_path)
    shop.up({"db": SERVICES["db"] | {"labels": []}})
    endings = {
        "stop": lambda: engine.docker("stop", "web"),
        "restart": lambda: engine.docker("restart", "web"),
        "recreate": lambda: engine.docker("rm", "-f", "web"),
        "crash": lambda: crash(engine, "web"),
    }

    def locks():
        return int(shop.sql("select count(*) from pg_locks where relation = 'orders'::regclass"))

    for flags, names in ((), endings), (["--debugger=off"], ["stop", "restart"]):
        gateway = daemons.gateway("--image", IMAGE, *flags)
        for name in names:
            engine.app("--network=shop_default", "--stop-signal=TERM", name="web", command=MORTAL)
            gateway.exec(
                "psql -h db -U shop postgres",
                env=[f"PGPASSWORD={PASSWORD}"],
                stdin="begin; select from orders;\n",
                background=True,
            )
            until(locks)
            endings[name]()
            until(lambda: not locks(), 20, what=(name, flags))
            engine.docker("rm", "-f", "web")
        gateway.stop()


def test_visitor_has_no_privilege_and_leaves(engine, proxy, daemons, app):
    made = []

    def note_visitor(exchange):
        if exchange.path.endswith("/exec"):
            made.append(engine.inspect(exchange.path.split("/")[2]))
        exchange.forward()

    gateway = daemons.gateway(host=proxy(note_visitor).host)
    gateway.output("true")
    for _ in range(2):
        gateway.exec("sleep 1000", background=True)
    _, visitor = made
    assert visitor["Config"]["User"] == "65534:65534" and visitor["HostConfig"]["CapDrop"] == ["ALL"]
    assert not visitor["HostConfig"]["CapAdd"] and not any(mount["RW"] for mount in visitor["Mounts"])
    until(lambda: len(engine.containers()) == 2)


@pytest.mark.parametrize("ending", ["restart", "crash"])
def test_job_on_the_apps_port_does_not_keep_it_down(engine, gateway, ending):
    """Only in another container's network does the port outlast the app."""
    engine.container(name="vpn", command="sleep 1000")
    script = f"if [ -e /again ]; then httpd -p 8080 -h /etc || exit 9; fi; touch /again; {MORTAL}"
    flags = "--network=container:vpn", "--stop-signal=TERM", f"--restart=on-failure:{int(ending == 'crash')}"
    app = engine.app(*flags, name="web", command=script)
    gateway.exec("httpd -f -p 8080 -h /sandbox", background=True)
    until(lambda: gateway.call("check_connectivity", target="localhost:8080")["reachable"])
    crash(engine, app) if ending == "crash" else engine.docker("restart", app)
    until(lambda: "root:" in engine.shell("vpn", FETCH, check=False).stdout)
    assert engine.inspect(app)["RestartCount"] == (ending == "crash")


class Series:
    """Random actions on an app that holds one connection to a peer, and what can be seen after each."""

    CONNECT = "sleep 1000 | nc peer 9000"

    def __init__(self, engine):
        self.engine = engine
        self.up()

    def up(self):
        self.engine.docker("network", "create", "back")
        self.engine.container("--network=back", name="peer", command="nc -ll -p 9000 -e cat")
        self.create()

    def create(self):
        flags = (
            "--network=back",
            "--stop-signal=TERM",
            "--restart=on-failure",
            "-v",
            "data:/data",
            "-v",
            "/own",
        )
        script = f"until nc peer 9000 </dev/null; do :; done; {self.CONNECT} & {MORTAL}"
        self.engine.app(*flags, name="web", command=script)

    def act(self, action):
        if action == "crash":
            before = self.engine.inspect("web")["RestartCount"]
            crash(self.engine, "web")
            until(lambda: self.engine.inspect("web")["RestartCount"] > before)
        elif action in ("recreate", "down"):
            self.engine.docker("rm", "-fv", "web")
        else:
            self.engine.docker(action, "web")
        if action == "recreate":
            self.create()
        if action == "down":
            self.engine.docker("volume", "rm", "data")
            self.engine.docker("rm", "-f", "peer")
            self.engine.docker("network", "rm", "back")
            self.up()

    def connections(self):
        return self.engine.shell("peer", "netstat -tn").stdout.count("ESTABLISHED")

    def observe(self):
        apps = [item["Id"] for item in self.engine.containers() if "sidebox.app" not in item["Labels"]]
        return {
            "containers": sorted(
                (app["Name"], app["State"]["Status"], app["State"]["ExitCode"], app["RestartCount"])
                for app in map(self.engine.inspect, apps)
            ),
            "volumes": sorted(name if len(name) < 64 else "anonymous" for name in self.engine.volumes()),
            "networks": self.engine.networks(),
            "connections": self.connections(),
        }

    def run(self, actions, while_up):
        for action in actions:
            self.engine.docker("start", "web")
            until(lambda: self.connections() == 1)
            while_up()
            self.act(action)
            is_up = action not in ("stop", "kill")
            until(lambda: self.connections() == is_up, what=f"the peer, after {action}")
            until(lambda: (self.engine.state("web") == "running") == is_up)
            yield self.observe()


@pytest.mark.slow
@pytest.mark.parametrize("seed, rounds", [(1, 1), pytest.param(2, 20, marks=pytest.mark.soak)])
def test_actions_end_the_same_with_and_without_sidebox(engine, daemons, seed, rounds):
    actions = ["stop", "restart", "kill", "crash", "recreate", "down"] * rounds
    random.Random(seed).shuffle(actions)
    alone = list(Series(engine).run(actions, lambda: None))
    engine.wipe()
    daemons.controller()
    gateway, series = daemons.gateway(), Series(engine)

    def keep_busy():
        gateway.exec("while :; do : >/data/$RANDOM; : >/own/$RANDOM; usleep 1000; done", background=True)
        gateway.exec(Series.CONNECT, background=True)
        until(lambda: series.connections() == 2)

    assert list(series.run(actions, keep_busy)) == alone
    engine.docker("rm", "-f", "web", "peer")
    until(lambda: engine.containers() == [])


def test_rescue_job_does_not_block_the_removal_of_a_volume(engine, gateway, app):
    engine.docker("stop", app)
    gateway.exec("while :; do : >/data/$RANDOM; done", background=True, rescue=True)
    gateway.stop()
    engine.docker("rm", app)
    engine.docker("volume", "rm", "data")
    until(lambda: engine.containers() == [])


@pytest.fixture
def cramped(tmp_path):
    """An Engine whose data root has 96 MiB."""
    disk, root = tmp_path / "disk", tmp_path / "root"
    root.mkdir()
    run("mkfs.ext4", "-qm0", disk, "96M")
    run("mount", "-o", "loop", disk, root)
    with contextlib.ExitStack() as stack:
        stack.callback(run, "umount", "-l", root)
        engine = stack.enter_context(Engine("new", "--data-root", root))
        yield engine, stack.enter_context(Daemons(tmp_path, engine.host)).gateway()


@pytest.mark.slow
def test_job_cannot_fill_the_disk(cramped):
    engine, gateway = cramped
    script = "while head -c 4096 /dev/zero >>/log; do usleep 20000; done"
    app = engine.app("-v", "data:/data", name="web", command=script)
    bystander = gateway.exec("exec sleep 1000 >/data/open", background=True)["job_id"]
    for file, user in ("big", "root"), ("/data/big", "root"), ("big", "1234"):
        result = gateway.exec(f"cat /dev/zero >{file}", user=user)
        assert (result["disk_full"], result["signal"]) == (True, "SIGKILL") and "disk" in result["note"]
        gateway.output(f"echo small >/data/note; rm {file}", irreversible=True)
    assert (
        engine.state(app) == "running" and gateway.call("job", action="output", job_id=bystander)["running"]
    )

    engine.app(name="bare")  # with no mount, nothing of its jobs is recorded
    for place in {"app": "web", "cwd": "/data"}, {"app": "bare"}:
        result = gateway.exec("fallocate -l $(($(stat -f -c '%a * %S' .) - 100000)) big", **place)
        assert "No space left" in result["stderr"] and "too little room for the app" in result["note"]
        crowd = "for n in $(seq 16); do fallocate -l 8M part$n & done; wait; stat -f -c '%a * %S' ."
        result = gateway.exec(f"echo $(($({crowd}))); du -sm .; rm big part*", **place)
        free, taken = map(int, result["stdout"].split()[:2])
        assert free > 3 << 20 and taken >= 32 and not result.get("disk_full")
    engine.docker("rm", "-f", "bare")

    engine.in_sandbox(app, "cat /dev/zero >big", check=False)  # no job, so nothing stops it
    until(lambda: engine.state(app) == "exited")
    assert gateway.call("reset")["state"] == "stopped"
    engine.docker("start", app)
    assert gateway.output("ls; cat /data/note") == "small\n"


@pytest.mark.parametrize("loss", ["gateway stops", "gateway is killed", "client is killed", "sandbox stops"])
def test_half_of_the_input_is_never_committed(engine, daemons, gateway, app, loss):
    gateway.output("echo whole >/data/conf")
    command = "trap '' TERM; cd /data; cat >new && mv new conf"
    with gateway.spawn_cli("exec", "web", "sh", "-c", command, stdin=subprocess.PIPE) as client:
        client.stdin.write(b"half")
        client.stdin.flush()
        until(lambda: engine.shell(app, "cat /data/new", check=False).stdout == "half")
        {
            "gateway stops": gateway.stop,
            "gateway is killed": gateway.kill,
            "client is killed": client.kill,
            "sandbox stops": lambda: engine.docker("stop", sandbox_name(app)),
        }[loss]()
        assert client.wait(30) != 0
    second = daemons.gateway()
    until(lambda: second.processes() == [])
    assert second.output("cat /data/conf") == "whole\n"


@pytest.mark.parametrize("debugger", ["on", "off"])
def test_bind_whose_source_was_replaced(engine, daemons, tmp_path, debugger):
    for name in "file", "first":
        (tmp_path / name).write_text("v1")
    (tmp_path / "link").symlink_to("first")
    app = engine.app("-v", f"{tmp_path}/file:/file.conf", "-v", f"{tmp_path}/link:/link.conf")
    gateway = daemons.gateway("--debugger", debugger)
    gateway.output("true")
    run("sh", "-c", "sed -i s/1/2/ file; printf v2 >second; ln -sf second link", cwd=tmp_path)
    engine.docker("stop", sandbox_name(app))
    for path in "/file.conf", "/link.conf":
        read = gateway.call("read_file", path=path)
        assert read["content"] == ("v1" if debugger == "on" else "v2") and "restart" in read["note"]
        written = gateway.call("write_file", path=path, content="v3")
        assert not written["visible_to_app"] and "restart" in written["note"]
        assert engine.shell(app, f"cat {path}").stdout == "v1"
    engine.docker("restart", app)
    assert "note" not in gateway.call("read_file", path="/file.conf")
    assert gateway.call("write_file", path="/file.conf", content="v4")["visible_to_app"]


def test_reset_keeps_a_sandbox_that_cannot_be_made_again(engine, gateway):
    image = "127.0.0.1:1/tools"
    engine.docker("tag", "busybox", image)
    engine.app(labels={"image": image})
    gateway.output("touch kept")
    engine.docker("rmi", image)
    refusal = gateway.refusal("reset")
    assert "was kept" in refusal.message and "cannot be pulled" in refusal.message
    assert gateway.output("ls") == "kept\n"


def test_wait_counts_from_the_start_of_the_call(engine, daemons, tmp_path):
    with Registry(engine) as registry:
        (tmp_path / "config.json").write_text(registry.client_config)
        gateway = daemons.gateway(env={"DOCKER_CONFIG": tmp_path})
        engine.app(labels={"image": registry.image})
        arguments = {"command": "sleep 99", "wait_seconds": 6}
        params = {"name": "sandbox_exec_command", "arguments": arguments, "_meta": {"progressToken": 1}}
        call = gateway.send(
            "POST", "/mcp", {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        )
        with contextlib.closing(call):
            events = (json.loads(line[5:]) for line in call.getresponse() if line.startswith(b"data:"))
            next(event for event in events if event["params"]["progress"] >= 6)
            registry.go_on.set()
            result = next(event for event in events if "result" in event)["result"]["structuredContent"]
        assert result["running"] and result["duration_ms"] < 6000
