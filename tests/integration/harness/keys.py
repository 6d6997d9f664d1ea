"""A keys file, changed through the program."""
from . import sidebox


class KeysFile:
    def __init__(self, path):
        self.path = path

    def run(self, *arguments, **options):
        return sidebox("key", *arguments, env={"SIDEBOX_KEYS_FILE": self.path}, **options)

    def create(self, name, scope="write", *flags):
        return self.run("create", name, "--scope", scope, *flags).stdout.removesuffix("\n")
