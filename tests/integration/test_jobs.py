"""Commands: how they run, what they return, and how they end."""
import base64
import os
import random
import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import on_both_engines, until
from harness.daemons import Refused
from harness.engine import FETCH, sandbox_name, started_at

STUBBORN = "trap '' TERM; setsid sh -c 'trap \"\" TERM; sleep 1001' & (setsid sleep 1002 &); sleep 1003"


@pytest.fixture(params=["recorded", pytest.param("unrecorded", marks=pytest.mark.soak)])
def gateway(daemons, request):
    """Every test here must also pass with BusyBox's shell, and with recording off."""
    return daemons.gateway(*(() if request.param == "recorded" else ("--undo=off", "--image=busybox")))


def has_all_three(gateway):
    return {"sleep 1001", "sleep 1002", "sleep 1003"} <= set(gateway.processes())


@on_both_engines
def test_fifty_first_calls_make_one_sandbox(engine, daemons, app):
    gateways = daemons.gateway(), daemons.gateway()
    with ThreadPoolExecutor(50) as pool:
        outputs = list(pool.map(lambda i: gateways[i % 2].output(f"echo {i}"), range(50)))
    assert outputs == [f"{i}\n" for i in range(50)]
    assert len(engine.sandboxes()) == sum(len(gateway.lines(action="create")) for gateway in gateways) == 1


@on_both_engines
def test_gateway_follows_the_app_by_itself(engine, gateway, app):
    gateway.output("echo kept >note")
    for verb, target in ("stop", sandbox_name(app)), ("restart", app):
        engine.docker(verb, target)
        assert gateway.output(f"cat note; {FETCH}").startswith("kept\nroot:")
    engine.docker("kill", app)
    refusal = gateway.refusal("exec_command", command="true")
    assert (refusal.status, refusal.code) == (409, "app_not_running")
    assert "exit code 137" in refusal.message and "rescue" in refusal.message
    engine.docker("rm", app)
    engine.app(name="web")
    assert gateway.output("ls", app="web") == ""


def test_call_on_a_live_link_asks_the_engine_nothing(proxy, daemons, app):
    watch = proxy()
    gateway = daemons.gateway(host=watch.host)
    gateway.output("true")
    gateway.output("true")
    until(lambda: any(item.path.endswith("/logs") for item in watch.seen))  # history's own, a second in
    before = len(watch.seen)
    for _ in range(20):
        gateway.output("true", app="web")
    assert [item.path for item in watch.seen[before:] if item.path != "/containers/json"] == []


def test_commands_behave_as_under_sh(engine, gateway, app):
    commands = [
        "echo 'a  b' \"c  $((1 + 2))\" \\$x `echo d`",
        "printf '%s\\n' \"it's\" 'ü𝄞' $# $0",
        "exit 143",
        "cat <<E\n$PWD\n\tx\nE",
        "echo out; echo err >&2; false",
        "if",
        "no-such-program",
        "cat",
        " ",
        "yes | head -n 1",
        "-x",
        "umask; trap",
        "echo a >/dev/stderr; echo b >/dev/stdout",
    ]
    shell = gateway.output("echo $0").strip()
    for command in commands:
        ours = gateway.exec(command)
        theirs = engine.docker("exec", sandbox_name(app), shell, "-c", "--", command, check=False)
        assert (ours["exit_code"], ours["stdout"], ours["stderr"], ours["timed_out"], ours["signal"]) == (
            theirs.returncode,
            theirs.stdout,
            theirs.stderr,
            False,
            None,
        ), command
    for length in 119980, 131072, 1000000:
        assert (
            gateway.output(f"x='{'é' * (length // 2)}'; echo $# $(printf %s \"$x\" | wc -c)")
            == f"0 {length}\n"
        )
    assert gateway.refusal("exec_command", command="#" * (2**20 + 1)).code == "too_large"
    killed = gateway.exec("kill -TERM $$")
    assert (killed["exit_code"], killed["signal"], killed["timed_out"]) == (143, "SIGTERM", False)


