"""`sidebox forward`. Most servers are the test's own sockets, in the app's network."""
import contextlib
import hashlib
import json
import random
import signal
import socket
import struct
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import run, until
from harness.approvals import Desk
from harness.daemons import READ_KEY, Daemons
from harness.forward import Forward, fetch, read_all
from incidents.shop import IMAGE, PASSWORD, SERVICES, Shop

RESET_ON_CLOSE = socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0)


@pytest.fixture
def server(engine, app):
    """On the app's localhost:9000."""
    with engine.in_network(app):
        listener = socket.create_server(("127.0.0.1", 9000), backlog=512)
    with listener:
        listener.settimeout(60)
        yield listener


@pytest.fixture
def forward(gateway, server):
    with Forward(gateway, "web", "0:9000") as started:
        yield started


def accept(server):
    connection, _ = server.accept()
    connection.settimeout(60)
    return connection


@contextlib.contextmanager
def both_ends(forward, server):
    with forward.connect() as near, accept(server) as far:
        near.sendall(b"?")
        assert far.recv(1) == b"?"
        yield near, far


def fill(end):
    """Sends until no more is taken, and gives how much that was."""
    sent = 0
    end.settimeout(0.5)
    with contextlib.suppress(TimeoutError):
        while sent < 2**27:
            sent += end.send(bytes(2**20))
    end.settimeout(60)
    return sent


def jobs(gateway):
    return [job for job in gateway.call("job", app="web", action="list")["jobs"] if job["running"]]


def test_hundred_connections_at_once(forward, server):
    """No data moves until all are open at both ends."""

    def echo(connection):
        with connection:
            while piece := connection.recv(2**16):
                connection.sendall(piece)

    def send(connection, data):
        connection.sendall(data)
        connection.shutdown(socket.SHUT_WR)

    def checksum(connection):
        with connection:
            return hashlib.sha256(read_all(connection)).digest()

    near = [forward.connect() for _ in range(100)]
    far = [accept(server) for _ in near]
    payloads = [random.Random(number).randbytes(number * 20011) for number in range(100)]
    with ThreadPoolExecutor(300) as pool:
        work = [pool.map(echo, far), pool.map(send, near, payloads)]
        assert list(pool.map(checksum, near)) == [hashlib.sha256(data).digest() for data in payloads]
        assert [len(list(results)) for results in work] == [100, 100]


def test_connections_past_the_limit_wait_their_turn(forward, server):
    with contextlib.ExitStack() as stack:
        pairs = [stack.enter_context(both_ends(forward, server)) for _ in range(256)]
        late = stack.enter_context(forward.connect())
        late.sendall(b"late")
        for end in pairs[7]:
            end.close()
        assert stack.enter_context(accept(server)).recv(4) == b"late"


@pytest.mark.parametrize("side", [0, 1], ids=["client", "server"])
def test_ends_and_resets_are_passed_on(forward, server, side):
    with both_ends(forward, server) as ends:
        one, other = ends[side], ends[1 - side]
        one.sendall(b"question")
        one.shutdown(socket.SHUT_WR)
        assert read_all(other) == b"question"
        other.sendall(b"answer")
        other.close()
        assert read_all(one) == b"answer"
    with both_ends(forward, server) as ends:
        one, other = ends[side], ends[1 - side]
        one.sendall(b"last words")
        one.setsockopt(*RESET_ON_CLOSE)
        one.close()
        assert other.recv(100) == b"last words"
        with pytest.raises(ConnectionResetError):
            other.recv(1)
    with both_ends(forward, server) as ends, pytest.raises(ConnectionError):
        ends[side].close()
        while True:
            ends[1 - side].sendall(bytes(2**16))


@pytest.mark.parametrize("side", [0, 1], ids=["client", "server"])
def test_writer_that_never_reads_learns_of_a_reset(forward, server, side):
    with both_ends(forward, server) as ends:
        fill(ends[side])
        ends[side].setsockopt(*RESET_ON_CLOSE)
        ends[side].close()
        with pytest.raises(ConnectionError):
            for _ in range(256):
                ends[1 - side].sendall(bytes(2**20))


