"""A registry with one image, on an Engine's own loopback. It wants a login, and is slow on demand."""
import base64
import gzip
import hashlib
import http.server
import json
import secrets
import threading

from .engine import busybox_rootfs

MANIFEST = "application/vnd.docker.distribution.manifest.v2+json"


def describe(kind, blob):
    return {"mediaType": f"application/vnd.docker.{kind}", "size": len(blob), "digest": digest(blob)}


def digest(blob):
    return "sha256:" + hashlib.sha256(blob).hexdigest()


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        registry = self.server
        is_manifest = "/manifests/" in self.path
        body = registry.manifest if is_manifest else registry.blobs.get(self.path.rsplit("/", 1)[1], b"{}")
        self.send_response(200 if self.headers["Authorization"] == f"Basic {registry.login}" else 401)
        self.send_header("WWW-Authenticate", 'Basic realm="test"')
        self.send_header("Content-Type", MANIFEST if is_manifest else "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if body is registry.layer:
            registry.is_holding_back.set()
            registry.go_on.wait()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, *arguments):
        pass


class Registry(http.server.ThreadingHTTPServer):
    def __init__(self, engine):
        with engine.in_network():
            super().__init__(("127.0.0.1", 0), Handler)
        address = f"127.0.0.1:{self.server_port}"
        self.image, self.password = f"{address}/team/tools", secrets.token_hex(8) + "?>~"
        self.login = base64.b64encode(f"operator:{self.password}".encode()).decode()
        self.client_config = json.dumps({"auths": {address: {"auth": self.login}}})
        # The random bytes make it a layer that the Engine does not have.
        rootfs = busybox_rootfs().replace(b"staff:x:50", secrets.token_hex(5).encode())
        self.layer = gzip.compress(rootfs, 1)
        config = json.dumps(
            {
                "architecture": engine.api("GET", "/version")[1]["Arch"],
                "os": "linux",
                "config": {},
                "rootfs": {"type": "layers", "diff_ids": [digest(rootfs)]},
            }
        ).encode()
        self.blobs = {digest(blob): blob for blob in (self.layer, config)}
        self.manifest = json.dumps(
            {
                "schemaVersion": 2,
                "mediaType": MANIFEST,
                "config": describe("container.image.v1+json", config),
                "layers": [describe("image.rootfs.diff.tar.gzip", self.layer)],
            }
        ).encode()
        self.is_holding_back, self.go_on = threading.Event(), threading.Event()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *failure):
        self.go_on.set()
        self.shutdown()
        self.server_close()
