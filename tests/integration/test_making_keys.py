"""Keys that are made, listed and revoked through a gateway."""
import json

import pytest

from harness import sidebox, until
from harness.daemons import Refused
from harness.record import audited


def create(client, name, scope="read", **more):
    return client.ask("keys", {"name": name, "scope": scope, **more})


def test_the_cli_manages_keys_from_another_machine(gateway, admin, app):
    key = admin.cli("key", "create", "cron", "--scope=write", "--apps=w*", "--expires=1d").stdout.strip()
    assert gateway.using(key).output("echo in") == "in\n"
    assert admin.cli("key", "list").stdout.splitlines()[1].split()[:3] == ["cron", "write", "w*"]
    (line,) = audited(gateway, tool="create_key")
    assert (line["key"], line["target"], line["apps"]) == ("env-admin", "cron", ["w*"])
    assert key not in json.dumps(audited(gateway))
    assert "already a key" in admin.cli("key", "create", "cron", "--scope=read", check=False).stderr
    assert "admin" in gateway.cli("key", "create", "mine", "--scope=read", check=False).stderr
    admin.cli("key", "revoke", "cron")
    assert gateway.using(key).refusal("status").status == 401


def test_on_the_host_the_file_is_used_unless_the_flag_names_a_gateway(gateway, admin):
    create(admin, "first")
    host = {**gateway.env, "SIDEBOX_STATE_DIR": gateway.state}
    sidebox("key", "create", "second", "--scope=read", env=host)
    assert sidebox("key", "list", "--url", gateway.url, env=host, check=False).returncode == 1
    assert "second" in admin.cli("key", "list").stdout


def test_a_key_is_never_wider_than_its_maker(gateway, admin):
    maker = gateway.using(create(admin, "lead", "admin", apps=["shop-*", "a?c"], expires="1h")["key"])
    ends = maker.ask("key")["expires"]
    made = create(maker, "plain")
    assert (made["apps"], made["expires"]) == (["shop-*", "a?c"], ends)
    assert create(maker, "less", "deploy", apps="shop-db-*, abc", expires="5m")["expires"] < ends
    for wider in [{"apps": [apps]} for apps in ("*", "shop*", "a*c", "a[bx]*", "*shop-*")] + [
        {"expires": "2h"}
    ]:
        with pytest.raises(Refused, match="403 .* its maker"):
            create(maker, "wider", **wider)
    for wrong in {"apps": ""}, {"apps": []}, {"apps": [" "]}, {"expires": 30}, {"sha256": "0" * 64}:
        with pytest.raises(Refused, match="400"):
            create(admin, "wrong", **wrong)
    with pytest.raises(Refused, match="needs approval"):
        create(gateway.using(create(admin, "held", "admin", approval=True)["key"]), "free")


def test_an_expired_key_gives_up_its_name(daemons, keys):
    gateway = daemons.gateway(f"--keys-file={keys.path}")
    old = gateway.using(keys.create("night", "read", "--expires", "0.2s"))
    until(lambda: old.request("GET", "/v1/key").status == 401)
    assert gateway.using(keys.create("night", "write")).ask("key")["scope"] == "write"
    assert len(json.loads(keys.path.read_text())["keys"]) == 1


def test_patterns_that_match_no_app_are_warned_of(engine, admin):
    engine.app(name="crm-web-1")
    until(lambda: admin.call("status")["apps"])
    for number, (apps, hint) in enumerate({"crm": "'crm-*'", "web": "'*-web-*'", "x": "crm-web-1"}.items()):
        command = ("key", "create", f"k{number}", "--scope=read", "--apps", apps)
        for done in admin.cli(*command), sidebox(*command, env={"DOCKER_HOST": engine.host}):
            assert f"'{apps}' matches no app" in done.stderr and hint in done.stderr
    assert "warning" not in admin.cli("key", "create", "good", "--scope=read", "--apps=crm-*").stderr
