"""Saving a configure in the project's files. tests/unit/compose.c has the layouts, byte for byte."""
import json
import os
import random
import re

import pytest

from harness import images, script
from harness.daemons import DEPLOY_KEY, Daemons
from harness.site import AT_ONCE, Site, variables

LAYOUTS = """\ufeff# The shop. Ünïcödé before any mark.
x-common: &common
  labels: [sandbox.enabled=true]
  environment:
    SHARED: 'one'
services:
  web:
    <<: *common
    image: "shop:${TAG:-1}"   # set in .env
    mem_limit: 64m
    env_file: web.env
  db:
    <<: *common
    image: shop:1
    environment:
      - DB_PASSWORD=${PASSWORD}
      - LEVEL=${LEVEL:?}
  api:
    <<: *common
    image: shop:1
    environment: {DB_PASSWORD: $PASSWORD}
""".replace(
    "\n", "\r\n"
)


@pytest.fixture
def layouts(site):
    site.write("# versions\r\nTAG=1\r\nPASSWORD=first-Secret9 # shared\r\n", ".env")
    site.write("export WORKERS='2'\n", "web.env")
    site.write(LAYOUTS)
    os.chown(site.file, 1234, 4321)
    site.file.chmod(0o640)
    site.compose("up", "-d", env={"LEVEL": "from-the-shell"})
    return site


def test_only_the_asked_bytes_change(engine, deployer, layouts):
    arguments = {"image": "shop:2", "memory": "1G", "env": ["WORKERS=4", "SHARED=two"]}
    result = deployer.call("configure_app", app="web", **arguments, **AT_ONCE)
    assert result["saved"] and result["change"]["files"] == 3, result.get("reason")
    assert layouts.read(".env") == "# versions\r\nTAG=2\r\nPASSWORD=first-Secret9 # shared\r\n"
    assert layouts.read("web.env") == "export WORKERS='4'\n"
    added = 'web.env\r\n    environment:\r\n      <<: *inherited-1\r\n      SHARED: "two"\r\n'
    wanted = LAYOUTS.replace("64m", "1g").replace("web.env\r\n", added)
    assert layouts.read() == wanted.replace("  environment:\r\n", "  environment: &inherited-1\r\n", 1)
    status = layouts.file.stat()
    assert (status.st_uid, status.st_gid, status.st_mode & 0o777) == (1234, 4321, 0o640)
    assert "-TAG=1\n+TAG=2\n" in result["patch"] and "PASSWORD" not in result["patch"]
    assert sorted(os.listdir(layouts.folder)) == [".env", "compose.yaml", "web.env"]


def test_variable_that_another_service_shares_is_changed_only_for_both(engine, deployer, layouts):
    both = deployer.call("configure_app", apps="db, api", env=["DB_PASSWORD=new Secret9!"], **AT_ONCE)
    assert both["saved"] and "Secret9" not in json.dumps(both) and layouts.read() == LAYOUTS
    assert "PASSWORD='new Secret9!' # shared" in layouts.read(".env")
    one = deployer.call("configure_app", app="api", env=["DB_PASSWORD=third-Secret9"], **AT_ONCE)
    assert one["saved"] and "Secret9" not in json.dumps(one) and "new Secret9!" in layouts.read(".env")
    assert layouts.read() == LAYOUTS.replace("$PASSWORD}", '"third-Secret9"}')

    env = deployer.call("inspect_app", app="db")["env"]
    tagged = next(item for item in env if item.startswith("DB_PASSWORD"))
    assert deployer.call("configure_app", app="api", env=[tagged], **AT_ONCE)["saved"]
    assert variables(engine.inspect("shop-api-1"))["DB_PASSWORD"] == "new Secret9!"


