"""A real pseudo-terminal, with a command in its foreground."""
import fcntl
import os
import select
import struct
import termios


class Terminal:
    def __init__(self, gateway, *arguments, env=None):
        self.master, self.slave = os.openpty()
        self.resize(30, 100)
        self.modes, self.screen = termios.tcgetattr(self.slave), b""
        self.process = gateway.spawn_cli(
            *arguments,
            env=env,
            stdin=self.slave,
            stdout=self.slave,
            stderr=self.slave,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )

    def resize(self, rows, columns):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def type(self, keys):
        os.write(self.master, keys.encode())

    def shows(self, text):
        while text.encode() not in self.screen:
            assert select.select([self.master], [], [], 30)[0], self.screen
            self.screen += os.read(self.master, 65536)
        self.screen = self.screen.partition(text.encode())[2]

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self.master)
        os.close(self.slave)
