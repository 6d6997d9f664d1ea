"""sandbox_configure_app: the new container, the verdict, and the way back."""
import contextlib
import json
import threading
import time

import pytest

from harness import on_both_engines, soak_all_but, until
from harness.copies import die_at_every_write
from harness.daemons import DEPLOY_KEY, READ_KEY
from harness.registry import Registry
from harness.site import AT_ONCE, CHECK, await_step, stored_step, variables

EVERYTHING = """
services:
  web:
    image: shop:1
    container_name: front
    hostname: shopfront
    user: "0:50"
    restart: unless-stopped
    stop_grace_period: 3s
    labels: {sandbox.enabled: "true", team: shop}
    environment: {MODE: slow, GONE: soon, VERSION: "1"}
    ports: ["127.0.0.1:18080:8080"]
    expose: ["99"]
    mem_limit: 64m
    cpus: 0.5
    pids_limit: 100
    ulimits: {nofile: 500, nproc: 900}
    cap_drop: [NET_RAW]
    dns: [192.0.2.53]
    extra_hosts: ["far:192.0.2.1"]
    sysctls: {net.core.somaxconn: 300}
    tmpfs: [/scratch]
    logging: {driver: json-file, options: {max-size: 1m}}
    healthcheck: {test: "true", interval: 1s}
    volumes: ["data:/data", "./site:/site:ro", /anonymous]
    secrets: [token]
    configs: [{source: motd, target: /etc/motd}]
    links: [db:database]
    networks:
      default: {aliases: [www]}
      back: {ipv4_address: 192.0.2.200}
  db: {image: "shop:1", labels: [sandbox.enabled=true], networks: [default, back, extra]}
volumes: {data: }
networks:
  back: {ipam: {config: [{subnet: 192.0.2.128/25}]}}
  extra:
secrets: {token: {environment: PATH}}
configs: {motd: {content: welcome}}
"""


def comparable(container):
    """An inspect without what is generated, and with one spelling for what has several."""
    config, host = dict(container["Config"]), dict(container["HostConfig"])
    generated = ("config-hash", "replace", "depends_on")
    config["Labels"] = {key: value for key, value in config["Labels"].items() if not key.endswith(generated)}
    config["Env"] = sorted(config["Env"])
    host["Ulimits"] = sorted(host["Ulimits"] or [], key=str)
    for key in ("Binds", "Mounts"):
        host.pop(key, None)
    mounts = {(item["Destination"], item["Type"], item["Source"], item["RW"]) for item in container["Mounts"]}
    networks = {
        name: (set(item["Aliases"] or []) - {container["Id"][:12]}, item["IPAMConfig"] or {}, item["Links"])
        for name, item in container["NetworkSettings"]["Networks"].items()
    }
    return container["Name"], container["Image"], config, host, mounts, networks


@on_both_engines
def test_new_container_is_the_one_that_compose_makes_and_the_undo_the_old_one(engine, deployer, site):
    (site.folder / "site").mkdir()
    site.up(EVERYTHING)
    before, text = engine.inspect("front"), site.read()
    engine.shell("front", "echo kept >/anonymous/file")
    result = deployer.call(
        "configure_app",
        app="web",
        image="shop:2",
        env={"MODE": "fast", "NEW": "a $b"},
        unset_env=["GONE"],
        memory="128m",
        cpus=1,
        pids=200,
        shm_size="128m",
        open_files=600,
        command="httpd -f -p 8080",
        healthcheck={"test": "test -e /etc/motd", "retries": 5},
        volumes=["data:/moved", "uploads:/uploads"],
        networks=["extra"],
        **AT_ONCE,
    )
    assert (result["saved"], result["rolled_back"], result["left_behind"]) == (True, False, []), result
    ours = engine.inspect("front")
    fields = {item["field"] for item in result["differences"]}
    assert fields >= {"image", "env.NEW", "env.ONLY_IN_1", "mounts./moved", "networks", "open_files"}
    event = next(item for item in deployer.call("history", app="web")["events"] if item["kind"] == "created")
    assert event["differences"] == [
        {key: item[key] for key in ("field", "from", "to")} for item in result["differences"]
    ]
    files = "cat /anonymous/file /etc/motd; test -s /run/secrets/token"
    assert engine.shell("front", files).stdout == "kept\nwelcome"
    assert site.apps() == ["front", "shop-db-1"]

    site.up()
    theirs = engine.inspect("front")
    assert theirs["Id"] != ours["Id"] and comparable(ours) == comparable(theirs)

    undone = deployer.call("undo", change_id=result["change"]["id"])
    assert (undone["undone"], undone["ready"], site.read()) == (result["change"]["id"], True, text)
    assert comparable(engine.inspect("front")) == comparable(before)
    assert engine.shell("front", files).stdout == "kept\nwelcome"
    assert deployer.refusal("undo", change_id=result["change"]["id"]).code == "conflict"


