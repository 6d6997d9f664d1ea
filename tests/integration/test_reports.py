"""sandbox_diagnose on stacks that were written from public reports, without sight of its checks."""
import json
import re

import pytest

from harness import until
from harness.daemons import READ_KEY
from reports.healthy import HEALTHY
from reports.incidents import INCIDENTS
from reports.stack import Stack

pytestmark = pytest.mark.soak

MISSED = "HttpsForcedBehindProxy", "QuotesInAllowedHosts", "DocumentRootDiffers"  # as the manual says


@pytest.fixture
def stack(engine, tmp_path):
    (tmp_path / "site").mkdir()
    return Stack(engine, tmp_path / "site")


@pytest.fixture
def gateway(stack, daemons):
    """Its sandboxes have curl and openssl, as the toolbox has."""
    return daemons.gateway("--image", "reports")


def names_the_cause(incident, finding):
    return any(f"site-{name}-" in finding["app"] for name in incident.services) and bool(
        re.search(incident.says, f"{finding['kind']} {finding['evidence']}", re.I)
    )


@pytest.mark.parametrize("kind", INCIDENTS)
def test_cause_comes_first_and_is_gone_after_the_fix(stack, gateway, kind, record_property):
    incident, reader = kind(), gateway.using(READ_KEY)
    incident.start(stack)
    until(lambda: incident.is_well(stack), 60)
    incident.cause(stack)
    until(lambda: not incident.is_well(stack), 60)
    broken = reader.call("diagnose", project="site")
    incident.fix(stack)
    until(lambda: incident.is_well(stack), 60)
    fixed = reader.call("diagnose", project="site")
    is_first = bool(broken["findings"]) and names_the_cause(incident, broken["findings"][0])
    record_property("outcome", json.dumps({"is_first": is_first, "broken": broken, "fixed": fixed}))
    assert is_first or kind.__name__ in MISSED, json.dumps(broken, indent=1)
    assert fixed["findings"] == [], json.dumps(fixed, indent=1)


@pytest.mark.parametrize("kind", HEALTHY)
def test_healthy_stack_has_no_finding(stack, gateway, kind, record_property):
    healthy = kind()
    healthy.start(stack)
    assert healthy.is_well(stack)
    first, second = (gateway.using(READ_KEY).call("diagnose", project="site") for _ in range(2))
    record_property("outcome", json.dumps({"first": first, "second": second}))
    assert first["findings"] == second["findings"] == [], json.dumps([first, second], indent=1)
