"""A deploy key gains nothing on the host, and nothing of another key's apps."""
import json

import pytest

from harness import until
from harness.site import AT_ONCE, variables


@pytest.fixture
def agent(daemons, keys, site):
    secret = keys.create("agent", "deploy", "--apps=shop-*")
    return daemons.gateway(f"--keys-file={keys.path}").using(secret)


def refused(agent, words, app="web", **arguments):
    refusal = agent.refusal("configure_app", app=app, **arguments)
    assert words in refusal.message, (arguments, refusal.message)


def test_scope_needs_apps_and_lower_keys_lack_the_tool(keys, operator, site):
    assert "--apps" in keys.run("create", "wide", "--scope=deploy", check=False).stderr
    keys.create("wide", "deploy", "--apps=*")
    site.web()
    refusal = operator.refusal("configure_app", app="web", memory="64m")
    assert refusal.code == "forbidden" and "--scope deploy --apps" in refusal.message


def test_hostile_values(engine, agent, site):
    (site.folder / "site").mkdir()
    old = site.web("volumes: ['./site:/site', './site:/site/inner:ro', './site:/run/secrets/key']")
    engine.docker("network", "create", "private")
    for words, arguments in [
        ("only its owner can choose it", {"image": "busybox"}),
        ("only its owner can choose it", {"image": engine.inspect(engine.container())["Image"]}),
        ("not an image name", {"image": "shop:1/../../containers/json"}),
        ("only its owner can bind", {"volumes": ["/:/host"]}),
        ("only its owner can bind", {"volumes": ["../..:/host"]}),
        ("only its owner can bind", {"volumes": ["${HOME}:/host"]}),
        ("NAME:PATH", {"volumes": ["data:/data:rshared"]}),
        ("nothing can be mounted", {"volumes": ["data:/proc/../proc/sys"]}),
        ("cannot have that name", {"volumes": ["a,type=bind:/data"]}),
        ("withheld", {"volumes": ["/run/secrets/key:/key"]}),
        ("one in the other", {"volumes": ["/site/inner:/elsewhere"]}),
        ("only its owner can remove", {"volumes": ["data:/site/inner"]}),
        ("only the operator", {"networks": ["private"]}),
        ("only the operator", {"networks": ["host"]}),
        ("a variable's name", {"env": ["A\n    privileged: true\n    x=1"]}),
    ]:
        refused(agent, words, **arguments)
    assert engine.inspect("shop-web-1")["Id"] == old["Id"]
    value = '"\n    privileged: true\n#${HOME}'
    result = agent.call("configure_app", app="web", env={"A": value}, privileged=True, **AT_ONCE)
    assert result["saved"] and "privileged" in result["warning"]
    service = site.config()["services"]["web"]
    assert service["environment"] == {"A": value} and "privileged" not in service


def test_volumes_of_others(engine, agent, site):
    site.up(
        """
        services:
          web: {image: "shop:1", labels: [sandbox.enabled=true], volumes: ["notes:/notes:ro"]}
          db: {image: "shop:1", labels: [sandbox.enabled=true, sandbox.operate=false], volumes: ["db:/db"]}
          cache: {image: "shop:1", labels: [sandbox.enabled=true], volumes: ["shared:/a", "past:/b"]}
        volumes: {db: , shared: , past: , notes: }
        """
    )
    ours = "--label=com.docker.compose.project=shop"
    engine.docker("volume", "create", "--label=com.docker.compose.project=bank", "bank_data")
    engine.docker("volume", "create", ours, "-otype=none", "-oo=bind", "-odevice=/", "shop_root")
    engine.container("--label=com.docker.compose.project=bank")
    engine.app("-vshop_past:/past", name="bank")
    agent.using("admin-0123456789abcdef0123456789").call("history", app="bank")
    engine.docker("rm", "-f", "bank")
    for name in "bank_data", "root", "db", "shop_db", "past":
        refused(agent, "is not a plain volume", volumes=[f"{name}:/x"])
    refused(agent, "sandbox.operate=false", app="db", memory="64m")
    assert agent.call("configure_app", app="web", volumes=["shared:/x", "other:/notes"], **AT_ONCE)["saved"]
    refused(agent, "add :ro", volumes=["notes:/again"])
    assert "shop_other" in engine.volumes()