def test_bad_update_is_found_and_rolled_back_for_good(engine, deployer, site):
    site.web(image="shop:1")
    deployer.call("history", app="web")
    site.web(image="shop:bad")
    finding = until(lambda: deployer.call("diagnose", project="shop")["findings"])[0]
    assert finding["fix"] == {
        "tool": "sandbox_configure_app",
        "arguments": {"app": "shop-web-1", "revision": "previous"},
    }
    done = deployer.cli("rollback", "web", "--check", CHECK, "--reason", "the update crashes")
    assert "configure previous" in deployer.cli("activity").stdout
    assert "+    image: shop:1\n" in done.stdout and "shop-web-1 is running and ready" in done.stdout
    site.compose("down")
    site.up()
    assert variables(engine.inspect("shop-web-1"))["VERSION"] == "1"
    assert deployer.using(READ_KEY).cli("changes").stdout.count("configure image") == 1


def test_tag_that_has_moved_is_rolled_back_by_the_images_id(engine, deployer, site):
    engine.docker("tag", "shop:1", "shop:latest")
    old = site.web(image="shop:latest")
    deployer.call("history", app="web")
    engine.docker("tag", "shop:2", "shop:latest")
    result = deployer.call("configure_app", app="web", memory="64m", **AT_ONCE)
    assert engine.inspect("shop-web-1")["Image"] == old["Image"] and "image: shop:latest" in site.read()
    assert "now means another image" in result["note"]
    site.up()
    assert deployer.call("configure_app", app="web", revision="previous", **AT_ONCE)["saved"]
    site.compose("down")
    site.up()
    assert engine.inspect("shop-web-1")["Image"] == old["Image"]


@on_both_engines
def test_container_that_fails_is_rolled_back_exactly(engine, deployer, site):
    old, text = site.web("restart: always", "volumes: [/anonymous]"), site.read()
    volumes = engine.volumes()
    site.await_serving()
    result = deployer.call("configure_app", app="web", image="shop:bad", volumes=["new:/new"], check=CHECK)
    assert (result["rolled_back"], result["ready"], result["saved"]) == (True, False, False)
    assert "version bad" in result["logs"] and "change" not in result
    assert (result["restored"]["ready"], result["restored"]["image_id"]) == (True, old["Image"])
    now = engine.inspect("shop-web-1")
    assert (now["Id"], now["HostConfig"], now["State"]["Running"]) == (old["Id"], old["HostConfig"], True)
    deployer.call("snapshot", action="remove", snapshot_id=result["snapshot_id"])
    assert (site.apps(), engine.volumes(), site.read()) == (["shop-web-1"], volumes, text)
    assert deployer.call("changes")["changes"] == []
    assert deployer.refusal("configure_app", app="web", revision="previous").code == "not_found"


def test_fix_in_two_steps_keeps_its_first(engine, deployer, site):
    site.web("environment: {BREAK: '1'}")
    until(lambda: engine.state("shop-web-1") == "exited")
    first = deployer.call("configure_app", app="web", env=["OTHER=1"])
    assert (first["ready"], first["rolled_back"], first["saved"]) == (False, False, True)
    worse = deployer.call("configure_app", app="web", command=["/missing"])
    assert worse["rolled_back"] and "/missing" in worse["error"] and engine.state("shop-web-1") == "exited"
    assert deployer.call("configure_app", app="web", unset_env="BREAK", check=CHECK)["ready_by"] == "check"


