"""Ways in which one key can use all that it may. Each keeps it in use until the stack is closed."""
import contextlib
import resource
import select
import struct

STATUS = "/v1/tools/sandbox_status"
UPGRADE = {
    "Upgrade": "websocket",
    "Connection": "Upgrade",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA==",
}
HUNG_SERVER = "nc -ll -p 9000 -e sleep 1000"


class Greed(contextlib.ExitStack):
    def __init__(self, client):
        super().__init__()
        self.client = client
        resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)

    def keep(self, connection):
        return self.enter_context(contextlib.closing(connection))

    def idle_connections(self, count):
        for _ in range(count):
            self.keep(self.client.send("GET", "/v1/apps")).getresponse().read()

    def stalled_uploads(self, count):
        for _ in range(count):
            with contextlib.suppress(OSError):
                self.keep(
                    self.client.send("POST", STATUS, bytes(2**23 - 1), {"Content-Length": str(2**23)})
                )

    def calls(self, count, tool, **arguments):
        return [self.keep(self.client.begin(tool, **arguments)) for _ in range(count)]

    def unread_answers(self, count, path):
        """`path` holds a megabyte of zeroes, which JSON makes six."""
        calls = []
        for _ in range(count):
            calls += self.calls(1, "read_file", path=path, max_bytes=2**20, encoding="utf-8")
            assert select.select([calls[-1].sock], [], [], 30)[0]
        return calls

    def stream(self, message, missing=0):
        """Sends a first message but for its last bytes, and gives the handshake's status."""
        connection = self.keep(self.client.send("GET", "/v1/stream", None, UPGRADE))
        status = int(connection.sock.recv(4096).split()[1])
        length = len(message) + missing
        size = (
            bytes([0x80 | length])
            if length < 126
            else struct.pack(">BH", 0xFE, length)
            if length < 65536
            else struct.pack(">BQ", 0xFF, length)
        )
        with contextlib.suppress(OSError):
            connection.sock.sendall(b"\x81" + size + bytes(4) + message)
        return status
