"""A gateway with an agent whose key needs approval, and that agent's owner."""
import json

from . import until
from .daemons import ADMIN_KEY


class Desk:
    def __init__(self, daemons, keys, *flags):
        self.daemons, self.keys, self.audit = daemons, keys, keys.path.with_name("audit.log")
        self.flags = (
            "--keys-file",
            keys.path,
            "--audit-log",
            self.audit,
            *flags,
        )
        self.secret = keys.create("agent", "deploy", "--approval", "--apps=*")
        self.start()

    def start(self, *flags, **options):
        self.gateway = self.daemons.gateway(*self.flags, *flags, **options)
        self.agent, self.owner = self.gateway.using(self.secret), self.gateway.using(ADMIN_KEY)

    def restart(self, crash=False):
        """On the same port."""
        self.gateway.kill() if crash else self.gateway.stop()
        self.start(f"--listen={self.gateway.url.removeprefix('http://')}")

    def hold(self, tool="exec_command", **arguments):
        return hold(self.agent, tool, **arguments)

    def waiting(self, count=1):
        return until(lambda: len(found := self.owner.ask("approvals")["approvals"]) == count and found)

    def decide(self, request, decision="approve", **more):
        return self.owner.ask(f"approvals/{request}", {"decision": decision, **more})["approval"]

    def result(self, request):
        return self.agent.call("approval", approval_id=request, wait_seconds=60)

    def refusal(self, request):
        return self.agent.refusal("approval", approval_id=request, wait_seconds=60)

    def outcomes(self, request):
        lines = map(json.loads, self.audit.read_text().splitlines())
        return [line["outcome"] for line in lines if line.get("call") == request]


def hold(client, tool="exec_command", **arguments):
    """Makes a call that must wait for approval, and gives its ID at once."""
    reply = client.request("POST", f"/v1/tools/sandbox_{tool}", arguments, {"Prefer": "respond-async"})
    approval = json.loads(reply.text).get("approval", {})
    assert (reply.status, approval.get("state")) == (202, "pending"), (tool, reply.text)
    return approval["id"]
