"""The snapshot before a change of the image, and the rehearsal on a clone."""
import contextlib

import pytest

from harness import until
from harness.copies import die_at_every_write, snapshots
from harness.daemons import DEPLOY_KEY
from harness.site import AT_ONCE, CHECK, await_step, stored_step, variables

# A version takes the data to its own schema, and refuses any other that is not older.
MIGRATES = """command: ["sh", "-c",
  "[ $$(cat /data/schema) = bad -a $$VERSION != bad ] && echo unknown schema && exit 4;
  echo $$VERSION >/data/schema; [ -z $$BREAK ] || exit 3; exec httpd -f -p 8080 -h /etc"]"""
HEALTH = "healthcheck: {test: 'wget -qO- localhost:8080/passwd', interval: 200ms}"


@pytest.fixture
def web(engine, site):
    old = site.web(MIGRATES, HEALTH, "restart: always", "volumes: ['data:/data']", top="volumes: {data: }\n")
    until(lambda: engine.inspect("shop-web-1")["State"]["Health"]["Status"] == "healthy")
    engine.shell("shop-web-1", "echo orders >/data/rows")
    return old


def assert_as_before(engine, site, old):
    now = engine.inspect("shop-web-1")
    assert (now["Id"], now["HostConfig"]["RestartPolicy"]["Name"]) == (old["Id"], "always")
    assert engine.shell("shop-web-1", "cat /data/*").stdout == "orders\n1\n" and "shop:1" in site.read()
    until(lambda: site.apps() == ["shop-web-1"])


def test_failed_migration_is_taken_back_with_its_data(engine, deployer, site, web):
    result = deployer.call("configure_app", app="web", image="shop:bad")
    assert result["rolled_back"] and result["restored"]["ready"], result
    assert_as_before(engine, site, web)
    assert {item["snapshot_id"] for item in snapshots(deployer)} == {
        result["snapshot_id"],
        result["replaced_snapshot_id"],
    }
    replaced = f"sidebox-snapshot-{result['replaced_snapshot_id']}"
    assert (
        engine.docker("run", "--rm", f"-v{replaced}:/copy", "busybox", "cat", "/copy/0/schema").stdout
        == "bad\n"
    )


@pytest.mark.soak
def test_so_it_is_if_the_gateway_dies_at_every_write(engine, proxy, daemons, site, web):
    deployer, job, steps = die_at_every_write(
        daemons, proxy, DEPLOY_KEY, "configure_app", app="web", image="shop:bad"
    )
    result = deployer.call("job", action="output", job_id=job)
    assert result["restored"]["ready"], result["note"]
    assert steps >= {"create", "swap", "back", "stage", "restore"}
    assert_as_before(engine, site, web)


def test_only_an_image_brings_a_snapshot_unless_the_call_says_otherwise(engine, deployer, site, web):
    assert "snapshot_id" not in deployer.call("configure_app", app="web", memory="64m", **AT_ONCE)
    assert "snapshot_id" not in deployer.call(
        "configure_app", app="web", image="shop:2", snapshot=False, **AT_ONCE
    )
    site.up(
        site.read().replace(
            "volumes: {",
            "  db: {image: 'shop:1', labels: [sandbox.enabled=true], volumes: [/db]}\nvolumes: {",
        )
    )
    result = deployer.call("configure_app", app="web", memory="96m", snapshot="Project", **AT_ONCE)
    (taken,) = snapshots(deployer)
    assert taken["snapshot_id"] == result["snapshot_id"] and sorted(taken["apps"]) == [
        "shop-db-1",
        "shop-web-1",
    ]
    assert "must be" in deployer.refusal("configure_app", app="web", memory="64m", snapshot="all").message


def test_snapshot_that_does_not_fit_stops_nothing(engine, daemons, site, web):
    engine.shell("shop-web-1", "head -c 2000000 /dev/urandom >/data/.large")
    deployer = daemons.gateway("--snapshot-size=1m").using(DEPLOY_KEY)
    refusal = deployer.refusal("configure_app", app="web", image="shop:2")
    assert "/data" in refusal.message and "Nothing was changed" in refusal.message
    assert engine.inspect("shop-web-1")["State"]["StartedAt"] == web["State"]["StartedAt"]
    assert_as_before(engine, site, web)
    result = deployer.call("configure_app", app="web", image="shop:2", skip=["/data"], **AT_ONCE)
    assert result["saved"] and result["skipped"] == ["/data"]


def test_failed_rehearsal_never_touches_the_app(engine, deployer, site, web):
    done = deployer.cli("configure", "web", "--image=shop:bad", "--rehearse", check=False)
    assert done.returncode == 1 and ".clone-" in done.stdout and "nothing was changed" in done.stdout
    assert engine.inspect("shop-web-1")["State"]["StartedAt"] == web["State"]["StartedAt"]
    assert_as_before(engine, site, web)
    assert list(engine.volumes()) == ["shop_data"] and list(engine.networks()) == ["shop_default"]


def test_good_rehearsal_goes_on_to_the_app(engine, deployer, site, web):
    result = deployer.call("configure_app", app="web", image="shop:2", rehearse=True, check=CHECK)
    assert result["rehearsal"]["ready"] and result["ready"] and result["saved"] and result["snapshot_id"]
    assert variables(engine.inspect("shop-web-1"))["VERSION"] == "2" and site.apps() == ["shop-web-1"]


def test_crash_in_a_rehearsal_changes_nothing(engine, daemons, site, web):
    gateway = daemons.gateway()
    with contextlib.closing(
        gateway.using(DEPLOY_KEY).begin("configure_app", app="web", image="shop:2", rehearse=True)
    ):
        job = await_step(gateway, "rehearse")
        until(lambda: any(".clone-" in name for name in site.apps()))
        gateway.kill()
    gateway = daemons.gateway()
    until(lambda: stored_step(gateway)[1] == "ended")
    assert (
        "Nothing was changed" in gateway.using(DEPLOY_KEY).refusal("job", action="output", job_id=job).message
    )
    assert_as_before(engine, site, web)