def test_client_that_has_ended_before_the_server_is_reached(forward, server):
    with forward.connect() as near:
        near.shutdown(socket.SHUT_WR)
        with accept(server) as far:
            assert read_all(far) == b""


def test_connection_that_is_not_read_holds_up_no_other(gateway, forward, server):
    with both_ends(forward, server) as stalled:
        sent = list(map(fill, stalled))
        assert max(sent) < 2**26
        with both_ends(forward, server):
            assert gateway.output("echo fine") == "fine\n"
        for end in stalled:
            end.shutdown(socket.SHUT_WR)
        assert [len(read_all(end)) for end in reversed(stalled)] == sent


@pytest.mark.parametrize("loss", ["interrupt", "client", "gateway", "app", "job"])
def test_loss_is_never_taken_for_the_end_of_the_data(engine, daemons, gateway, forward, server, loss):
    with both_ends(forward, server) as ends:
        {
            "interrupt": lambda: forward.process.send_signal(signal.SIGINT),
            "client": forward.process.kill,
            "gateway": gateway.kill,
            "app": lambda: engine.docker("kill", "web"),
            "job": lambda: gateway.call("job", action="kill", job_id=jobs(gateway)[0]["job_id"]),
        }[loss]()
        for end in ends[: 1 if loss == "app" else 2]:
            with pytest.raises(ConnectionResetError):
                end.recv(1)
    if loss in ("gateway", "app"):
        forward.says("will try again")
    else:
        assert forward.process.wait(30) == {"interrupt": 130, "client": -9, "job": 1}[loss]
        until(lambda: jobs(gateway) == [])


def test_forward_outlasts_its_app(engine, gateway, app):
    with Forward(gateway, "web", "0:8080") as forward:
        assert b"root:" in fetch(forward)
        engine.docker("restart", "-t0", app)
        forward.says("will try again")
        assert b"root:" in fetch(forward)
        engine.docker("rm", "-f", app)
        forward.says("will try again", 2)
        with pytest.raises(ConnectionError):
            fetch(forward)
        forward.says("will try again", 3)
        engine.app(name="web")
        until(lambda: gateway.call("status")["apps"])
        assert b"root:" in fetch(forward)
        assert forward.errors().count("forwarding again") == 2


@pytest.mark.slow
def test_forward_waits_for_its_gateway_and_then_gives_up(daemons, gateway, app):
    with Forward(gateway, "web", "0:8080") as forward:
        assert b"root:" in fetch(forward)
        for round, end in enumerate(["stop", "kill", "stop"], 1):
            getattr(gateway, end)()
            forward.says("will try again", round)
            with forward.connect() as waiting:
                waiting.sendall(b"GET /passwd HTTP/1.0\r\n\r\n")
                gateway = daemons.gateway(f"--listen={gateway.url.removeprefix('http://')}")
                assert b"root:" in read_all(waiting)
        gateway.stop()
        forward.says("will try again", 4)
        with forward.connect():
            assert forward.process.wait(60) == 1
        assert "has not been ready" in forward.errors()


def test_targets(engine, gateway):
    engine.docker("network", "create", "shop")
    engine.container("--network=shop", name="db")
    engine.app("--network=shop", "--add-host=hidden:169.254.0.7", name="web")
    typed = (
        ":DB:8080/tcp",
        " '0:127.0.0.1:8080' ",
        "0:81",
        "0:nowhere.invalid:80",
        "0:hidden:80",
        "0:[::1]:81",
    )
    with Forward(gateway, "web", *typed) as forward:
        assert b"root:" in fetch(forward, 0) and b"root:" in fetch(forward, 1)
        assert forward.lines[0] == f"127.0.0.1:{forward.ports()[0]} -> db:8080\n"
        reasons = (
            "localhost:81: Connection refused",
            "nowhere.invalid:80: ",
            "link-local",
            "[::1]:81:",
        )
        for which, reason in enumerate(reasons, 2):
            with pytest.raises(ConnectionError):
                fetch(forward, which)
            forward.says(reason)
        assert b"root:" in fetch(forward)
        listed = run("ss", "-Hltn", f"sport = {forward.ports()[0]}").stdout.splitlines()
        assert listed and all(line.split()[3].startswith(("127.0.0.1:", "[::1]:")) for line in listed)
        assert [job["command"][:30] for job in jobs(gateway)] == ["(forward to db:8080 127.0.0.1:"]