def test_any_value_reads_back_exactly(engine, deployer, site):
    chance = random.Random(28)
    pieces = [
        *" \t\n\r'\"\\$#:{}[],&*!|>%@`=-~?",
        *"é\u2028\x85\ufeff\x7f\x1b😀",
        "${A}",
        "$$",
        "null",
        "0x1",
        "no",
        "a",
    ]
    names = [f"V{number}" for number in range(60)]
    for style, quote in ("map", ""), ("list", "'"):
        lines = [f"{name}: ${{{name}}}" if style == "map" else f"- '{name}=old'" for name in names[:30]]
        site.write("".join(f"{name}={quote}old{quote}\n" for name in names[:15]), ".env")
        site.web("environment:", *(f"  {line}" for line in lines))
        for _ in range(2):
            values = {name: "".join(chance.choices(pieces, k=chance.randrange(5))) for name in names}
            result = deployer.call("configure_app", app="web", env=values, **AT_ONCE)
            assert result["saved"], result["reason"]
            assert site.config()["services"]["web"]["environment"] == values
        site.up()
        assert variables(engine.inspect("shop-web-1")).items() >= values.items()


def test_override_include_and_a_named_env_file(engine, deployer, site, tmp_path):
    (site.folder / "parts").mkdir()
    site.write("services: {db: {image: 'shop:1', labels: [sandbox.enabled=true]}}", "parts/db.yaml")
    site.write("include: [parts/db.yaml]\nservices: {web: {image: 'shop:1', labels: [sandbox.enabled=true]}}")
    site.write(
        "services:\n  web:\n    deploy: {resources: {limits: {memory: $SIZE}}}\n", "compose.override.yaml"
    )
    (tmp_path / "outside.env").write_text("SIZE=64m\n")
    site.compose("--env-file", tmp_path / "outside.env", "up", "-d")
    result = deployer.call("configure_app", apps=["web", "db"], memory="96m", **AT_ONCE)
    assert result["saved"], result
    assert (tmp_path / "outside.env").read_text() == "SIZE=96m\n" and "96m" not in site.read()
    assert site.read("parts/db.yaml").endswith(', "mem_limit": "96m"}}')


def test_what_cannot_be_proven_is_not_written(engine, daemons, deployer, site):
    text = """
        services:
          web: {image: "shop:1", labels: [sandbox.enabled=true], environment: &list [A=1]}
          db: {image: "shop:1", environment: *list}
    """
    site.up(text)
    before = site.read()
    result = deployer.call("configure_app", app="web", env=["A=2"], **AT_ONCE)
    assert not result["saved"] and "shares the value" in result["reason"] and site.read() == before
    assert result["patch"] == 'services:\n  web:\n    environment:\n      A: "2"\n'
    assert variables(engine.inspect("shop-web-1"))["A"] == "2"
    site.up()
    assert variables(engine.inspect("shop-web-1"))["A"] == "1"

    lacking = daemons.gateway("--compose-image=busybox").using(DEPLOY_KEY)
    assert "docker-compose" in lacking.call("configure_app", app="web", cpus=1, dry_run=True)["reason"]
    site.write(before.replace("web: {", "web: {from_the_future: 1, "))
    assert "--compose-image" in deployer.call("configure_app", app="web", cpus=1, dry_run=True)["reason"]


def test_save_alone_replaces_nothing(engine, deployer, site):
    site.web()
    assert not deployer.call("configure_app", app="web", pids=99, save=False, **AT_ONCE)["saved"]
    app = engine.inspect("shop-web-1")["Id"]
    assert deployer.call("configure_app", app="web", pids=99)["saved"] and "pids_limit: 99" in site.read()
    again = deployer.call("configure_app", app="web", pids=99)
    assert again["saved"] and "change" not in again and engine.inspect("shop-web-1")["Id"] == app