@pytest.mark.slow
def test_new_health_check_does_not_vouch_for_itself(engine, deployer, site):
    site.web("ports: ['127.0.0.1:18081:8080']")
    site.await_serving()
    result = deployer.call(
        "configure_app",
        app="web",
        command="sleep 1000",
        healthcheck={"test": "true", "interval": "200ms"},
        wait_seconds=11,
    )
    assert (result["rolled_back"], result["health"]) == (True, "healthy")


def test_new_health_check_must_pass_even_if_the_app_answers(deployer, site):
    site.web()
    health = {"test": "false", "interval": "200ms"}
    result = deployer.call("configure_app", app="web", healthcheck=health, check=CHECK, wait_seconds=6)
    assert (result["rolled_back"], result["health"], result["saved"]) == (True, "unhealthy", False)


def test_plain_container_keeps_its_volume_and_gets_its_files_back(engine, deployer, site):
    flags = (
        "-v",
        "/data",
        "--entrypoint=",
        "--mac-address=02:42:c0:00:02:07",
        "-e",
        "DB_PASSWORD=first-Secret9",
    )
    engine.app(*flags, name="web", image="shop:1", command="sleep 1000")
    engine.shell("web", "echo a >/data/a; mkdir -p /srv/up; echo b >/srv/up/b; echo c >>/etc/group; >/tmp/c")
    result = deployer.call("configure_app", app="web", env=["DB_PASSWORD=second-Secret9"], **AT_ONCE)
    assert (result["saved"], result["left_behind"]) == (False, ["/etc/group", "/srv/up/b"])
    assert "Secret9" not in json.dumps(result) and "--env 'DB_PASSWORD=****'" in result["patch"]
    assert engine.shell("web", "cat /data/a; ! ls /srv/up").stdout == "a\n"
    assert engine.inspect("web")["NetworkSettings"]["MacAddress"] == "02:42:c0:00:02:07"
    shown = deployer.using(READ_KEY).call("changes", change_id=result["change"]["id"])
    assert "env.DB_PASSWORD: **** -> ****\n" in shown["diff"]
    healthy = deployer.call("configure_app", app="web", memory="64m", **AT_ONCE)
    assert healthy["left_behind"] == []
    with contextlib.closing(deployer.begin("undo", change_id=result["change"]["id"])):
        until(lambda: engine.shell("web", "cat /srv/up/b", check=False).stdout == "b\n")
    assert variables(engine.inspect("web"))["DB_PASSWORD"] == "first-Secret9"
    assert engine.shell("web", "tail -n 1 /etc/group").stdout == "c\n"


def test_files_that_no_change_can_keep_need_irreversible(engine, daemons, site):
    deployer = daemons.gateway("--keep-size=1m").using(DEPLOY_KEY)
    app = engine.app(name="web")
    engine.shell("web", "head -c 2000000 /dev/zero >/uploads.db")
    refusal = deployer.refusal("configure_app", app="web", memory="64m")
    assert refusal.code == "not_undoable" and "/uploads.db" in refusal.message
    assert engine.inspect("web")["Id"] == app
    result = deployer.call("configure_app", app="web", memory="64m", irreversible=True, **AT_ONCE)
    assert result["left_behind"] == ["/uploads.db"] and engine.inspect("web")["Id"] != app


STACK = """
services:
  web: {image: "shop:1", labels: [sandbox.enabled=true], deploy: {replicas: 2}}
  vpn: {image: "shop:1", labels: [sandbox.enabled=true]}
  client:
    image: shop:1
    command: sleep 1000
    labels: [sandbox.enabled=true]
    network_mode: service:vpn
"""


def test_replicas_take_turns_and_followers_follow(engine, deployer, site):
    site.up(STACK)
    since = engine.inspect("shop-web-1")["Created"]
    result = deployer.call("configure_app", apps=["web", "vpn"], env=["A=1"], **AT_ONCE)
    assert sorted(result["apps"]) == site.apps() and len(site.apps()) == 4 and result["saved"]
    assert ["A" in variables(engine.inspect(name)) for name in site.apps()] == [False, True, True, True]
    site.await_serving("shop-client-1")
    query = ("--since", since, f"--until={time.time()}", "--filter=label=com.docker.compose.service=web")
    events = engine.docker("events", *query, "--format={{.Action}}").stdout.split()
    assert [action for action in events if action in ("die", "start")][-4:] == ["die", "start"] * 2

    client = engine.inspect("shop-client-1")["Id"]
    assert deployer.call("configure_app", app="vpn", image="shop:bad", check=CHECK)["rolled_back"]
    assert engine.inspect("shop-client-1")["Id"] == client
    site.await_serving("shop-client-1")