def test_nothing_that_a_file_says_is_applied(engine, agent, site):
    site.web("volumes: ['.:/project']")
    text = site.read() + (
        "    privileged: true\n    environment: {STOLEN: '${SECRET}'}\n"
        "    post_start: [{command: touch /project/ran}]\n"
        "volumes:\n  evil: {driver_opts: {type: none, o: bind, device: /}}\n"
    )
    agent.call("write_file", app="web", path="/project/compose.yaml", content=text)
    result = agent.call("configure_app", app="web", volumes=["evil:/host"], **AT_ONCE)
    new = engine.inspect("shop-web-1")
    assert not result["saved"] and site.read() == text and "post_start" in result["note"]
    assert not new["HostConfig"]["Privileged"] and "STOLEN" not in variables(new)
    assert engine.shell("shop-web-1", "ls /host /project").stdout == "/host:\n\n/project:\ncompose.yaml\n"


def test_links_lead_nowhere(engine, agent, site, tmp_path):
    (tmp_path / "host.env").write_text("TAG=1\nnot a line of hunter2\n")
    site.web(image="shop:${TAG:-1}")
    text = site.read()
    (site.folder / ".env").symlink_to(tmp_path / "host.env")
    plan = agent.call("configure_app", app="web", image="shop:2", dry_run=True)
    assert "+    image: shop:2" in plan["patch"] and "hunter2" not in json.dumps(plan)

    (tmp_path / "other").mkdir()
    (tmp_path / "other/compose.yaml").write_text(text)
    site.file.unlink()
    site.file.symlink_to(tmp_path / "other/compose.yaml")
    assert not agent.call("configure_app", app="web", cpus=1, **AT_ONCE)["saved"]
    assert (tmp_path / "other/compose.yaml").read_text() == text


def test_folder_that_a_key_has_swapped_for_a_link(engine, agent, site, tmp_path):
    outer, other = tmp_path / "outer", tmp_path / "other"
    outer.mkdir()
    site.folder = site.folder.rename(outer / "shop")
    site.web(f"volumes: ['{outer}:/outer']")
    other.mkdir()
    (other / "compose.yaml").write_text(site.read())
    agent.output(f"mv /outer/shop /outer/real && ln -s {other} /outer/shop")
    assert not agent.call("configure_app", app="web", cpus=1, **AT_ONCE)["saved"]
    assert "cpus" not in (other / "compose.yaml").read_text()


def test_labels_from_an_image_name_no_folder(engine, agent, site):
    site.write("services:\n  web:\n    image: forged\n")
    labels = {"project": "shop", "service": "web", "container-number": 1, "config-hash": "x"}
    labels |= {"project.working_dir": site.folder, "project.config_files": site.file}
    forged = (f"LABEL com.docker.compose.{name}={value}" for name, value in labels.items())
    engine.import_busybox("forged:1", *forged, "LABEL sandbox.timeout=9")
    engine.docker("tag", "busybox", "forged:2")
    engine.import_busybox("forged:opts-in", "LABEL sandbox.enabled=true")
    engine.app(name="shop-x", image="forged:1")
    refused(agent, "no longer be an app", app="shop-x", image="forged:opts-in")
    for image in "forged:2", "forged:1":
        result = agent.call("configure_app", app="shop-x", image=image, **AT_ONCE)
        assert not result["saved"] and "compose did not make" in result["reason"]
    assert site.read().endswith("image: forged\n")


def test_all_that_would_be_replaced_must_be_in_reach(engine, agent, site):
    site.web()
    engine.app(name="bank")
    assert agent.refusal("configure_app", apps=["web", "bank"], cpus=1).code == "app_not_found"
    engine.app("--network=container:shop-web-1", name="bank-client", command="sleep 1000")
    refusal = agent.refusal("configure_app", app="web", cpus=1)
    assert "beyond this key" in refusal.message and "bank" not in refusal.message
    engine.app("--privileged", name="shop-root")
    refused(agent, "root on the host", app="shop-root", cpus=1)
    engine.app("--rm", name="shop-job")
    refused(agent, "--rm", app="shop-job", cpus=1)
    engine.app("--label=com.docker.swarm.service.name=shop_api", name="shop-task")
    refused(
        agent,
        "`docker service update --env-add 'A=1' --image busybox:2 shop_api`",
        app="shop-task",
        image="busybox:2",
        env=["A=1"],
    )
    until(lambda: not any("sidebox" in name for name in site.apps()))