def test_undo_spares_what_the_owner_wrote_since(engine, operator, deployer, site):
    site.web("healthcheck: {test: 'true', interval: 200ms}")
    text = site.read()
    change = deployer.call("configure_app", app="web", env=["A=1"], **AT_ONCE)["change"]["id"]
    site.write(site.read() + "# a note\n")
    assert "deploy key" in operator.refusal("undo", change_id=change).message
    assert deployer.refusal("undo", change_id=change).code == "conflict"
    assert "Saved" in deployer.cli("undo", "--force", change).stdout
    assert site.read() == text + "# a note\n" and "A" not in variables(engine.inspect("shop-web-1"))


def test_approver_sees_the_plan_and_gets_only_that(engine, daemons, keys, site):
    secret = keys.create("careful", "deploy", "--apps=shop-*", "--approval")
    owner = keys.create("owner", "admin")
    gateway = daemons.gateway(f"--keys-file={keys.path}")
    agent, admin = gateway.using(secret), gateway.using(owner)
    site.web("healthcheck: {test: 'true', interval: 200ms}")
    assert agent.call("configure_app", app="web", image="shop:2", dry_run=True)["dry_run"]

    def ask_and_approve(meanwhile):
        body, headers = {"app": "web", "image": "shop:2"}, {"Prefer": "respond-async"}
        held = agent.finish(agent.send("POST", "/v1/tools/sandbox_configure_app", body, headers))
        number = held["approval"]["id"]
        diff = admin.ask(f"approvals/{number}")["approval"]["diff"]
        assert "# shop-web-1: image: shop:1 -> shop:2\n" in diff and "+    image: shop:2\n" in diff
        meanwhile()
        admin.ask(f"approvals/{number}", {"decision": "approve"})
        return {"approval_id": number, "wait_seconds": 60}

    stale = ask_and_approve(lambda: site.write("# new\n" + site.read()))
    assert agent.refusal("approval", **stale).code == "conflict"
    assert agent.call("approval", **ask_and_approve(lambda: None))["saved"]


def test_gateway_in_a_container_saves_on_the_host(engine, site):
    images.assemble_sidebox(engine)
    site.web()
    settings = {
        "DEPLOY_KEY": DEPLOY_KEY,
        "KEY": DEPLOY_KEY,
        "COMPOSE_IMAGE": "with-compose",
        "IMAGE": "busybox",
    }
    flags = [f"--env=SIDEBOX_{name}={value}" for name, value in settings.items()]
    engine.container(
        f"-v{engine.socket}:/var/run/docker.sock",
        *flags,
        name="gateway",
        image="sidebox",
        command=["gateway"],
    )
    engine.shell("gateway", "until sidebox health; do sleep 0.1; done")
    done = engine.shell("gateway", "sidebox configure web -m 64m --wait 1ms")
    assert "Saved" in done.stdout and site.read().endswith('    mem_limit: "64m"\n')


def test_patch_masks_a_secret_however_it_is_written(deployer, site):
    site.web(
        "environment:",
        "  DB_PASSWORD:",
        "    Xk9-Zq27pLmw41",
        "  API_TOKEN: >-",
        "    Hq81-Zq27pLmw99",
        "  ADMIN_PASSWORD: &pw horsestaple",
    )
    names = ("DB_PASSWORD", "API_TOKEN", "ADMIN_PASSWORD")
    result = deployer.call("configure_app", app="web", env={name: "1" for name in names}, dry_run=True)
    assert "API_TOKEN" in result["patch"] and not re.search("Zq27|horsestaple", str(result))


@pytest.mark.soak
def test_image_that_holds_compose_is_built_on_first_use(tmp_path):
    with images.builder() as engine, Daemons(tmp_path, engine.host) as daemons:
        engine.docker("import", script("debian-rootfs", "trixie"), images.TOOLBOX_BASE)
        site = Site(engine, tmp_path / "shop")
        site.web("network_mode: none")
        gateway = daemons.gateway("--build-network=host", env={"SIDEBOX_COMPOSE_IMAGE": ""})
        gateway.using(DEPLOY_KEY).cli("configure", "web", "--memory=64m", timeout=600)
        assert "64m" in site.read() and any(name.startswith("sidebox-compose") for name in engine.images())