def test_arguments(engine, gateway):
    engine.app("--user=web")
    assert (
        gateway.output('echo "$PWD $A"; cat', cwd="/etc", env=['A=x="y $z'], stdin="in") == '/etc x="y $z\nin'
    )
    assert gateway.output("id -u; id -g", user="app") == "1234\n4321\n"
    assert gateway.output("id -u; id -G", user="7:8") == "7\n8\n"
    assert "out of memory" in gateway.exec("tail /dev/zero", max_memory_mb=20)["stderr"]
    assert gateway.exec("while :; do :; done", max_cpu_seconds=1)["signal"] == "SIGXCPU"
    assert "did you mean timeout_seconds" in gateway.exec("true", timeout_second=1)["warning"]
    for wrong in (
        {"cwd": "/nowhere"},
        {"env": ["A"]},
        {"user": "x y"},
        {"timeout_seconds": "soon"},
        {"stdin": "!", "stdin_encoding": "base64"},
        {"encoding": "hex"},
        {"command": "a\0b"},
    ):
        refusal = gateway.refusal("exec_command", **{"command": "true", **wrong})
        assert refusal.code == "invalid_argument" and next(iter(wrong)) in refusal.message


def test_bytes_and_text(gateway, app):
    data = bytes(range(256)) + random.Random(1).randbytes(500000)
    sent = {"stdin": base64.b64encode(data).decode(), "stdin_encoding": "base64", "max_output_bytes": 2**20}
    assert base64.b64decode(gateway.output("cat", encoding="base64", **sent)) == data
    gateway.output("cat", **sent).encode()  # a lone surrogate would fail here
    assert gateway.output(r"printf 'a\0\377\355\240\200z'") == "a\0" + "\ufffd" * 4 + "z"
    for most in range(20, 28):
        assert "\ufffd" not in gateway.output("yes 𝄞é | head -n 50", max_output_bytes=most)


def test_long_output_is_cut_and_can_be_read_on(gateway, app):
    whole = "".join(f"{i}\n" for i in range(1, 100001))
    result = gateway.exec("seq 100000")
    head, marker, tail = result["stdout"].partition("\n[... ")
    assert result["truncated"] and len(result["stdout"]) < 10500 and "sandbox_job" in tail
    assert whole.startswith(head) and tail.endswith("99999\n100000\n")
    read = ""
    while len(read) < len(whole):
        page = gateway.call(
            "job", action="output", job_id=result["job_id"], stdout_offset=len(read), max_output_bytes=200000
        )
        read += page["stdout"]
        assert page["stdout_offset"] == len(read)
    assert read == whole


@on_both_engines
def test_timeout_leaves_no_descendant(gateway, app):
    gateway.output("true")
    call = gateway.begin("exec_command", command=f"echo begun; {STUBBORN}", timeout_seconds=0.5)
    result = gateway.finish(call)
    assert (result["timed_out"], result["signal"], result["stdout"]) == (True, "SIGKILL", "begun\n")
    assert gateway.processes() == []


def test_hang_up_leaves_no_descendant(gateway, app):
    call = gateway.begin("exec_command", command=STUBBORN)
    until(lambda: has_all_three(gateway))
    call.close()
    until(lambda: gateway.processes() == [])


def test_server_left_behind_lives_until_it_is_killed(gateway, app):
    result = gateway.exec("httpd -f -p 9999 -h /etc & setsid sleep 1000 &", timeout_seconds=2)
    assert (result["running"], result["exit_code"], result["has_children"]) == (False, 0, True)
    assert gateway.exec("sleep 10", timeout_seconds=2.2)["timed_out"]  # so its own limit has passed
    assert "root:" in gateway.output("wget -qO- localhost:9999/passwd")
    assert result["job_id"] in [job["job_id"] for job in gateway.call("job", action="list")["jobs"]]
    gateway.call("job", action="kill", job_id=result["job_id"])
    assert gateway.processes() == []


def test_background_job_takes_input(gateway, app):
    job = {"job_id": gateway.exec("cat", background=True, stdin="a")["job_id"]}
    assert gateway.call("job", action="input", stdin="b", **job)["running"]
    result = gateway.call("job", action="input", stdin="c", close_stdin=True, wait_seconds=30, **job)
    assert (result["stdout"], result["exit_code"]) == ("abc", 0)
    assert gateway.refusal("job", action="input", stdin="d", **job).code == "invalid_argument"
    assert gateway.refusal("job", action="output", job_id="0" * 20).code == "not_found"


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_job_outlives_the_gateway(daemons, app, end):
    first = daemons.gateway()
    waited = first.exec("until [ -e go ]; do usleep 20000; done; echo done", wait_seconds=0.1)
    assert waited["running"] and waited["exit_code"] is None
    call = first.begin("exec_command", command="sleep 1000")
    until(lambda: "sleep 1000" in first.processes())
    getattr(first, end)()
    call.close()
    second = daemons.gateway()
    second.output("touch go")
    assert second.call("job", action="output", job_id=waited["job_id"], wait_seconds=30)["stdout"] == "done\n"
    assert "sleep 1000" in second.processes()


