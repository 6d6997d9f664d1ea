"""Folders on the host, as a test of undo compares them."""

import os
import stat


def snapshot(top):
    """Each path's type, mode, owner and content; and for a file, which other names it has."""
    found, names = {}, {}
    for folder, folders, files in os.walk(top):
        for path in (os.path.join(folder, name) for name in folders + files):
            status, name = os.lstat(path), os.path.relpath(path, top)
            content = os.readlink(path) if stat.S_ISLNK(status.st_mode) else None
            twins = None
            if stat.S_ISREG(status.st_mode):
                with open(path, "rb") as file:
                    content, twins = file.read(), names.setdefault(status.st_ino, set())
                twins.add(name)
            found[name] = (oct(status.st_mode), status.st_uid, status.st_gid, content, twins)
    return found
