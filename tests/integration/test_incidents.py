"""Broken stacks of real software, fixed with the tools alone and checked from outside."""
import json
import re

import pytest

from harness import ROOT, soak_all_but, until
from harness.daemons import OPERATE_KEY
from incidents import faults
from incidents.shop import IMAGE, PASSWORD, SERVICES, Shop

pytestmark = pytest.mark.xdist_group("servers")  # so that only one Engine imports their large image

HEALTHY = {
    "the shop": SERVICES,
    "locked down": {
        name: SERVICES[name] | {"user": "nobody", "read_only": True, "cap_drop": ["ALL"]}
        for name in ("worker", "cache")
    },
    "with a finished job": {
        "db": SERVICES["db"] | {"healthcheck": {"test": "pg_isready", "interval": "2s"}},
        "migrate": {"command": "echo 3 applied, 0 errors", "restart": "no", "environment": ["DB_HOST=db"]},
    },
}


@pytest.fixture
def shop(engine, tmp_path):
    return Shop(engine, tmp_path)


@pytest.fixture
def agent(shop, daemons):
    daemons.controller("--image", IMAGE)
    return faults.Agent(daemons.gateway("--image", IMAGE).using(OPERATE_KEY))


@pytest.mark.slow
@pytest.mark.parametrize("fault", soak_all_but(faults.FAULTS, faults.ProcessesUsedUp, faults.TwoAtOnce))
def test_fault_is_fixed(shop, agent, fault, record_property):
    shop.up()
    until(shop.is_well)
    fault.cause(shop)
    until(lambda: not shop.is_well())

    diagnosis = agent.call("diagnose", project="shop")
    for service, kind, evidence in fault.names:
        assert any(
            (found["app"], found["kind"]) == (f"shop-{service}-1", kind) and evidence in found["evidence"]
            for found in diagnosis["findings"]
        ), json.dumps(diagnosis, indent=1)
    assert PASSWORD not in json.dumps(diagnosis)
    fault.fix(agent)
    until(shop.is_well)
    assert agent.client.call("diagnose", project="shop")["findings"] == []
    record_property("calls", agent.calls)
    record_property("diagnosis", json.dumps(diagnosis))


@pytest.mark.slow
@pytest.mark.parametrize("stack", HEALTHY)
def test_healthy_stack_gives_no_finding(shop, agent, stack):
    shop.up(HEALTHY[stack])
    assert stack != "the shop" or shop.is_well()
    diagnosis = agent.call("diagnose", project="shop")
    assert diagnosis["findings"] == [] and len(diagnosis["apps"]) == len(HEALTHY[stack])
    assert not any("Not seen" in line for line in diagnosis["apps"])


def test_the_manual_gives_the_true_count():
    named = sum(bool(fault.names) for fault in faults.FAULTS)
    manual = (ROOT / "docs/diagnosing.md").read_text()
    assert re.search(rf"names the cause of {named} of the {len(faults.FAULTS)}\b", manual)


@pytest.mark.slow
def test_strace_works_on_an_app_with_no_shell(engine, shop, agent):
    script = "rm /bin/sh /bin/ash; exec httpd -f -p 8080 -h /etc"
    app = engine.app("--user=0", "--cap-drop=ALL", name="bare", command=script)
    refusal = agent.client.refusal("exec_command", command="true", **{"in": "app"})
    assert "has no shell" in refusal.message and '"debugger"' in refusal.message
    trace = "strace -p $APP_PID 2>&1 & until curl -s localhost:8080/passwd >/dev/null; false; do :; done"
    job = agent.call("exec_command", command=trace, background=True, **{"in": "debugger"})["job_id"]
    until(lambda: "accept" in agent.call("job", action="output", job_id=job)["stdout"])
    agent.call("job", action="kill", job_id=job)
    assert "TracerPid:\t0" in agent.run("bare", "cat /proc/1/status", "debugger")
    assert engine.state(app) == "running"