def test_job_outlives_its_link(proxy, daemons, app):
    cutter = proxy()
    gateway = daemons.gateway(host=cutter.host)
    call = gateway.begin(
        "exec_command", command="echo >>runs; until [ -e go ]; do usleep 20000; done; wc -l <runs"
    )
    until(lambda: gateway.exec("test -e runs")["exit_code"] == 0)
    cutter.cut("/start")
    until(lambda: gateway.metric("sidebox_links_opened_total") == 2)
    gateway.output("touch go")
    assert gateway.finish(call)["stdout"] == "1\n"


@on_both_engines
def test_job_lost_with_its_sandbox_is_not_run_again(engine, gateway, app):
    background = gateway.exec("sleep 1000", background=True)["job_id"]
    call = gateway.begin("exec_command", command="echo >>/data/runs; sleep 1001")
    until(lambda: "sleep 1001" in gateway.processes())
    engine.docker("restart", app)
    with pytest.raises(Refused, match="409 sandbox_restarted"):
        gateway.finish(call)
    assert gateway.refusal("job", action="output", job_id=background).code == "sandbox_restarted"
    assert gateway.output("wc -l </data/runs") == "1\n"


@pytest.mark.slow
def test_frozen_runner_is_answered_for_and_restarted(engine, gateway, app):
    gateway.output("touch kept")
    before = engine.sandbox(app)
    os.kill(host_pid(before), signal.SIGSTOP)
    assert gateway.exec("true", timeout_seconds=0.1)["timed_out"]
    until(lambda: started_at(engine.sandbox(app)) > started_at(before))
    assert gateway.output("ls") == "kept\n"


def host_pid(container):
    """The Engine's process numbers are those of its own namespace."""
    for pid in filter(str.isdigit, os.listdir("/proc")):
        try:
            if (
                container["Id"] in open(f"/proc/{pid}/cgroup").read()
                and open(f"/proc/{pid}/status").read().split("NSpid:")[1].split("\n")[0].split()[-1] == "1"
            ):
                return int(pid)
        except OSError:
            continue
    raise AssertionError("the container has no first process")


@pytest.mark.parametrize(
    "damage",
    [
        "rm /.sidebox/runner",
        "rm /.sidebox/run/socket",
        r"rm /.sidebox/runner; printf '#!/bin/sh\nprintf \"\\0\\0\\0\\0\\0\\0\\0\\0\\1\"; "
        r"cat' >/.sidebox/runner; chmod +x /.sidebox/runner",
    ],
)
def test_missing_or_old_runner_is_put_in_again(daemons, app, damage):
    daemons.gateway().output(f"touch kept; {damage}")
    gateway = daemons.gateway()
    assert gateway.output("ls") == "kept\n"
    assert len(gateway.lines(action="restart")) == 1


@on_both_engines
def test_out_of_memory_is_reported_and_survived(engine, gateway):
    engine.app(labels={"memory": "32m"})
    bystander = gateway.exec("sleep 1000", background=True)["job_id"]
    result = gateway.exec("tail /dev/zero | cat")
    assert (result["oom_killed"], result["exit_code"]) == (True, 0) and "sandbox.memory" in result["note"]
    assert not gateway.exec("kill -9 $$")["oom_killed"]
    assert gateway.call("job", action="output", job_id=bystander)["running"]


@on_both_engines
def test_used_up_pids_are_recovered(engine, gateway):
    engine.app(labels={"pids": "30"})
    job = gateway.exec(
        "(while :; do sleep 1000 & done) 2>/dev/null; exec 2>/dev/null; "
        "(sleep 1000 & sleep 1000 & wait); exec sleep 1000",
        background=True,
    )["job_id"]

    def is_full():
        try:
            gateway.exec("exec sleep 1000", background=True)
        except Refused as refusal:
            return refusal

    assert "sandbox.pids" in until(is_full).message
    gateway.call("job", action="kill", job_id=job)
    assert gateway.output("echo alive") == "alive\n"


def test_limits_on_jobs(gateway, app):
    first = gateway.exec("true")["job_id"]
    for _ in range(66):
        gateway.exec("true")
    assert gateway.call("job", action="output", job_id=first)["exit_code"] == 0, "the runner has forgotten it"
    for _ in range(140):
        gateway.exec("true")
    assert "no longer kept" in gateway.refusal("job", action="output", job_id=first).message
    for _ in range(64):
        gateway.exec("exec sleep 1000", background=True)
    assert gateway.refusal("exec_command", command="true").status == 429