def test_bad_input_stops_nothing(engine, deployer, site):
    old = site.web("mem_reservation: 32m")
    for arguments, words in [
        ({"image": "shop:nowhere"}, "cannot be pulled"),
        ({"image": "shop:nowhere", "dry_run": True}, "cannot be pulled"),
        ({"memory": "900t"}, "this host has only"),
        ({"memory": "16m"}, "reservation"),
        ({"memory": "1k"}, "6m"),
        ({"memory": "0"}, "only its owner can remove it"),
        ({"cpus": 4000}, "this host has only"),
        ({"open_files": 10**9}, "this host cannot give"),
        ({"env": ["NAME"]}, "NAME=value"),
        ({"env": ["A=****{abcdef}"]}, "stands for no secret"),
        ({"unset_env": ["VERSION"]}, "comes from the image"),
        ({"command": "a && b"}, "sh -c"),
        ({"healthcheck": {"every": "1s"}}, "not known"),
        ({"revision": 9}, "no such revision"),
        ({"revision": 1, "memory": "1g"}, "either"),
        ({}, "either"),
    ]:
        assert words in deployer.refusal("configure_app", app="web", **arguments).message, arguments
    site.write("services:\n  web:\n\timage: hunter2")
    refusal = deployer.refusal("configure_app", app="web", memory="64m")
    assert "does not parse (line 3" in refusal.message and "hunter2" not in refusal.message
    now = engine.inspect("shop-web-1")
    assert (now["Id"], now["State"]) == (old["Id"], old["State"])
    until(lambda: site.apps() == ["shop-web-1"])
    assert not deployer.call("configure_app", app="web", memory="64m", save="no", **AT_ONCE)["saved"]


def test_image_is_pulled_with_its_login_but_not_for_a_plan(engine, daemons, site, tmp_path):
    with Registry(engine) as registry:
        registry.go_on.set()
        (tmp_path / "config.json").write_text(registry.client_config)
        deployer = daemons.gateway(env={"DOCKER_CONFIG": tmp_path}).using(DEPLOY_KEY)
        engine.docker("tag", "shop:1", f"{registry.image}:1")
        site.web("command: sleep 1000", "stop_signal: KILL", image=f"{registry.image}:1")
        plan = deployer.call("configure_app", app="web", image=f"{registry.image}:2", dry_run=True)
        assert plan["patch"].endswith(f'+    image: "{registry.image}:2"\n') and not plan["saved"]
        assert f"{registry.image}:2" not in engine.images()
        assert deployer.call("configure_app", app="web", image=f"{registry.image}:2", **AT_ONCE)["saved"]
    assert engine.inspect("shop-web-1")["Config"]["Image"] == f"{registry.image}:2"


@pytest.mark.parametrize("verb, state", [("start", "running"), ("up -d", "running"), ("stop", "exited")])
def test_owner_who_steps_in_ends_it(engine, gateway, deployer, site, verb, state):
    site.web("restart: always")
    text = site.read()
    call = deployer.begin("configure_app", app="web", memory="64m", check="localhost:1", wait_seconds=60)
    await_step(gateway, "judge")
    site.compose(*verb.split(), check=False)
    assert json.loads(call.getresponse().read()).get("saved") is not True
    call.close()
    (name,) = site.apps()
    now = engine.inspect(name)
    assert (name, now["State"]["Status"], now["HostConfig"]["Memory"]) == ("shop-web-1", state, 0)
    assert (now["HostConfig"]["RestartPolicy"]["Name"], site.read()) == ("always", text)


