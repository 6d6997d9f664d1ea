"""What a gateway has recorded of calls."""
import contextlib
import json
import sqlite3

from . import until
from .daemons import ADMIN_KEY


def calls(gateway, query=""):
    return gateway.using(ADMIN_KEY).ask(f"activity?limit=200&{query}")["activity"]


def row(gateway, **wanted):
    """Waits for a call in the activity that has these fields."""
    found = until(lambda: [call for call in calls(gateway) if wanted.items() <= call.items()], what=wanted)
    return found[-1]


def await_stored_job(gateway, words):
    """Jobs are written in batches, so only then is one sure to outlast a crash."""
    with contextlib.closing(sqlite3.connect(gateway.state / "state.db")) as database:
        until(lambda: database.execute("SELECT 1 FROM jobs WHERE instr(record, ?)", [words]).fetchall())


def audited(gateway, **wanted):
    text = (gateway.state / "audit.log").read_text()
    return [line for line in map(json.loads, text.splitlines()) if wanted.items() <= line.items()]
