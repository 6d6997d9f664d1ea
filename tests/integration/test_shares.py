"""One key that uses all it may of a limit leaves the other keys theirs."""
import contextlib
import http.client
import re
import subprocess

import pytest

from harness import until
from harness.daemons import Refused
from harness.engine import within_network_of
from harness.greed import HUNG_SERVER, STATUS, Greed


@pytest.fixture
def gateway(daemons, keys):
    return daemons.gateway("--keys-file", keys.path)


@pytest.fixture
def greed(gateway, keys):
    with Greed(gateway.using(keys.create("greedy"))) as stack:
        yield stack


def is_refused(client, tool, **arguments):
    try:
        client.call(tool, **arguments)
    except Refused as refusal:
        assert refusal.status == 429 and "share" in refusal.message
        return True


def test_connections(gateway, greed, keys):
    usual = gateway.descriptors
    greed.idle_connections(1100)
    assert gateway.call("status") == greed.client.call("status") == {"apps": []}
    until(lambda: usual + 500 < gateway.descriptors < usual + 520)
    keys.run("revoke", "greedy")
    gateway.call("status")
    until(lambda: gateway.descriptors < usual + 10)


def test_connections_with_no_key(gateway, greed):
    for _ in range(1100):
        greed.keep(gateway.connect())
    assert gateway.call("status") == {"apps": []}


def test_uploads(gateway, greed, keys):
    usual = gateway.descriptors
    greed.stalled_uploads(16)
    assert greed.client.request("POST", STATUS, "{}" + " " * 100000).status == 429
    assert gateway.request("POST", STATUS, "{}" + " " * 8000000).status == 200
    keys.run("revoke", "greedy")
    gateway.call("status")
    until(lambda: gateway.descriptors < usual + 3)


def test_unread_answers(gateway, greed, app):
    gateway.output("truncate -s 1M /data/zeroes")
    with Greed(gateway) as modest:
        [others] = modest.unread_answers(1, "/data/zeroes")
        unread = greed.unread_answers(12, "/data/zeroes")
        assert len(gateway.finish(others)["content"]) == len(gateway.finish(unread[-1])["content"]) == 2**20
    with pytest.raises(http.client.IncompleteRead):
        gateway.finish(unread[0])


def test_open_calls(gateway, greed, app):
    job = gateway.exec("sleep 1000", background=True)["job_id"]
    greed.calls(256, "job", action="output", job_id=job, wait_seconds=100)
    until(lambda: gateway.metric("sidebox_open_calls") == 256)
    assert is_refused(greed.client, "status") and gateway.output("echo hi") == "hi\n"
    greed.close()
    until(lambda: gateway.metric("sidebox_open_calls") == 0)
    assert gateway.processes() == ["sleep 1000"]


def test_probes_of_a_hung_server(engine, gateway, greed, keys):
    engine.app(command=HUNG_SERVER)

    def tasks():
        return len(gateway.call("list_processes", **{"from": "sandbox"})["processes"]) - 2

    assert tasks() == 0
    greed.calls(64, "check_connectivity", target="http://localhost:9000", timeout_seconds=30)
    until(lambda: tasks() == 64)
    # So many connections can overflow the server's accept queue. A refusal would raise at once.
    until(lambda: gateway.call("check_connectivity", target="localhost:9000")["reachable"], 20)
    assert is_refused(greed.client, "check_connectivity", target="localhost:9000")
    keys.run("revoke", "greedy")
    until(lambda: tasks() == 0, 20)


def test_jobs(gateway, greed, app):
    kept = gateway.exec("echo mine")["job_id"]
    for _ in range(70):
        greed.client.exec("true")
    for _ in range(64):
        greed.client.exec("exec sleep 1000", background=True)
    assert is_refused(greed.client, "exec_command", command="true")
    assert gateway.call("job", action="output", job_id=kept)["stdout"] == gateway.output("echo mine")


def test_cpu(gateway, greed, app):
    for client in gateway, *[greed.client] * 12:
        client.exec("exec sleep 1000", background=True)
    levels = "cat /proc/[0-9]*/stat | awk '/sleep/ { print $19 }' | sort -n | xargs"
    until(lambda: gateway.output(levels) == "0 0 2 4 6 8 10 12 14 16 18 19 19\n")


def test_streams_count_from_the_handshake(gateway, greed, app):
    gateway.output("true")
    usual = gateway.memory_kb
    for _ in range(400):
        greed.stream(b" " * (2**21 - 1), missing=1)
    assert gateway.memory_kb - usual < 100000
    assert gateway.cli("exec", "web", "echo", "hi").stdout == "hi\n"
    greed.close()
    until(lambda: gateway.metric("sidebox_open_calls") == 0)
    assert [greed.stream(b"", missing=1) for _ in range(257)] == [101] * 256 + [429]


@pytest.mark.slow
def test_clients_whose_network_vanishes_lose_their_jobs(engine, daemons, app, tmp_path):
    (tmp_path / "resolv.conf").touch()
    program = within_network_of(engine, tmp_path / "resolv.conf")
    gateway = daemons.gateway("--listen=0.0.0.0:0", program=program, ready=False)
    gateway.within, lost = engine.in_network, gateway.using(gateway.key)
    lost.within, lost.url = engine.in_network, gateway.url.replace("0.0.0.0", "127.0.0.2")
    gateway.url = gateway.url.replace("0.0.0.0", "127.0.0.1")

    def jobs():
        return set(re.findall(r"100\d", " ".join(gateway.processes())))

    with contextlib.ExitStack() as stack:
        for client, command, output in [
            (lost, "exec sleep 1001", subprocess.DEVNULL),
            (lost, "exec yes 1002", subprocess.PIPE),
            (gateway, "exec sleep 1003", subprocess.DEVNULL),
            (gateway, "exec yes 1004", subprocess.PIPE),  # as into a pager
        ]:
            words = "exec", "--timeout=none", "web", "sh", "-c", command
            stack.callback(stack.enter_context(client.spawn_cli(*words, program=program, stdout=output)).kill)
        stack.callback(lost.begin("exec_command", command="exec sleep 1005").close)
        until(lambda: len(jobs()) == 5)
        engine.inside("iptables", "-I", "INPUT", "-d", "127.0.0.2", "-j", "DROP")
        stack.callback(engine.inside, "iptables", "-D", "INPUT", "-d", "127.0.0.2", "-j", "DROP")
        until(lambda: jobs() <= {"1002", "1003", "1004"}, 90, pause=1)
        until(lambda: jobs() == {"1003", "1004"}, 90, pause=1)