def test_kill_of_the_job_goes_back_and_needs_the_scope(engine, gateway, operator, deployer, site):
    old = site.web()
    with contextlib.closing(deployer.begin("configure_app", app="web", memory="64m")):
        job = await_step(gateway, "judge")
    assert operator.refusal("job", action="kill", job_id=job).code == "forbidden"
    deployer.call("job", action="kill", job_id=job)
    assert deployer.call("job", action="output", job_id=job, wait_seconds=60)["rolled_back"]
    assert engine.inspect("shop-web-1")["Id"] == old["Id"]


def assert_whole(engine, site, is_new):
    now = engine.inspect("shop-web-1")
    until(lambda: site.apps() == ["shop-web-1"])
    assert now["State"]["Running"] and now["HostConfig"]["RestartPolicy"]["Name"] == "always"
    assert variables(now)["VERSION"] == ("2" if is_new else "1") and ("shop:2" in site.read()) == is_new
    assert engine.shell("shop-web-1", "cat /anonymous/file").stdout == "kept\n"


@pytest.mark.slow
@pytest.mark.parametrize("image", ["shop:2", "shop:bad"])
def test_gateway_may_die_at_every_write(engine, proxy, daemons, site, image):
    site.web("restart: always", "volumes: [/anonymous]", "healthcheck: {test: 'true', interval: 200ms}")
    engine.shell("shop-web-1", "echo kept >/anonymous/file")
    until(lambda: engine.inspect("shop-web-1")["State"]["Health"]["Status"] == "healthy")
    deployer, job, steps = die_at_every_write(
        daemons, proxy, DEPLOY_KEY, "configure_app", app="web", image=image, snapshot="none"
    )
    assert steps >= {"create", "swap", "save" if image == "shop:2" else "back"}
    result = deployer.call("job", action="output", job_id=job)
    assert result["rolled_back"] == (image == "shop:bad"), result
    assert_whole(engine, site, image == "shop:2")


@pytest.mark.slow
@pytest.mark.parametrize("step", soak_all_but(["create", "swap", "judge", "keep", "save"], "swap"))
def test_engine_may_restart_at_every_step(engine, proxy, daemons, site, step):
    site.web("restart: always", "volumes: [/anonymous]", "healthcheck: {test: 'true', interval: 200ms}")
    engine.shell("shop-web-1", "echo kept >/anonymous/file")
    once = threading.Lock()

    def trip(exchange):
        is_due = step != "swap" or exchange.path.endswith("/rename")
        if gateway and is_due and (stored_step(gateway) or "  ")[1] == step and once.acquire(blocking=False):
            engine.control("restart")
        else:
            exchange.forward()

    gateway = None
    gateway = daemons.gateway(host=proxy(trip).host)
    with contextlib.closing(gateway.using(DEPLOY_KEY).begin("configure_app", app="web", image="shop:2")):
        job = until(lambda: (found := stored_step(gateway)) and found[1] == "ended" and found[0], 120)
    assert once.locked()
    until(gateway.is_ready)
    assert_whole(engine, site, gateway.using(DEPLOY_KEY).call("job", action="output", job_id=job)["saved"])


def test_update_that_fails_as_a_crashing_app_exits_is_tried_again(engine, proxy, daemons, site):
    def fail_once(exchange):
        if exchange.path.endswith("/update") and once.acquire(blocking=False):
            exchange.reply(500, json.dumps({"message": "container not running"}))
        else:
            exchange.forward()

    once = threading.Lock()
    site.web("restart: always")
    deployer = daemons.gateway(host=proxy(fail_once).host).using(DEPLOY_KEY)
    assert deployer.call("configure_app", app="web", memory="64m", **AT_ONCE)["saved"] and once.locked()


def test_undo_puts_no_kept_file_into_a_volume_that_is_there_now(engine, deployer, site):
    engine.app("--health-cmd=true", "--health-interval=200ms", name="web", image="shop:1")
    engine.shell("web", "mkdir -p /srv/up; echo old >/srv/up/db")
    change = deployer.call("configure_app", app="web", memory="64m", **AT_ONCE)["change"]
    deployer.call("configure_app", app="web", volumes=["up:/srv/up"], **AT_ONCE)
    engine.shell("web", "echo newest >/srv/up/db")
    assert "not put back" in deployer.call("undo", change_id=change["id"])["note"]
    assert engine.shell("web", "cat /srv/up/db").stdout == "newest\n"
