"""sandbox_diagnose and the figures under it, on small apps. test_incidents.py has real software."""
import json
import re

from harness import on_both_engines, sidebox, until
from harness.daemons import READ_KEY

SLEEP = "exec sleep 1000"


def kinds(client, **arguments):
    return {
        (found["app"], found["kind"]): found for found in client.call("diagnose", **arguments)["findings"]
    }


@on_both_engines
def test_states_are_told_apart_worst_first(engine, gateway):
    engine.app("--restart=always", name="looping", command="echo cannot open hunter-22-x; exit 4")
    engine.app("-eDB_PASSWORD=hunter-22-x", name="failed", command="echo denied for hunter-22-x; exit 2")
    engine.app("-m=8m", "--memory-swap=8m", name="greedy", command=["tail", "/dev/zero"])
    engine.app(name="done", command="true")
    engine.app(
        "--health-cmd=echo no pulse; false", "--health-interval=100ms", "--health-retries=1", name="sick"
    )
    engine.docker("stop", engine.app(name="stopped"))
    engine.docker("pause", engine.app(name="paused"))
    engine.docker("start", engine.app(name="absent", command=["/none"], verb=["create"]), check=False)
    until(lambda: engine.inspect("looping")["RestartCount"] >= 2 and engine.state("greedy") == "exited")
    until(lambda: engine.inspect("sick")["State"]["Health"]["Status"] == "unhealthy")

    found = kinds(gateway.using(READ_KEY))
    assert [key for key in found if key != ("greedy", "oom_killed")] == [
        ("absent", "start_failed"),
        ("looping", "crash_loop"),
        ("failed", "exited"),
        ("greedy", "exited"),
        ("stopped", "stopped"),
        ("paused", "paused"),
        ("sick", "unhealthy"),
        ("failed", "log_errors"),
        ("looping", "log_errors"),
    ]
    # The Engine itself can miss the kernel's notice when the first process is the one killed.
    assert (("greedy", "oom_killed") in found) == engine.inspect("greedy")["State"]["OOMKilled"]
    assert found["failed", "exited"]["evidence"].endswith("Its last line: denied for ****")
    assert "no pulse" in found["sick", "unhealthy"]["evidence"]
    printed = gateway.cli("diagnose", "failed").stdout
    assert printed.startswith("failed: exited, exit code 2\n\nfailed: exited\n  It exited with code 2")


@on_both_engines
def test_resources_are_use_against_limit(engine, gateway):
    limits = "--cpus=0.1", "-m=64m", "--pids-limit=30", "--ulimit=nofile=50", "--tmpfs=/scratch:size=1m"
    script = (
        "head -c 1048576 /dev/zero >/scratch/a; sleep 1000 3<&0 4<&0 5<&0 6<&0 7<&0 8<&0 & yes >/dev/null"
    )
    engine.app(*limits, name="web", command=script)
    reader = gateway.using(READ_KEY)
    until(lambda: ("web", "cpu_throttled") in kinds(reader))
    resources = reader.call("inspect_app")["resources"]
    assert resources["cpu"]["limit"] == 0.1 and 0 < resources["cpu"]["used"] < 0.3
    assert 1 << 20 <= resources["memory"]["used"] < resources["memory"]["limit"] == 64 << 20
    assert (resources["descriptors"]["used"], resources["descriptors"]["limit"]) == (9, 50)
    assert {disk["path"]: disk["used"] for disk in resources["disks"]}["/scratch"] == 1 << 20
    listed = reader.call("list_processes")["processes"]
    assert resources["pids"] == {"used": len(listed), "limit": 30, "refused": 0}
    [sleeper] = (process for process in listed if process["command"] == "sleep 1000")
    assert (sleeper["app_pid"], sleeper["open_files"], sleeper["threads"]) == (
        resources["descriptors"]["app_pid"],
        9,
        1,
    )
    assert ("web", "disk_full") in kinds(reader)


def test_each_process_gets_its_own_app_pid(engine, gateway):
    app = engine.app(command="for n in $(seq 20); do sleep 10$n & sh -c 'sleep 2$0; :' $n & done; wait")
    until(lambda: len(engine.docker("top", app).stdout.splitlines()) == 62)
    inside = engine.shell(app, "ps -o pid,args").stdout
    listed = gateway.call("list_processes")["processes"]
    assert all(f" {process['app_pid']} {process['command'][:9]}" in inside for process in listed)


