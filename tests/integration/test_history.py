"""An app's identity, its history, its previous logs, and what a project has on the host."""
import json
import re
import sqlite3

from harness import on_both_engines, until
from harness.changes import listed
from harness.daemons import ADMIN_KEY, OPERATE_KEY, READ_KEY

LAST_WORDS = "trap 'echo bye $PASSWORD; exit' TERM; echo hello $N; sleep 1000 & wait"


def events(client, **arguments):
    return client.call("history", **arguments)["events"]


def kinds(client, **arguments):
    return [event["kind"] for event in reversed(events(client, **arguments))]


def differences(event):
    return {one["field"]: (one["from"], one["to"]) for one in event["differences"]}


@on_both_engines
def test_revision_differs_from_the_one_before_and_shows_no_secret(engine, gateway, project):
    engine.import_busybox("busybox:2", "ENV VERSION=2")
    top = {"volumes": {"data": {}}, "networks": {"front": {}, "back": {}}}
    first = {
        "environment": {"MODE": "a", "OLD": "1", "PASSWORD": "plum-4-anvil"},
        "networks": ["front", "back"],
    }
    project.up(top, web=first)
    until(lambda: "started" in kinds(gateway))
    second = first | {
        "image": "busybox:2",
        "environment": {"MODE": "b", "PASSWORD": "reed-5-copper"},
        "command": ["sh", "-c", "sleep 1000", "--token=fern-6-marble"],
        "mem_limit": "64m",
        "volumes": ["data:/data"],
    }
    project.up(top, web=second)
    reader = gateway.using(READ_KEY)
    new, old = (event for event in events(reader, app="web") if "revision" in event)
    assert (old["revision"], old["differences"], new["revision"], new["app"]) == (1, [], 2, "shop-web-1")
    found = differences(new)
    assert found.pop("image_id") and found.pop("command")[1].endswith("}")
    before, after = found.pop("env.PASSWORD")
    assert re.fullmatch(r"\*{4}\{\w{6}\}", after) and before != after
    assert found == {
        "image": ("busybox", "busybox:2"),
        "memory": (None, "64 MiB"),
        "mounts./data": (None, "volume shop_data"),
        "env.MODE": ("a", "b"),
        "env.OLD": ("1", None),
        "env.VERSION": (None, "2"),
    }
    [for_writer, _] = (event for event in events(gateway) if "revision" in event)
    assert differences(for_writer)["env.PASSWORD"] == ("****", "****")
    shown = json.dumps([events(gateway.using(key)) for key in (READ_KEY, OPERATE_KEY, ADMIN_KEY)])
    printed = gateway.cli("history", "-p", "shop").stdout
    assert "env.MODE: a -> b" in printed and not re.search("plum|reed|fern", shown + printed)

    engine.compose(project.file, "up", "-d", "--force-recreate")
    again = next(event for event in events(reader) if event["kind"] == "created")
    assert (again["revision"], again["differences"]) == (2, [])
    engine.docker("update", "--pids-limit=50", "shop-web-1")
    assert differences(events(reader)[0]) == {"pids": (None, "50")}


@on_both_engines
def test_ends_are_told_apart(engine, gateway, tmp_path):
    health = "--health-cmd=test ! -e /sick", "--health-interval=100ms", "--health-retries=1"
    engine.app(*health, name="web", command="trap : HUP; while :; do sleep 1000 & wait; done")
    until(lambda: "health" in kinds(gateway))
    engine.shell("web", "touch /sick")
    until(lambda: events(gateway)[0].get("health") == "unhealthy")
    engine.docker("kill", "-sHUP", "web")
    engine.docker("stop", "web")
    engine.docker("rm", "web")
    story = ["created", "started", "health", "health", "signalled", "stopped", "removed"]
    until(lambda: kinds(gateway, app="web") == story)

    engine.app("--restart=on-failure:3", name="looping", command="sleep 0.1; exit 4")
    until(lambda: engine.state("looping") == "exited" and engine.inspect("looping")["RestartCount"] == 3)
    exit, *rest = events(gateway, app="looping")
    assert (exit["exit_code"], exit["oom_killed"], exit["count"], len(rest)) == (4, False, 4, 2)
    assert events(gateway, app="looping", since=exit["time"]) == [exit]
    assert gateway.call("history", app="looping", limit=1)["truncated"]
    assert gateway.refusal("history", app="none").code == "app_not_found"


def test_oom_kill_is_remembered_after_the_engine_has_forgotten(engine, gateway):
    script = (
        "[ -e /ran ] && exec sleep 1000; touch /ran; until [ -e /go ]; do sleep 0.05; done; tail /dev/zero"
    )
    engine.app(
        "-m=8m", "--memory-swap=8m", "--restart=always", name="web", command=f"{script}; sleep 0.3; exit 9"
    )
    until(lambda: "started" in kinds(gateway))
    engine.shell("web", "touch /go")
    until(lambda: engine.inspect("web")["RestartCount"] and engine.state("web") == "running")
    for _ in range(260):
        engine.api("POST", "/containers/web/exec", {"Cmd": ["true"]})
    [exit] = (event for event in events(gateway) if event["kind"] == "exited")
    assert (exit["exit_code"], exit["oom_killed"]) == (9, True)
    assert [found["kind"] for found in gateway.call("diagnose")["findings"]] == ["oom_killed"]


