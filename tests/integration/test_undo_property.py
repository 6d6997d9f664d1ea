"""Random series of real commands. Undoing them in reverse gives the tree back."""

import os
import random
import shutil

import pytest

from harness import images, run
from harness.daemons import Refused
from harness.trees import snapshot

NAMES = ["a", "b", "c d", "é", "-x"]
# Each of {a} and {b} is a path that may or may not exist, and may be of any type.
COMMANDS = [
    "sed -i s/{n}/X/ {a}", "echo {n} >{a}", "echo {n} >>{a}", "cat {a} >{b}", ": <>{a}",
    "truncate -s {n} {a}",
    "mv {a} {b}", "mv -T {a} {b}", "rm -r {a}", "mkdir -p {a}/{n}", "mkfifo {a}; rm -f {b}",
    "cp -a {a} {b}", "cp -al {a} {b}", "tar cf /tmp/t$UID {a} && mkdir -p {b} && tar xf /tmp/t$UID -C {b}",
    "chmod {mode} {a}", "chmod -R go-w {a}", "chown {owner} {a}", "chown -hR {owner} {a}",
    "ln -f {a} {b}", "ln -sfT {a} {b}", "ln -sf /data/{a} {b}", "install -m {mode} {a} {b}",
    "cd {a} && echo {n} >../{n} && rm -f ./a",
    "git -C repository checkout -qf {branch}",
    "python3 -Sc 'import os, sys; os.replace(*sys.argv[1:])' {a} {b}",
    "python3 -Sc 'import os, sys; f = os.open(sys.argv[1], os.O_NONBLOCK); os.fchmod(f, 0o{mode})' {a}",
    "python3 -Sc 'import ctypes, os, sys; a, b = map(os.fsencode, sys.argv[1:]);"
    " ctypes.CDLL(None).renameat2(-100, a, -100, b, 2)' {a} {b}",
    "/static/busybox sed -i s/{n}/Y/ {a}", "/static/busybox cp -a {a} {b}", "/static/busybox rm -rf {a}",
]  # fmt: skip
MAKE_REPOSITORY = """
git init -qb one; git config user.name test; git config user.email test@localhost; rm -r .git/hooks
mkdir d; echo 1 >d/f; echo 1 >g; git add .; git commit -qm one; git checkout -qb two
rm -r d g; echo 2 >d; ln -s d g; git add -A; git commit -qm two; chown -R 1234:4321 .
"""


def random_path(chance):
    return "./" + "/".join(chance.choices(NAMES, k=chance.choice((1, 1, 2, 3))))


def plant(top, chance):
    files = []
    for _ in range(25):
        path, kind = top / random_path(chance), chance.random()
        if os.path.lexists(path) or not path.parent.is_dir():
            continue
        if kind < 0.35:
            path.mkdir()
        elif kind < 0.45:
            path.symlink_to(chance.choice(NAMES))
        elif kind < 0.55 and files:
            os.link(chance.choice(files), path)
        else:
            path.write_bytes(b"0123456789\n" * chance.choice((0, 1, 5, 10000)))
            files.append(path)
        os.lchown(path, *chance.choice(((0, 0), (1234, 4321), (1234, 4321))))


def random_command(top, chance):
    existing = ["./" + name for name in sorted(snapshot(top)) if not name.startswith("repository")]

    def one():
        a, b = (
            chance.choice(existing) if existing and chance.random() < odds else random_path(chance)
            for odds in (0.85, 0.4)
        )
        return (
            "("
            + chance.choice(COMMANDS).format(
                a=f"'{a}'",
                b=f"'{b}'",
                n=chance.randrange(10),
                branch=chance.choice(("one", "two")),
                mode=chance.choice(("600", "755", "4755", "2775", "444")),
                owner=chance.choice(("0:0", "1234", "7:8")),
            )
            + ")"
        )

    return "; ".join(one() for _ in range(chance.randint(1, 4)))


def check_series(gateway, top, repository, seed):
    chance = random.Random(seed)
    for path in top.iterdir():
        shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
    run("cp", "-a", repository, top)
    plant(top, chance)
    done = []
    for _ in range(chance.randint(1, 4)):
        before, command = snapshot(top), random_command(top, chance)
        # A named pipe can make any of them wait.
        result = gateway.exec(command, cwd="/data", user=chance.choice(("root", "app")), timeout_seconds=1)
        assert "unrecorded" not in result, (seed, command, result)
        if snapshot(top) != before:
            assert "change" in result, (seed, command, result)
        elif "change" in result:
            # Only files that are alike can have changed places unseen.
            files = gateway.call("changes", change_id=result["change"]["id"])["files"]
            assert {file["kind"] for file in files} == {"renamed"}, (seed, command, files)
        if "change" in result:
            done.append((before, command, result["change"]["id"]))
    for before, command, change in reversed(done):
        try:
            gateway.call("undo", change_id=change)
        except Refused as refusal:
            pytest.fail(f"seed {seed}, undoing {command} of {[step[1] for step in done]}: {refusal}")
        assert snapshot(top) == before, (seed, command)
    return len(done)


@pytest.mark.slow
@pytest.mark.xdist_group("servers")
@pytest.mark.parametrize(
    "seeds",
    [range(60), *(pytest.param(range(first, 10000, 4), marks=pytest.mark.soak) for first in range(4))],
    ids=str,
)
def test_undoing_in_reverse_gives_the_tree_back(engine, daemons, tmp_path, seeds):
    images.import_servers(engine)
    top, repository = tmp_path / "data", tmp_path / "repository"
    for folder in top, repository:
        folder.mkdir()
    os.chown(top, 1234, 4321)
    run("sh", "-ec", MAKE_REPOSITORY, cwd=repository)
    engine.app("--user=1234:4321", f"-v{top}:/data", f"-v{shutil.which('busybox')}:/static/busybox:ro")
    gateway = daemons.gateway("--image=servers")
    assert sum(check_series(gateway, top, repository, seed) for seed in seeds) > len(seeds)
