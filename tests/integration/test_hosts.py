"""Several hosts behind one address: a plain list of peers, and a real Swarm."""
import contextlib
import json
import signal
import socket

import pytest

from harness import make_certificate, sidebox, until
from harness.approvals import hold
from harness.daemons import ADMIN_KEY, DEPLOY_KEY, READ_KEY, Daemons, Refused
from harness.engine import FETCH, SERVER, within_network_of
from harness.feed import Feed
from harness.forward import Forward, fetch
from harness.proxy import Relay
from harness.swarm import Swarm
from harness.tools import check_sample_call, schemas


@contextlib.contextmanager
def reserved_port():
    """Bound but not listening, so that only a server with SO_REUSEADDR and its number can have it."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


@pytest.fixture
def pair(engine, engines, keys, tmp_path):
    """Two gateways over TLS, each with the same list of peers. The far one has the app `web`."""
    certificate, key = make_certificate(tmp_path)
    far_engine = engines("old")
    with reserved_port() as one, reserved_port() as other, Daemons(tmp_path, None) as daemons:

        def start(name, host, port):
            return daemons.gateway(
                f"--listen=127.0.0.1:{port}",
                "--node",
                name,
                "--audit-log",
                tmp_path / name,
                "--keys-file",
                keys.path,
                "--tls-cert",
                certificate,
                "--tls-key",
                key,
                "--tls-ca",
                certificate,
                f"--peers=https://127.0.0.1:{one}, https://127.0.0.1:{other}/",
                host=host,
                ca=certificate,
            )

        far_engine.app("-v", "data:/data", name="web")
        far, near = start("far", far_engine.host, other), start("near", engine.host, one)
        until(lambda: near.call("status")["apps"])
        yield near, far
    far_engine.wipe()


def test_every_tool_and_stream_is_forwarded(engine, pair, tmp_path):
    near, far = pair
    near.output("printf text >/data/file")
    operator = near.using(DEPLOY_KEY)
    for tool, schema in schemas(operator).items():
        check_sample_call(operator, tool, schema, app="web")
    assert operator.cli("exec", "--in=app", "web", "cat", "/proc/1/comm").stdout == "httpd\n"
    job = operator.exec("echo far", **{"in": "debugger"})["job_id"]
    assert operator.call("job", action="output", job_id=job)["stdout"] == "far\n"
    assert near.call("diagnose")["apps"][0].startswith("web: running")
    data = bytes(range(256)) * 100000
    assert near.cli("exec", "web", "cat", input=data).stdout == data
    (tmp_path / "copied").write_bytes(data)
    near.cli("cp", tmp_path / "copied", "web:")
    near.cli("cp", "web:copied", tmp_path / "back")
    assert (tmp_path / "back").read_bytes() == data
    change = near.call("write_file", path="/data/file", content="other")["change"]["id"]
    assert near.call("changes")["changes"][0]["id"] == change and "+other" in near.cli("diff", change).stdout
    near.cli("undo", change)
    assert far.output("cat /data/file") == "text"
    assert near.using(READ_KEY).refusal("exec_command", command="true").code == "forbidden"
    call = near.begin("exec_command", command="sleep 1000")
    until(far.processes)
    call.close()
    until(lambda: far.processes() == [])
    assert "printf text" in (tmp_path / "far").read_text() and "printf" not in (tmp_path / "near").read_text()

    engine.app(name="web")
    until(
        lambda: [app["node"] for app in sorted(near.call("status")["apps"], key=lambda app: app["node"])]
        == ["far", "near"]
    )
    refusal = near.refusal("read_logs", app="web")
    assert refusal.code == "ambiguous_app" and "web@far" in refusal.message and "web@near" in refusal.message
    assert near.output("ls /data", app="web@far") == "file\n"


def test_jobs_and_keys_of_a_peer(pair):
    near, far = pair
    admin = near.using(ADMIN_KEY)
    key = near.using(admin.cli("key", "create", "cron", "--scope=write", "--apps=web").stdout.strip())
    job = key.cli("exec", "-d", "web", "sh", "-c", "echo far; exit 2").stdout.strip()
    attached = key.cli("attach", job, check=False)
    assert (attached.stdout, attached.returncode) == ("far\n", 2) and job in key.cli("jobs").stdout
    made = admin.ask("keys", {"name": "other", "scope": "read", "apps": ["web", "db"]})
    assert (
        made["warnings"] == ["'db' matches no app just now. The apps are web."] and "unreachable" not in made
    )


def test_approvals_and_activity_of_a_peer(pair, keys):
    near, far = pair
    agent, owner = near.using(keys.create("agent", "write", "--approval")), near.using(ADMIN_KEY)
    with Feed(owner) as feed:
        request = hold(agent, command="echo far | tee -a /data/runs")
        assert feed.up_to(id=request)[-1]["node"] == "far"
    # To claim to be a peer gains nothing.
    posing = {"Sidebox-Forwarded": "1", "Prefer": "respond-async"}
    path = "/v1/tools/sandbox_exec_command"
    assert far.using(agent.key).request("POST", path, {"command": "echo >>/data/runs"}, posing).status == 202
    stream = agent.spawn_cli("exec", "web", "true")
    waiting = until(lambda: len(found := owner.ask("approvals")["approvals"]) == 3 and found)
    assert [each["node"] for each in waiting] == ["far"] * 3 and far.output("ls /data") == ""
    for each in waiting[0], waiting[2]:
        owner.ask(f"approvals/{each['id']}", {"decision": "approve"})
    assert agent.call("approval", approval_id=request, wait_seconds=30)["stdout"] == "far\n"
    assert stream.wait(30) == 0 and far.output("cat /data/runs") == "far\n"
    with Feed(owner, feed.last_id) as feed:
        feed.up_to(id=request, outcome="ok")
    assert owner.ask(f"activity/{request}")["output"] == "far\n"
    assert request in [call["id"] for call in owner.ask("activity?key=agent")["activity"]]
    lost = hold(agent, "job", app="web", action="input", job_id="0" * 20, stdin="x")
    owner.ask(f"approvals/{lost}", {"decision": "approve"})
    assert "job" in agent.refusal("approval", approval_id=lost, wait_seconds=30).message
    hurried = agent.request("POST", path, {"command": "true"}, {"Prefer": "wait=1"})
    assert hurried.status == 202
    [web] = owner.ask("overview")["apps"]
    assert owner.ask(f"overview/{web['id']}")["pids"]["used"] == 1


def test_the_console_reaches_a_peer(pair, keys, browser):
    near, far = pair
    far.output("echo old >/data/conf")
    agent = near.using(keys.create("agent", "write", "--approval"))
    hold(agent, "edit_file", path="/data/conf", old_text="old", new_text="new")
    far.output("echo older >/data/conf")
    browser.sign_in(near.url, ADMIN_KEY)
    browser.shows("web", ".app-row")
    browser.visit("/approvals")
    browser.shows("it will fail", ".request:has-text('on far')")
    browser.press_button("Approve and run")
    browser.shows("conflict", ".decided.bad")
    browser.visit("/history")
    browser.click("role=link[name='See it'] >> nth=0")
    browser.confirm("Undo…", "Restore 1 path")
    browser.close_dialog("The change is undone")
    assert far.output("cat /data/conf") == "old\n"
    far.stop()
    browser.visit("/apps")
    browser.shows("far", ".notice")


def test_forwarded_write_is_never_repeated(engines, daemons):
    """libcurl sends a request again when a pooled connection closes with no answer."""
    far_engine = engines("old")
    app = far_engine.app("-v", "data:/data")
    far = daemons.gateway("--node=far", host=far_engine.host)
    with contextlib.closing(Relay(far.url)) as relay:
        near = daemons.gateway("--node=near", "--peers", relay.url)
        near.output("true", app=app)
        relay.drop_answer_to(b"/data/runs")
        assert "not repeated" in near.refusal("exec_command", app=app, command="echo >>/data/runs").message
    assert relay.dropped_on_reused_connection and far.output("wc -l </data/runs") == "1\n"
    far_engine.wipe()


def test_silent_name_server_holds_up_only_its_peer(engine, daemons, app, tmp_path):
    """A lookup would take 150 s here, which is longer than the client waits."""
    (tmp_path / "resolv.conf").write_text("nameserver 127.0.0.153\noptions timeout:30 attempts:5\n")
    program = within_network_of(engine, tmp_path / "resolv.conf")
    with engine.in_network(), socket.socket(type=socket.SOCK_DGRAM) as name_server:
        name_server.bind(("127.0.0.153", 53))
        name_server.settimeout(30)
        gateway = daemons.gateway("--peers=http://peer.example:7420", program=program)
        status = gateway.begin("status")
        assert b"peer" in name_server.recv(512)
        assert gateway.request("GET", "/healthz").status == 200
        assert [item["address"] for item in gateway.finish(status)["unreachable"]] == [
            "http://peer.example:7420"
        ]
        assert gateway.request("GET", "/healthz").status == 200
        assert gateway.output("echo fine", app=app) == "fine\n"


def test_call_to_a_peer_that_dies_says_so(pair):
    near, far = pair
    call = near.begin("exec_command", command="sleep 1000")
    until(lambda: "sleep 1000" in far.processes())
    far.kill()
    with pytest.raises(Refused, match="503 unavailable: node far .* not repeated"):
        near.finish(call)
    assert (
        near.refusal("read_logs", app="web").code
        == near.refusal("read_logs", app="unknown").code
        == "unavailable"
    )


def test_frozen_peer_is_named_and_heals(pair):
    near, far = pair
    app = far.call("status")["apps"][0]["id"]
    near.output("true", app=app)
    far.process.send_signal(signal.SIGSTOP)
    try:
        assert "stopped answering" in near.refusal("exec_command", app=app, command="true").message
        assert [item["node"] for item in near.call("status")["unreachable"]] == ["far"]
        assert "unreachable" in near.cli("status").stdout
    finally:
        far.process.send_signal(signal.SIGCONT)
    until(lambda: "unreachable" not in near.call("status"))
    near.output("true")


def test_slot_means_its_live_task(engines, pair):
    near, _ = pair
    for task in "old", "new":
        labels = {"service.name": "api", "task.name": f"api.1.{task}", "task.id": task}
        flags = [f"--label=com.docker.swarm.{key}={value}" for key, value in labels.items()]
        app = engines("old").app(*flags, name=f"api.1.{task}")
        until(lambda: near.call("inspect_app", app="api.1")["app"] == f"api.1.{task}")
        engines("old").docker("kill", app)
    assert near.call("inspect_app", app="api.1.old")["state"] == "exited"


def has_no_orphan(swarm, replicas):
    tasks, served = set(), set()
    for node in swarm.nodes:
        tasks |= {
            item["Id"]
            for item in node.containers()
            if item["State"] == "running" and "shop_web" in item["Names"][0]
        }
        served |= {(item["Labels"]["sidebox.app"], item["State"]) for item in node.sandboxes()}
    return len(tasks) == replicas and served == {(task, "running") for task in tasks}


def check_calls_across_nodes(swarm):
    client, far = swarm.client(swarm.manager), swarm.nodes[1]
    name = swarm.name_on(far)
    assert far.inspect(client.output("hostname", app=name).strip())["Name"].startswith(f"/{name}.")
    refusal = client.refusal("exec_command", app="shop_web", command="true")
    assert refusal.code == "ambiguous_app" and all(node.name in refusal.message for node in swarm.nodes)
    listings = client.metric('sidebox_peer_requests_total{kind="listing"}')
    with swarm.manager.in_network():
        assert client.cli("exec", name, "cat", input="streamed").stdout == "streamed"
    assert client.metric('sidebox_peer_requests_total{kind="listing"}') == listings
    [gateway] = [
        item["Id"]
        for item in far.containers()
        if "gateway" in item["Names"][0] and item["State"] == "running"
    ]
    assert json.loads(far.shell(gateway, "tail -n 1 /var/lib/sidebox/audit.log").stdout)["command"] == "cat"
    with swarm.manager.in_network(), Forward(client, name, "0:8080") as forward:
        assert b"root:" in fetch(forward)


def check_a_node_that_is_cut_off(swarm):
    client, (_, other, lost) = swarm.client(swarm.manager), swarm.nodes
    beside_other, beside_lost = swarm.name_on(other), swarm.name_on(lost)
    client.output("true", app=beside_lost)
    swarm.on_switch(f"link set {lost.port} nomaster")
    assert [item["node"] for item in client.call("status")["unreachable"]] == [lost.name]
    assert client.output("echo fine", app=beside_other) == "fine\n"
    refusal = client.refusal("exec_command", app=beside_lost, command="true")
    assert refusal.code == "unavailable" and lost.name in refusal.message
    swarm.on_switch(f"link set {lost.port} master switch")
    until(
        lambda: "unreachable" not in client.call("status") and len(swarm.live_apps(swarm.manager)) == 3, 180
    )
    client.output("true", app=swarm.name_on(lost))


def set_availability(swarm, node, availability):
    """The CLI reads a node and writes it back, which Swarm refuses if the node has reported meanwhile."""

    def update():
        done = swarm.manager.docker(
            "node", "update", f"--availability={availability}", node.name, check=False
        )
        assert done.returncode == 0 or "out of sequence" in done.stderr, done.stderr
        return done.returncode == 0

    until(update)


def check_changes_leave_no_orphan(swarm):
    docker, client = swarm.manager.docker, swarm.client(swarm.manager)
    before = {app["id"] for app in swarm.live_apps(swarm.manager)}
    docker("service", "update", "-d", "--force", "--no-resolve-image", "shop_web")
    until(
        lambda: not before & {app["id"] for app in swarm.live_apps(swarm.manager)}
        and has_no_orphan(swarm, 3),
        120,
    )
    for slot in 1, 2, 3:
        assert client.output("hostname", app=f"shop_web.{slot}").strip() not in before
    docker("service", "scale", "-d", "shop_web=2")
    until(lambda: has_no_orphan(swarm, 2), 120)
    # Draining also stops the node's controller. If that went first, a stopped sandbox waits for its return.
    drained = next(node for node in swarm.nodes[1:] if node.sandboxes())
    set_availability(swarm, drained, "drain")
    until(lambda: not any(item["State"] == "running" for item in drained.containers()), 120)
    set_availability(swarm, drained, "active")
    until(lambda: has_no_orphan(swarm, 2), 120)
    docker("stack", "rm", "shop")
    until(lambda: has_no_orphan(swarm, 0) and "shop_default" not in swarm.manager.networks(), 120)


def test_swarm_of_one_node(engine, daemons):
    engine.docker("swarm", "init", "--advertise-addr=127.0.0.1")
    try:
        flags = "--no-resolve-image", "--container-label=sandbox.enabled=true", "--stop-signal=KILL"
        engine.docker("service", "create", "-d", "--name=shop_web", *flags, "busybox", *SERVER)
        gateway = daemons.gateway()
        until(lambda: [app["app_state"] for app in gateway.call("status")["apps"]] == ["running"])
        assert gateway.output(FETCH, app="shop_web.1").startswith("root:")
    finally:
        engine.docker("swarm", "leave", "--force")


@pytest.mark.soak
def test_swarm(tmp_path):
    with Swarm(tmp_path, quick=True) as swarm:
        swarm.start()
        swarm.deploy_all()
        until(lambda: has_no_orphan(swarm, 3))
        check_calls_across_nodes(swarm)
        check_a_node_that_is_cut_off(swarm)
        check_changes_leave_no_orphan(swarm)
        swarm.manager.docker(
            "service",
            "create",
            "-d",
            "--no-resolve-image",
            "--name=misplaced",
            "--replicas=0",
            "--label=sandbox.enabled=true",
            "busybox",
        )
        assert (
            "misplaced: sandbox.enabled is in deploy.labels"
            in sidebox("doctor", "--dry-run", env=swarm.manager.env, check=False).stdout
        )
