"""What a gateway has recorded of calls."""
import json

from . import until
from .daemons import ADMIN_KEY


def calls(gateway, query=""):
    return gateway.using(ADMIN_KEY).ask(f"activity?limit=200&{query}")["activity"]


def row(gateway, **wanted):
    """Waits for a call in the activity that has these fields."""
    found = until(lambda: [call for call in calls(gateway) if wanted.items() <= call.items()], what=wanted)
    return found[-1]


def audited(gateway, **wanted):
    text = (gateway.state / "audit.log").read_text()
    return [line for line in map(json.loads, text.splitlines()) if wanted.items() <= line.items()]
