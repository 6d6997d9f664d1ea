"""A socket proxy before a real Engine, which records requests and makes the faults that it cannot."""
import contextlib
import json
import re
import select
import socket
import ssl
import threading
import urllib.parse


def hang_up(*connections):
    for connection in connections:
        with contextlib.suppress(OSError):
            connection.shutdown(socket.SHUT_RDWR)


def read_head(connection):
    """Returns the head, and whatever came behind it."""
    data = b""
    while b"\r\n\r\n" not in data:
        if not (piece := connection.recv(65536)):
            raise ConnectionError
        data += piece
    head, _, rest = data.partition(b"\r\n\r\n")
    return head.decode("latin-1"), rest


def pump(source, target):
    with contextlib.suppress(OSError):
        while piece := source.recv(262144):
            target.sendall(piece)
    hang_up(target)


class Exchange:
    """One request. A rule may answer it itself, or change how it is passed on."""

    def __init__(self, client, engine_socket):
        self.client, self.engine_socket, self.upstream = client, engine_socket, None
        self.head, self.body = read_head(client)
        self.method, self.target = self.head.split()[:2]
        self.path = re.sub(r"^/v[\d.]+", "", self.target).partition("?")[0]
        self.is_write = self.method not in ("GET", "HEAD")

    def reply(self, status, body="", kind="application/json"):
        self.client.sendall(
            f"HTTP/1.1 {status} X\r\nContent-Type: {kind}\r\nConnection: close\r\n"
            f"Content-Length: {len(body)}\r\n\r\n{body}".encode()
        )
        self.stall()

    def stall(self):
        while self.client.recv(65536):
            pass

    def ask(self, chunked=True):
        """Sends the request on, and returns the answer's head and the start of its body."""
        head = self.head if chunked else self.head.replace(" HTTP/1.1", " HTTP/1.0", 1)
        if "\r\nUpgrade:" not in head:
            head += "\r\nConnection: close"
        self.upstream = socket.socket(socket.AF_UNIX)
        self.upstream.connect(str(self.engine_socket))
        self.upstream.sendall(head.encode("latin-1") + b"\r\n\r\n" + self.body)
        threading.Thread(target=pump, args=(self.client, self.upstream), daemon=True).start()
        return read_head(self.upstream)

    def ask_whole(self):
        """Sends the request on, and returns the answer's head and all of its body."""
        head, body = self.ask(chunked=False)
        while piece := self.upstream.recv(65536):
            body += piece
        return head, body

    def answer(self, head, body):
        self.client.sendall(head.encode("latin-1") + b"\r\n\r\n" + body)

    def forward(self):
        self.answer(*self.ask())
        pump(self.upstream, self.client)


class Proxy:
    def __init__(self, path, engine_socket, rule=Exchange.forward):
        self.host, self.engine_socket, self.rule = f"unix://{path}", engine_socket, rule
        self.seen, self.open = [], set()
        self.listener = socket.socket(socket.AF_UNIX)
        self.listener.bind(str(path))
        self.listener.listen(256)
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self.serve, args=(self.listener.accept()[0],), daemon=True).start()

    def serve(self, client):
        with client, contextlib.suppress(OSError):
            exchange = Exchange(client, self.engine_socket)
            self.seen.append(exchange)
            self.open.add(exchange)
            try:
                self.rule(exchange)
            finally:
                self.open.discard(exchange)
                hang_up(client)
                if exchange.upstream:
                    hang_up(exchange.upstream)
                    exchange.upstream.close()

    def count(self, path):
        return sum(exchange.path == path for exchange in self.seen)

    def cut(self, path_end=""):
        for exchange in list(self.open):
            if exchange.path.endswith(path_end):
                hang_up(exchange.client)

    def close(self):
        hang_up(self.listener)
        self.listener.close()
        self.cut()


class Relay:
    """Passes TCP connections on to a gateway, keeps them open, and can lose one answer."""

    def __init__(self, url):
        address = urllib.parse.urlsplit(url)
        self.target, self.marker, self.dropped_on_reused_connection = (
            (address.hostname, address.port),
            None,
            None,
        )
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self.listener.getsockname()[1]}"
        threading.Thread(target=self.accept, daemon=True).start()

    def drop_answer_to(self, marker):
        self.marker = marker

    def accept(self):
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self.serve, args=(self.listener.accept()[0],), daemon=True).start()

    def serve(self, client):
        is_reused = drops = False
        with client, contextlib.suppress(OSError), socket.create_connection(self.target) as upstream:
            while piece := (source := select.select([client, upstream], [], [])[0][0]).recv(65536):
                if source is upstream and drops:
                    self.dropped_on_reused_connection = is_reused
                    return
                if source is client and self.marker and self.marker in piece:
                    drops, self.marker = True, None
                is_reused |= source is upstream
                (upstream if source is client else client).sendall(piece)

    def close(self):
        hang_up(self.listener)
        self.listener.close()


class TlsProxy(Relay):
    """Serves a gateway under a prefix. As nginx does by default, it names the gateway in Host."""

    def __init__(self, url, prefix, certificate, key):
        self.prefix, self.context = prefix, ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.context.load_cert_chain(certificate, key)
        super().__init__(url)
        self.url = f"{self.url.replace('http://127.0.0.1', 'https://localhost')}{prefix}/"

    def serve(self, plain):
        with contextlib.suppress(OSError), self.context.wrap_socket(plain, server_side=True) as client:
            head, rest = read_head(client)
            head = head.replace(f" {self.prefix}/", " /", 1).replace("keep-alive", "close")
            head = re.sub(r"Host: [^\r]*", "Host: %s:%d" % self.target, head)
            with socket.create_connection(self.target) as upstream:
                upstream.sendall(head.encode("latin-1") + b"\r\n\r\n" + rest)
                while piece := (source := select.select([client, upstream], [], [])[0][0]).recv(65536):
                    (upstream if source is client else client).sendall(piece)


def changing(path_end, change):
    """A proxy's rule that changes the JSON of some answers."""

    def rule(exchange):
        if exchange.method != "GET" or not exchange.path.endswith(path_end):
            return exchange.forward()
        head, body = exchange.ask_whole()
        answer = json.loads(body)
        if isinstance(answer, dict):
            answer.update(change)
        exchange.reply(head.split()[1], json.dumps(answer))

    return rule


def rewriting_creates(change, otherwise=Exchange.forward):
    """A proxy's rule. `change` edits a create request's HostConfig, or gives the Engine's complaint."""

    def rule(exchange):
        if exchange.path != "/containers/create":
            return otherwise(exchange)
        while not exchange.body.endswith(b"}") or exchange.body.count(b"{") != exchange.body.count(b"}"):
            exchange.body += exchange.client.recv(65536)
        request = json.loads(exchange.body)
        if complaint := change(request["HostConfig"]):
            return exchange.reply(400, json.dumps({"message": complaint}))
        exchange.body = json.dumps(request).encode()
        exchange.head = re.sub(r"(?<=Content-Length: )\d+", str(len(exchange.body)), exchange.head)
        exchange.forward()

    return rule