def test_refusals(engine, gateway, app):
    def refusal(*words, client=gateway):
        done = client.cli("forward", *words, check=False)
        assert done.stdout == ""
        return done.returncode, done.stderr

    for typed in "", "db", "0", "65536", "65536:80", "1:2:3:4", "db:", "http://db:80", "80/udp", "a b:80":
        code, message = refusal("web", typed)
        assert code == 2 and ("[LOCAL:][HOST:]PORT" in message or "only TCP" in message), typed
    assert "at most 16" in refusal("web", *["0:80"] * 17)[1]
    for host in "169.254.0.7", "0xa9fe0007", "[::ffff:169.254.0.7]", "[fe80::1]":
        code, message = refusal("web", f"0:{host}:80")
        assert code == 1 and "link-local" in message
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Put another local port first" in refusal("web", taken.getsockname()[1])[1]
    assert "write" in refusal("web", "0:80", client=gateway.using(READ_KEY))[1]
    assert "`sidebox status` lists" in refusal("nothing", "0:80")[1]
    engine.app(name="closed", labels={"network": "none"})
    assert "has no network" in refusal("closed", "0:80")[1]


def test_approval_audit_and_revocation(engine, daemons, keys, app):
    desk = Desk(daemons, keys)
    with Forward(desk.agent, "web", "0:8080", "0:db:5432", flags=["--reason=a look"]) as forward:
        [request] = desk.waiting()
        assert (request["tool"], request["target"]) == ("forward", "localhost:8080 db:5432")
        assert request["live_input"] and request["reason"] == "a look" and jobs(desk.gateway) == []
        assert "localhost:8080 db:5432" in desk.owner.cli("approvals").stdout
        desk.decide(request["id"])
        assert b"root:" in fetch(forward) and b"root:" in fetch(forward)
        engine.docker("restart", "-t0", app)
        forward.says("will try again")
        with forward.connect() as waiting, pytest.raises(ConnectionResetError):
            desk.decide(desk.waiting()[0]["id"], "deny")
            waiting.recv(1)
        assert forward.process.wait(30) == 1 and "denied" in forward.errors()
    lines = [json.loads(line) for line in desk.audit.read_text().splitlines()]
    started = [line for line in lines if (line.get("tool"), line["outcome"]) == ("forward", "started")]
    assert [line["target"] for line in started] == ["localhost:8080 db:5432"]
    assert "output" not in desk.owner.ask(f"activity/{request['id']}")

    person = desk.gateway.using(keys.create("person"))
    with Forward(person, "web", "0:8080") as forward:
        assert b"root:" in fetch(forward)
        keys.run("revoke", "person")
        assert forward.process.wait(30) == 1
    until(lambda: jobs(desk.gateway) == [])


@pytest.mark.slow
@pytest.mark.xdist_group("servers")
def test_psql_here_and_through_another_node(engine, engines, daemons, tmp_path):
    Shop(engine, tmp_path).up({"db": SERVICES["db"]})
    far = daemons.gateway("--node=far", "--image", IMAGE)
    # The image's program, in this machine's network.
    psql = "nsenter", f"--mount={engine.namespace('shop-db-1', 'mnt')}", "/usr/lib/postgresql/15/bin/psql"
    (tmp_path / "near").mkdir()
    with Daemons(tmp_path / "near", engines("old").host) as others:
        near = others.gateway("--node=near", "--peers", far.url)
        until(lambda: near.call("status")["apps"])
        for gateway in far, near:
            with Forward(gateway, "db", "0:5432") as forward:
                rows = run(
                    *psql,
                    f"postgres://shop:{PASSWORD}@127.0.0.1:{forward.ports()[0]}/postgres",
                    "-Atc",
                    "select inet_server_port() + n from generate_series(1, 200000) n",
                )
                assert rows.stdout.split() == [str(5432 + n) for n in range(1, 200001)]