@on_both_engines
def test_floods_cost_the_gateway_and_the_app_nothing(engine, gateway, app):
    gateway.output("true")
    deaf = gateway.connect()
    deaf.sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    deaf.request(
        "POST",
        "/v1/tools/sandbox_exec_command",
        '{"command":"yes | head -c 2000000",' '"max_output_bytes":1000000}',
        {"Authorization": f"Bearer {gateway.key}"},
    )
    stream = gateway.spawn_cli("exec", "web", "yes", stdout=-1)
    stream.stdout.read(1)
    calls = [gateway.begin("exec_command", command="yes flood") for _ in range(20)]

    def floods():
        return [
            job["job_id"] for job in gateway.call("job", action="list")["jobs"] if "flood" in job["command"]
        ]

    until(lambda: len(floods()) == 20)
    before = gateway.memory_kb
    for job in floods():
        until(
            lambda: gateway.call(
                "job", action="output", job_id=job, max_output_bytes=0, stdout_offset=2**40
            )["stdout_offset"]
            > 5e6
        )
    assert gateway.memory_kb - before < 20000
    # A frozen container would never stop; how long a stop takes is in the benchmark.
    engine.docker("stop", app, timeout=20)
    until(lambda: engine.state(sandbox_name(app)) == "exited")
    for connection in deaf, *calls:
        connection.close()
    stream.kill()
    stream.communicate()


def test_a_job_inherits_nothing_from_the_one_before(gateway, app):
    describe = "env | sort; id; ulimit -d; ulimit -t; ls /proc/self/fd; cat /proc/self/oom_score_adj"
    first = gateway.output(describe)
    for _ in range(3):
        gateway.output(
            "true", cwd="/etc", env=["PATH=/x", "A=b"], user="5", max_memory_mb=9, max_cpu_seconds=9
        )
        assert gateway.output(describe) == first
    until(
        lambda: len(gateway.call("list_processes", **{"from": "sandbox"})["processes"]) == 2
    )  # runner and link


def test_signals_from_a_job_end_no_other_job(gateway, app):
    bystander = gateway.exec("exec sleep 1000", background=True)["job_id"]
    keeper = gateway.output("setsid sleep 1001 & kill 1; echo $PPID")
    gateway.output(f"kill -9 {keeper}")
    until(lambda: gateway.processes() == ["sleep 1000"])
    assert gateway.call("job", action="output", job_id=bystander)["running"]


def test_stream_that_loses_its_link_ends_its_job(proxy, daemons, app):
    between = proxy()
    gateway = daemons.gateway(host=between.host)
    stream = gateway.spawn_cli("exec", "--timeout=none", "web", "sleep", "777")
    until(lambda: "sleep 777" in gateway.processes())
    between.cut("/start")
    assert stream.wait(30) == 125
    until(lambda: gateway.processes() == [])


def test_kept_output_fits_in_a_small_sandbox(engine, gateway):
    app = engine.app(labels={"memory": "16m"})
    gateway.output("true")
    before = engine.sandbox(app)["State"]["StartedAt"]
    for _ in range(40):
        result = gateway.exec("seq 200000")
        assert result["exit_code"] == 0 and result["stdout"].endswith("200000\n")
    for _ in range(20):
        job = gateway.exec("seq 200000; seq 200000 >&2; echo done; exec sleep 1000", background=True)[
            "job_id"
        ]
        until(lambda: gateway.call("job", action="output", job_id=job)["stdout"].endswith("done\n"))
    assert engine.sandbox(app)["State"]["StartedAt"] == before


def test_apps_user_is_looked_up_once_for_each_run(engine, proxy, daemons):
    app, between = engine.app("--user=web"), proxy()
    gateway = daemons.gateway(host=between.host)
    assert gateway.output("id -u", user="app") == "1234\n"
    asked = len(between.seen)
    assert gateway.output("id -u", user="app") == "1234\n"
    assert not any(exchange.path.endswith("/archive") for exchange in between.seen[asked:])
    engine.docker("exec", "-u0", app, "sed", "-i", "s/1234/77/", "/etc/passwd")
    engine.docker("restart", app)
    until(lambda: gateway.output("id -u", user="app") == "77\n")
