"""A Debian server under QEMU's emulation, with no network. Its disk forgets all that a test does."""
import base64
import io
import os
import re
import select
import subprocess
import tarfile

from . import run, script

PATIENCE = 600  # seconds; an emulated processor is some twenty times slower


class StockHost:
    def __init__(self, folder, package, files):
        """`files` are names with bytes. They and the package can be unpacked from /dev/vdb."""
        script("need", "soak")
        needs = re.findall(r"(?:^|, )([^ ,\n]+)", run("dpkg-deb", "-f", package, "Depends").stdout)
        machine = script("stock-host", ",".join(needs))
        with tarfile.open(folder / "files.tar", "w") as tar:
            tar.add(package, "sidebox.deb")
            for name, content in files.items():
                entry = tarfile.TarInfo(name)
                entry.size = len(content)
                tar.addfile(entry, io.BytesIO(content))
        self.console, self.unread = folder / "console.log", b""
        self.qemu = subprocess.Popen(
            ["qemu-system-x86_64", "-nodefaults", "-display", "none", "-accel", "tcg", "-smp", "2"]
            + ["-m", "2048", "-snapshot", "-kernel", f"{machine}/vmlinuz", "-initrd", f"{machine}/initrd.img"]
            + ["-append", "root=/dev/vda rw console=ttyS0 quiet", "-serial", f"file:{self.console}"]
            + ["-drive", f"file={machine}/disk,format=raw,if=virtio"]
            + ["-drive", f"file={folder}/files.tar,format=raw,if=virtio"]
            + ["-chardev", "stdio,id=shell", "-device", "virtio-serial", "-device", "virtio-rng"]
            + ["-device", "virtserialport,chardev=shell,name=shell"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
        )

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        self.qemu.kill()
        self.qemu.communicate()

    def read_until(self, pattern):
        while not (found := re.search(pattern, self.unread)):
            has_more = select.select([self.qemu.stdout], [], [], PATIENCE)[0]
            piece = os.read(self.qemu.stdout.fileno(), 65536) if has_more else b""
            assert piece, f"{self.unread}\n{self.console.read_text(errors='replace')[-3000:]}"
            self.unread += piece
        before, self.unread = self.unread[: found.start()], self.unread[found.end() :]
        return before.decode(errors="replace"), found

    def await_boot(self):
        self.read_until(rb"booted\n")

    def attempt(self, command):
        """Gives its exit code, and its output with its errors."""
        encoded = base64.b64encode(command.encode()).decode()
        line = f'bash -ec "$(base64 -d <<<{encoded})" </dev/null 2>&1; printf "\\0exit %d\\n" $?\n'
        self.qemu.stdin.write(line.encode())
        output, found = self.read_until(rb"\0exit (\d+)\n")
        return int(found[1]), output

    def run(self, command):
        code, output = self.attempt(command)
        assert code == 0, f"{command}: {code}\n{output}\n{self.attempt('journalctl -n 40')[1]}"
        return output

    def reboot(self):
        self.qemu.stdin.write(b"systemctl reboot\n")
        self.await_boot()