def test_what_happened_while_the_gateway_was_down_is_caught_up(engine, daemons):
    first = daemons.gateway()
    for name in "stopped", "crashed", "replaced", "same":
        engine.app("-eN=1", name=name, command="until rm /crash; do sleep 0.05; done 2>/dev/null; exit 3")
    until(lambda: kinds(first).count("started") == 4)
    first.stop()
    engine.docker("stop", "stopped")
    engine.shell("crashed", "touch /crash")
    engine.docker("wait", "crashed")
    engine.docker("start", "crashed")
    engine.docker("rm", "-f", "replaced")
    engine.app("-eN=2", name="replaced")

    gateway = daemons.gateway()
    assert kinds(gateway, app="same") == ["created", "started"]
    until(lambda: kinds(gateway, app="stopped")[2:] == ["stopped"])
    assert kinds(gateway, app="crashed")[2:] == ["exited", "started"]
    assert events(gateway, app="crashed")[1]["exit_code"] == 3
    until(lambda: kinds(gateway, app="replaced")[2:] == ["stopped", "removed", "created", "started"])
    assert differences(events(gateway, app="replaced")[1])["env.N"] == ("1", "2")


def test_changes_activity_and_history_follow_the_app_and_not_its_name(engine, gateway, admin):
    def activity(app):
        return [item["tool"] for item in admin.ask(f"activity?app={app}")["activity"]]

    engine.import_busybox("other")
    engine.app("-v", "data:/data", name="web")
    change = gateway.call("write_file", path="/data/file", content="mine", reason="a test")["change"]["id"]
    assert activity("web") == ["sandbox_write_file"]
    engine.docker("rename", "web", "shop")
    engine.app(name="web")
    assert [one["id"] for one in listed(gateway, app="shop")] == [change]
    assert "sandbox_write_file" in activity("shop") and "sandbox_write_file" not in activity("web")
    assert listed(gateway, app="web") == [] and kinds(gateway, app="web") == ["created", "started"]

    engine.docker("rm", "-f", "shop", "web")
    engine.app("-v", "data:/data", name="shop", image="other")
    [told] = (event for event in events(gateway, app="shop") if event["kind"] == "change")
    assert (told["change_id"], told["reason"], told["paths"]) == (change, "a test", ["/data/file"])
    assert gateway.call("undo", change_id=change)["app"] == "shop"

    engine.docker("rm", "-f", "shop")
    engine.app("-v", "/etc/hostname:/name:ro", name="shop")
    assert listed(gateway, app="shop") == [] and kinds(gateway, app="shop") == ["created", "started"]
    assert gateway.refusal("changes", app="shop", change_id=change).code == "not_found"
    assert gateway.refusal("read_logs", app="shop", previous=True).code == "not_found"


def test_image_cannot_claim_another_apps_history(engine, gateway, project):
    project.up(web={"environment": {"MODE": "a"}})
    until(lambda: "started" in kinds(gateway))
    engine.docker("commit", "shop-web-1", "forged")
    engine.app("--label=sandbox.enabled=yes", name="thief", image="forged")
    assert kinds(gateway, app="thief") == ["created", "started"]
    assert kinds(gateway, app="shop-web-1") == ["created", "started"]


@on_both_engines
def test_previous_logs_outlast_their_container_and_the_gateway(engine, daemons, project):
    def up(number):
        command = ["sh", "-c", LAST_WORDS.replace("$", "$$")]
        project.up(
            web={
                "command": command,
                "stop_signal": "TERM",
                "environment": {"N": number, "PASSWORD": f"plum-{number}-anvil"},
            }
        )

    first = daemons.gateway()
    up(1)
    until(lambda: first.call("read_logs")["logs"])
    assert "knows no container" in first.refusal("read_logs", previous=True).message
    engine.docker("stop", "shop-web-1")
    up(2)
    first.stop()
    gateway = daemons.gateway()
    assert gateway.call("read_logs", previous=True)["logs"] == "hello 1\nbye ****\n"
    assert gateway.call("read_logs", previous=True, contains="plum")["logs"] == ""
    assert (
        gateway.call("read_logs", project="shop", previous=True, tail=1)["logs"] == "shop-web-1 | bye ****\n"
    )
    assert re.fullmatch(
        r"20\S+Z hello 1\n", gateway.cli("logs", "--previous", "-t", "--contains=HELLO").stdout
    )
    assert gateway.cli("logs", "web").stdout == "hello 2\n"


