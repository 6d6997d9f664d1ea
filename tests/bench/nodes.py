"""Several hosts: a forwarded call on a real Swarm, and a lookup as the peers grow in number."""
import pathlib

from harness import RELEASE, until
from harness.swarm import Swarm
from rig import host, in_turn, load, milliseconds, row

LISTINGS = 'sidebox_peer_requests_total{kind="listing"}'


def forwarding(folder: pathlib.Path) -> None:
    with Swarm(folder) as swarm:
        swarm.start()
        swarm.deploy_all()
        client = swarm.client(swarm.manager)
        near, far, _ = map(swarm.name_on, swarm.nodes)

        def median(app: str) -> float:
            with swarm.manager.in_network():
                return load("rest", 1, 1, client.url, app, env=client.env)["median_ms"]

        before = client.metric(LISTINGS)
        local, forwarded = in_turn(9, lambda: median(near), lambda: median(far))
        row("`true` handed to another node", forwarded, "ms", "on the same node", local)
        row("Requests to other peers meanwhile", client.metric(LISTINGS) - before, "")
        swarm.on_switch(f"link set {swarm.nodes[2].port} nomaster")
        for when in "first", "second":
            row(f"Status with a node cut off, {when} call", milliseconds(lambda: client.call("status")), "ms")


def fan_out(folder: pathlib.Path) -> None:
    """All the peers share one Engine and this machine's cores, so this is the sum of their work."""
    with host(folder) as (engine, daemons):
        engine.app()
        peers: list[str] = []
        for count in 2, 8, 32, 128:
            while len(peers) < count:
                peers.append(daemons.gateway(program=RELEASE).url)
            entry = daemons.gateway("--peers", ",".join(peers), program=RELEASE)
            until(lambda: "unreachable" not in entry.call("status"))
            lookup, status = in_turn(
                9,
                lambda: milliseconds(lambda: entry.refusal("read_logs", app="unknown")),
                lambda: milliseconds(lambda: entry.call("status")),
            )
            row(f"Looking for an unknown name among {count} peers", lookup, "ms")
            row(f"Status of {count} peers", status, "ms")
