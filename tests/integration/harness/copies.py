"""What the tests of snapshots and clones share."""
import contextlib
import hashlib
import os
import stat
import threading

from . import until
from .site import stored_step


def snapshot(client, **arguments):
    return client.call("snapshot", action="create", **arguments)


def snapshots(client):
    return client.call("snapshot", action="list")["snapshots"]


def tree_of(folder):
    """All that a copy must keep of each path."""

    def describe(path):
        status = path.lstat()
        facts = [status.st_mode, status.st_uid, status.st_gid, status.st_mtime_ns]
        if stat.S_ISLNK(status.st_mode):
            return facts + [os.readlink(path)]
        if stat.S_ISREG(status.st_mode):
            is_sparse = status.st_blocks * 512 < status.st_size
            facts += [hashlib.sha256(path.read_bytes()).hexdigest(), status.st_nlink, is_sparse]
        return facts + [{name: os.getxattr(path, name) for name in os.listxattr(path)}]

    return {str(path.relative_to(folder)): describe(path) for path in [folder, *folder.rglob("*")]}


def die_at_every_write(daemons, proxy, key, tool, steps=None, after_death=lambda: None, **arguments):
    """Kills the gateway before and after each kind of write to the Engine in each stored step, so that
    every window between two is met. Gives the last gateway, the job's ID and the steps that it died in."""
    died, seen = threading.Event(), set()

    def trip(exchange):
        step = gateway and stored_step(gateway)
        kind = step and (
            step[1],
            exchange.method,
            os.path.basename(exchange.path)[:6],
            "old" in exchange.target,
        )
        if step and exchange.method == "DELETE" and "chore" in exchange.path:
            kind = (step[1], "a chore's removal")
        is_spared = not step or step[1] == "ended" or step[1] not in (steps or step)
        if is_spared or not exchange.is_write or (kind, 2) in seen:
            return exchange.forward()
        if (kind, 1) in seen and not exchange.path.endswith("/attach"):
            exchange.ask()
        seen.add((kind, 2 if (kind, 1) in seen else 1))
        gateway.kill()
        died.set()

    gateway, host = None, proxy(trip).host
    gateway = daemons.gateway(host=host)
    with contextlib.closing(gateway.using(key).begin(tool, **arguments)):
        until(died.is_set, 60)
    while until(lambda: died.is_set() and "dead" or stored_step(gateway)[1] == "ended", 60) == "dead":
        gateway = None
        died.clear()
        after_death()
        gateway = daemons.gateway(host=host, ready=False)
    return gateway.using(key), stored_step(gateway)[0], {kind[0] for kind, _ in seen}