def test_secrets_stay_out_of_the_record(engine, gateway, deployer, admin, site):
    site.web()
    arguments = {
        "env": ["A=1", "DB_PASSWORD=hunter2-Secret9"],
        "command": ["sh", "-c", "sleep 1000", "--token=hunter2-Secret9"],
    }
    change = deployer.call("configure_app", app="web", **arguments, **AT_ONCE)["change"]["id"]
    shown = [admin.ask("activity"), admin.call("changes", change_id=change), admin.call("history")]
    log = (gateway.state / "audit.log").read_text()
    assert "A=1,DB_PASSWORD=****" in log and "Secret9" not in log + json.dumps(shown)


@pytest.fixture
def narrow(daemons, keys, site):
    """A deploy key that reaches only the service web of the project shop."""
    secret = keys.create("agent", "deploy", "--apps=shop-web-*")
    return daemons.gateway(f"--keys-file={keys.path}").using(secret)


def test_variables_that_steer_compose_are_not_saved(narrow, site):
    settings = "COMPOSE_FILE=compose.yaml:hard.yaml\nAPP=shop\n"
    site.write(settings, ".env")
    site.write("services:\n  web:\n    cap_drop: [NET_RAW]\n", "hard.yaml")
    site.web("env_file: .env", top="name: ${APP}\n")
    for arguments in {"unset_env": ["COMPOSE_FILE"]}, {"env": {"APP": "bank"}}:
        narrow.call("configure_app", app="web", **arguments, **AT_ONCE)
        assert site.read(".env") == settings
        assert (site.config()["name"], site.config()["services"]["web"]["cap_drop"]) == ("shop", ["NET_RAW"])


def test_files_that_another_project_uses_are_not_saved(narrow, site):
    site.web()
    site.compose("-p", "prod", "up", "-d")
    result = narrow.call("configure_app", app="web", command="sleep 777", **AT_ONCE)
    assert not result["saved"] and "777" not in site.read()


def test_volume_of_another_container_is_out_of_reach_of_an_undo_too(engine, narrow, site):
    later = "  db: {image: 'shop:1', profiles: [later], volumes: ['db:/db']}\nvolumes: {data: , db: }\n"
    site.web("volumes: ['data:/data']", top=later)
    assert narrow.refusal("configure_app", app="web", volumes=["db:/db"]).code == "forbidden"
    change = narrow.call("configure_app", app="web", volumes=["other:/data"], **AT_ONCE)["change"]
    engine.app("-vshop_data:/data", name="bank")
    assert "beyond this key" in narrow.refusal("undo", change_id=change["id"], force=True).message
    assert engine.inspect("shop-web-1")["Mounts"][0]["Name"] == "shop_other"


def test_undo_leaves_a_variable_that_another_service_has_come_to_share(narrow, site):
    site.write("TAG=1\n", ".env")
    site.web("healthcheck: {test: 'true', interval: 200ms}", image="shop:${TAG}")
    change = narrow.call("configure_app", app="web", image="shop:2", **AT_ONCE)["change"]
    site.up(site.read() + "  db: {image: 'shop:${TAG}'}\n")
    assert narrow.refusal("undo", change_id=change["id"]).code == "conflict"
    narrow.call("undo", change_id=change["id"], force=True)
    assert [site.config()["services"][name]["image"] for name in ("web", "db")] == ["shop:1", "shop:2"]


def test_compose_cannot_confirm_a_guess_about_another_folder(engine, narrow, site, tmp_path):
    (tmp_path / "bank").mkdir()
    (tmp_path / "bank/.env").write_text("DB_PASSWORD=bank-Secret99\n")
    site.web()
    engine.app(f"-v{tmp_path}:/srv", name="files")
    site.write(site.read() + f"    env_file: /.sidebox-host{tmp_path}/bank/.env\n")
    wrong, right = (
        narrow.call("configure_app", app="web", env={"DB_PASSWORD": guess}, dry_run=True)
        for guess in ("bank-Secret00", "bank-Secret99")
    )
    assert wrong["reason"] == right["reason"] and not right["saved"]