def test_project_shows_only_what_its_key_reaches(engine, daemons, keys, project):
    key = keys.create("web", "read", "--apps=shop-web-*")
    gateway = daemons.gateway("--keys-file", keys.path)
    engine.import_busybox("busybox:2", "ENV VERSION=2")
    top = {"volumes": {"old": {}, "new": {}, "shared": {}, "private": {}}, "networks": {"back": {}}}
    vault = {"volumes": ["shared:/shared", "private:/private"], "networks": ["back"]}
    project.up(top, web={"volumes": ["old:/data", "/scratch"]}, vault=vault)
    engine.shell("shop-web-1", "head -c 5000 /dev/zero >/data/file")
    until(lambda: "started" in kinds(gateway, app="web"))
    project.up(top, web={"image": "busybox:2", "volumes": ["new:/data", "shared:/shared"]}, vault=vault)
    engine.docker("volume", "create", "stranger")
    engine.docker("rm", "-f", "shop-vault-1")
    engine.container("-v", "shop_private:/private", "-v", "shop_shared:/shared", name="vault")
    until(lambda: kinds(gateway, app="web").count("created") == 2)

    found = gateway.using(key).call("inspect_app", project="shop")
    volumes = {volume["name"][:5] == "shop_" and volume["name"]: volume for volume in found["volumes"]}
    assert set(volumes) == {"shop_old", "shop_new", "shop_shared", False}
    old = volumes["shop_old"]
    assert (old["size_bytes"], old["used_by"], old["last_used_by"]) == (5000, [], "shop-web-1")
    assert volumes["shop_shared"]["used_by"] == [{"app": "shop-web-1", "path": "/shared"}]
    assert found["networks"] == [{"name": "shop_default", "apps": ["shop-web-1"]}]
    assert [(image["image"], image["revision"]) for image in found["images"]] == [("busybox", 1)]
    assert [(app["service"], app["image"]) for app in found["apps"]] == [("web", "busybox:2")]
    seen = [found, *(gateway.using(key).call(tool, project="shop") for tool in ("history", "diagnose"))]
    assert "vault" not in json.dumps(seen) and "vault" in json.dumps(events(gateway, project="shop"))
    assert gateway.using(key).refusal("history", app="shop-vault-1").code == "app_not_found"
    assert json.loads(gateway.using(key).cli("inspect", "-p", "shop").stdout)["images"] == found["images"]


def test_history_is_bounded(engine, daemons, tmp_path):
    gateway = daemons.gateway("--state-dir", tmp_path / "kept")
    app = engine.app(name="web", command=["sleep", "1000"])
    for limit in range(100, 125):
        engine.api("POST", f"/containers/{app}/update", {"PidsLimit": limit})
        assert events(gateway, limit=2)[0]["kind"] in ("updated", "started")
    for _ in range(210):
        engine.api("POST", f"/containers/{app}/kill?signal=HUP")
    until(lambda: kinds(gateway, limit=500) == ["updated"] * 20 + ["signalled"] * 200)
    gateway.stop()
    assert sqlite3.connect(tmp_path / "kept/state.db").execute(
        "SELECT count(*) FROM revisions"
    ).fetchone() == (21,)

    forgetful = daemons.gateway("--state-dir", tmp_path / "kept", "--keep=1s")
    until(lambda: kinds(forgetful, limit=500) == ["updated"] * 20)
    engine.docker("rm", "-f", app)
    until(lambda: forgetful.request("POST", "/v1/tools/sandbox_history", {"app": "web"}).status == 404)


def test_last_words_of_a_container_that_removes_itself_are_kept(engine, gateway):
    engine.app(
        "--rm", name="web", command="until [ -e /end ]; do sleep 0.05; done; echo FATAL; sleep 0.2; exit 2"
    )
    until(lambda: "started" in kinds(gateway))
    engine.shell("web", "touch /end")
    until(lambda: engine.state("web") == "absent" and kinds(gateway, app="web")[-1] == "removed")
    engine.app(name="web")
    assert gateway.call("read_logs", previous=True)["logs"] == "FATAL\n"


def test_removed_app_is_told_once_by_two_gateways_of_one_host(engine, daemons, app):
    far = daemons.gateway("--state-dir", daemons.folder / "far")
    near = daemons.gateway("--peers", far.url)
    change = near.call("write_file", path="/data/file", content="x")["change"]["id"]
    far.call("history")
    engine.docker("rm", "-f", app)
    until(lambda: "removed" in kinds(far, app="web"))
    until(lambda: kinds(near, app="web") == ["created", "started", "change", "stopped", "removed"])
    assert events(near, app="web")[2]["change_id"] == change


def test_first_lines_of_an_app_that_runs_already_are_fetched_at_once(engine, proxy, daemons):
    engine.app(name="web", command="echo hello; exec sleep 1000")
    front = proxy()
    daemons.gateway(host=front.host)
    until(lambda: any(exchange.path.endswith("/logs") for exchange in front.seen), 20)  # a round is 30 s
