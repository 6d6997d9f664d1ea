"""sandbox_clone: a copy that works as the original does, and reaches nothing real."""
import contextlib
import json
import os

import pytest

from harness import on_both_engines, until
from harness.copies import tree_of
from harness.daemons import ADMIN_KEY, OPERATE_KEY
from harness.site import AT_ONCE, stored_step, variables

STACK = """
services:
  web:
    image: shop:1
    labels: [sandbox.enabled=true, traefik.enable=true]
    environment: {MODE: real}
    ports: ["18080:8080"]
    extra_hosts: ["host.docker.internal:host-gateway"]
    volumes: ["./site:/site", "./one.conf:/one.conf:ro"]
    secrets: [token]
    depends_on: [db]
  db:
    image: shop:1
    labels: [sandbox.enabled=true]
    volumes: ["db:/db"]
    restart: always
  helper: {image: "shop:1", labels: [sandbox.enabled=true], network_mode: "service:web", command: sleep 1000}
volumes: {db: }
secrets: {token: {environment: PATH}}
"""


@pytest.fixture
def stack(engine, site):
    (site.folder / "site").mkdir()
    site.write("page", "site/index")
    site.write("one", "one.conf")
    site.up(STACK)
    engine.shell("shop-db-1", "echo rows >/db/table; echo real >/etc/who")
    return site


def clone(client, **arguments):
    return client.call("clone", action="create", **arguments)


def reaches(engine, container, target):
    return engine.shell(container, f"echo | nc -w 1 {target}", check=False).returncode == 0


def everything(engine):
    names = [item["Names"][0] for item in engine.containers() if "sidebox.app" not in item["Labels"]]
    return sorted(names), sorted(engine.volumes()), sorted(engine.networks())


@on_both_engines
def test_clone_works_as_the_original_and_changes_no_real_byte(engine, operator, stack):
    before, files = everything(engine), tree_of(stack.folder)
    made = clone(operator, project="shop")
    web, db, helper = (made["apps"][f"shop-{name}-1"] for name in ("web", "db", "helper"))
    assert web == f"shop-web-1.clone-{made['clone_id']}" and variables(engine.inspect(web))["MODE"] == "real"
    assert engine.shell(web, "cat /site/index /one.conf; test -s /run/secrets/token").stdout == "pageone"
    assert os.path.samefile(engine.namespace(helper, "net"), engine.namespace(web, "net"))
    assert operator.output("cat /db/table", app=db) == "rows\n"
    engine.shell(db, "echo clone >/etc/who")
    until(lambda: engine.shell(web, "wget -qO- db:8080/who", check=False).stdout == "clone\n")
    assert engine.shell("shop-web-1", "wget -qO- db:8080/who").stdout == "real\n"

    operator.output("rm -r /site/*; echo gone >/one.conf", app=web, **{"in": "app"})
    operator.output("rm /db/table", app=db)
    assert tree_of(stack.folder) == files and engine.shell("shop-db-1", "cat /db/table").stdout == "rows\n"
    assert operator.call("clone", action="list")["clones"][0]["apps"] == made["apps"]
    operator.call("clone", action="remove", clone_id=made["clone_id"])
    assert everything(engine) == before and not engine.sandboxes()


@on_both_engines
def test_clone_reaches_neither_the_real_apps_nor_the_host(engine, operator, stack):
    engine.container("--network=host", name="on-host", command="httpd -f -p 9999")
    web = clone(operator, project="shop")["apps"]["shop-web-1"]
    real = engine.inspect("shop-db-1")["NetworkSettings"]["Networks"]["shop_default"]
    (own,) = engine.inspect(web)["NetworkSettings"]["Networks"].values()
    first_of_own = own["IPAddress"].rpartition(".")[0] + ".1"
    outside = [f"{real['IPAddress']} 8080", f"{real['Gateway']} 9999", f"{real['Gateway']} 18080"]
    for target in outside:
        until(lambda: reaches(engine, "shop-web-1", target))
    engine.shell(web, f"ip route add default via {first_of_own}", check=False)
    for target in outside + [f"{first_of_own} 9999", f"{first_of_own} 18080", "host.docker.internal 9999"]:
        assert not reaches(engine, web, target), target
    assert operator.exec(f"ip route add default via {first_of_own}", app=web)["exit_code"] != 0
    assert not reaches(engine, "shop-web-1", f"{own['IPAddress']} 8080")
    assert not engine.inspect(web)["HostConfig"]["PortBindings"]


def test_compose_and_proxies_take_no_notice(engine, operator, stack):
    listed, ids = stack.compose("ps", "-aq").stdout, engine.inspect("shop-web-1")["Id"]
    made = clone(operator, project="shop")
    assert engine.inspect(made["apps"]["shop-web-1"])["Config"]["Labels"]["traefik.enable"] == "false"
    assert stack.compose("ps", "-aq").stdout == listed
    assert "clone" not in stack.compose("up", "-d", "--remove-orphans").stderr
    assert engine.inspect("shop-web-1")["Id"] == ids
    assert "clone" not in stack.compose("down", "-v", "--remove-orphans").stderr
    assert {engine.state(name) for name in made["apps"].values()} == {"running"}