def test_only_apps_that_the_key_reaches_are_named_or_dialled(engine, daemons, tmp_path):
    listener = "while :; do nc -l -p 5432; echo dialled; done"
    engine.docker("network", "create", "shop")
    for name in "shop-db", "billing":
        engine.app("--network=shop", name=name, command=listener)
        engine.app("--network=shop", name=f"{name}-down", command="true")
        engine.app(name=f"{name}-apart", command=SLEEP)
    engine.docker("network", "connect", "--alias=ledger", "shop", "billing-apart")
    hosts = {
        "DB": "shop-db",
        "OLD": "shop-db-down",
        "FAR": "shop-db-apart",
        "TYPO": "shop-bd",
        "PAY": "billing",
    }
    variables = [f"-e{name}_URL=postgres://u:plum-4-anvil@{host}/x" for name, host in hosts.items()]
    variables += [
        "-eLEDGER_HOST=ledger",
        "-eLEDGER_PORT=1",
        "-eQUEUE_ADDR=shop-db:1",
        "-eCACHE_URL=redis://localhost",
    ]
    engine.app("--network=shop", *variables, name="shop-web", command=SLEEP)
    keys = tmp_path / "keys.json"
    key = sidebox("key", "create", "k", "--scope=read", "--apps=shop-*", "--keys-file", keys).stdout.strip()
    diagnosis = daemons.gateway("--keys-file", keys).using(key).call("diagnose")

    found = {one["evidence"].split()[0]: one["kind"] for one in diagnosis["findings"]}
    assert found == {
        "OLD_URL": "dependency_down",
        "FAR_URL": "other_network",
        "TYPO_URL": "unresolved_host",
        "QUEUE_ADDR": "cannot_connect",
        "CACHE_URL": "not_listening",
    }
    assert "billing" not in json.dumps(diagnosis) and "plum" not in json.dumps(diagnosis)
    until(lambda: "dialled" in engine.docker("logs", "shop-db").stdout)
    assert engine.docker("logs", "billing").stdout == ""


def test_changed_file_is_a_finding_until_the_app_is_told(engine, operator, tmp_path):
    (tmp_path / "conf/private").mkdir(parents=True)
    mounts = "-v", f"{tmp_path}/conf:/conf", "-v", f"{tmp_path}/conf/private:/conf/private"
    engine.app(*mounts, name="web", command="trap : HUP; while :; do sleep 1000 & wait; done")
    assert kinds(operator) == {}
    for name in "app.conf", "data.db", "private/withheld.conf":
        (tmp_path / "conf" / name).write_text("new")
    evidence = kinds(operator)["web", "files_changed"]["evidence"]
    assert "/conf/app.conf" in evidence and "data.db" not in evidence and "withheld" not in evidence
    operator.call("control_app", action="signal", signal="HUP", wait_seconds=0)
    assert kinds(operator) == {}


def test_logs_of_a_project_are_merged_and_their_repeats_grouped(engine, gateway):
    def service(name, script, project="shop"):
        app = engine.app(
            f"--label=com.docker.compose.project={project}",
            "-eTOKEN=reed-5-copper",
            name=name,
            command=script,
        )
        until(lambda: engine.state(app) == "exited")

    service(
        "api", "for n in $(seq 300); do echo GET /item/$n 200 in ${n}ms; done; echo GET /item/7 502 in 3ms"
    )
    service("db", "echo refused $TOKEN")
    service("other", "echo not this one", project="blog")
    grouped, *others = gateway.call("read_logs", project="shop")["logs"].splitlines()
    assert re.fullmatch(r"api \| GET /item/1 200 in 1ms \[300 times] \(\S+Z to \S+Z\)", grouped)
    assert others == ["api | GET /item/7 502 in 3ms", "db | refused ****"]
    assert gateway.call("read_logs", project="Shop", contains="refused")["lines"] == 1
    assert len(gateway.call("diagnose", project="shop")["apps"]) == 2
    for tool in "read_logs", "diagnose":
        assert gateway.refusal(tool, project="none").code == "app_not_found"


def test_name_is_resolved_through_the_apps_search_domains(engine, gateway):
    engine.docker("network", "create", "shop")
    engine.container("--network=shop", "--network-alias=db.shop.test")
    engine.app("--network=shop", "--dns-search=other.test", "--dns-search=shop.test", "-eDB_HOST=db")
    assert gateway.call("check_connectivity", target="db:8080")["reachable"] and kinds(gateway) == {}
