"""Making, listing and undoing changes, and the disks and files that get in their way."""
import contextlib
import os

from . import run

IN_APP, IN_DEBUGGER = {"in": "app"}, {"in": "debugger"}


def change_of(client, command, **arguments):
    result = client.exec(command, **arguments)
    assert result["exit_code"] == 0, result
    return result["change"]


def undo(client, change, **arguments):
    return client.call("undo", change_id=change["id"], **arguments)


def listed(client, **arguments):
    return client.call("changes", **arguments)["changes"]


def make_large(path):
    with open(path, "wb") as file:
        file.truncate(65 << 20)


@contextlib.contextmanager
def open_folder(path):
    folder = os.open(path, os.O_RDONLY)
    yield folder
    os.close(folder)


@contextlib.contextmanager
def small_disk(folder):
    run("mount", "-t", "tmpfs", "-o", "size=2m", "none", folder)
    try:
        yield
    finally:
        run("umount", "-l", folder)