def test_only_its_maker_and_admins_reach_it_and_listings_leave_it_out(engine, daemons, keys, app):
    secret = keys.create("agent", "operate", "--apps=web")
    gateway = daemons.gateway(f"--keys-file={keys.path}")
    agent, other, admin = (gateway.using(key) for key in (secret, OPERATE_KEY, ADMIN_KEY))
    made = clone(agent)
    name = made["apps"]["web"]
    assert agent.output("echo here", app=name) == admin.output("echo here", app=name) == "here\n"
    assert other.refusal("exec_command", command="true", app=name).code == "app_not_found"
    assert other.refusal("clone", action="remove", clone_id=made["clone_id"]).status == 404
    assert other.call("clone", action="list")["clones"] == []
    for tool in "status", "diagnose", "history":
        assert "clone" not in json.dumps(agent.call(tool)), tool
        assert name in json.dumps(agent.call(tool, app=name)), tool
    assert agent.call("inspect_app")["app"] == "web"
    assert "not cloned" in agent.refusal("clone", action="create", app=name).message


def test_operate_key_configures_its_clone_which_gets_nothing_real(engine, operator, stack):
    made, text = clone(operator, project="shop"), stack.read()
    db = made["apps"]["shop-db-1"]
    result = operator.call("configure_app", app=db, image="shop:2", **AT_ONCE)
    assert (result["saved"], stack.read(), variables(engine.inspect(db))["VERSION"]) == (False, text, "2")
    assert engine.shell(db, "cat /db/table").stdout == "rows\n"
    operator.call("undo", change_id=result["change"]["id"])
    assert operator.refusal("configure_app", app="db", image="shop:2").code == "forbidden"
    assert operator.refusal("configure_app", apps=[db, "shop-db-1"], memory="64m").status in (400, 403)
    for tool, arguments in [
        ("configure_app", {"networks": ["shop_default"]}),
        ("configure_app", {"volumes": ["shop_db:/real"]}),
        ("control_app", {"action": "connect", "network": "shop_default"}),
    ]:
        assert "clone" in operator.refusal(tool, app=db, **arguments).message
    operator.call("clone", action="remove", clone_id=made["clone_id"])
    assert "clone" not in str(everything(engine))


def test_clone_has_no_socket_of_the_hosts(engine, daemons, data):
    engine.app(f"-v{engine.socket}:/var/run/docker.sock", f"-v{data}:/data", name="web")
    operator = daemons.gateway("--allow=host-reach").using(OPERATE_KEY)
    mounts = engine.inspect(clone(operator)["apps"]["web"])["Mounts"]
    assert [(mount["Type"], mount["Destination"]) for mount in mounts] == [("volume", "/data")]


def test_making_it_needs_approval_and_work_on_it_none(engine, desk):
    request = desk.hold("clone", action="create")
    assert "will need no approval" in json.dumps(desk.owner.ask(f"approvals/{request}"))
    desk.decide(request)
    made = desk.result(request)
    assert desk.agent.output("echo free", app=made["apps"]["web"]) == "free\n"
    desk.agent.call("clone", action="remove", clone_id=made["clone_id"])
    desk.hold("exec_command", command="true")


def test_it_goes_after_its_lifetime_even_across_a_restart(engine, daemons, app):
    before, gateway = everything(engine), daemons.gateway()
    clone(gateway.using(OPERATE_KEY), lifetime_seconds=3)
    gateway.kill()
    daemons.gateway()
    until(lambda: everything(engine) == before)


def test_unfinished_clone_is_removed_after_a_crash(engine, proxy, daemons, app):
    def strike(exchange):
        if exchange.path.endswith("/create") and ".clone-" in exchange.target:
            exchange.ask()
            gateway.kill()
        else:
            exchange.forward()

    before, gateway = everything(engine), daemons.gateway(host=proxy(strike).host)
    with contextlib.closing(gateway.using(OPERATE_KEY).begin("clone", action="create")):
        gateway.process.wait(60)
    gateway = daemons.gateway()
    job = until(lambda: (found := stored_step(gateway))[1] == "ended" and found[0])
    assert (
        "No clone was made" in gateway.using(OPERATE_KEY).refusal("job", action="output", job_id=job).message
    )
    until(lambda: everything(engine) == before)


def test_it_is_refused_if_the_host_lacks_the_memory(engine, proxy, daemons, app):
    def exaggerate(exchange):
        if exchange.path.endswith("/stats"):
            exchange.reply(200, json.dumps({"memory_stats": {"usage": 1 << 50}}))
        else:
            exchange.forward()

    before, operator = everything(engine), daemons.gateway(host=proxy(exaggerate).host).using(OPERATE_KEY)
    assert "of memory" in operator.refusal("clone", action="create").message
    assert everything(engine) == before


def test_command_line(engine, operator, app):
    made = operator.cli("clone", "create", "--lifetime=10m").stdout.strip()
    assert operator.cli("exec", f"web.clone-{made}", "--", "echo", "here").stdout == "here\n"
    assert operator.cli("clone", "list").stdout.splitlines()[1].startswith(made)
    operator.cli("clone", "remove", made)
    assert operator.cli("clone", "list").stdout.count("\n") == 1
