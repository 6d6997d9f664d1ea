"""A compose project, as its owner handles it and as its users reach it."""
import contextlib
import http.client
import json
import pathlib
import re
import socket
import ssl
import urllib.parse

from harness import until

from .images import import_reports

DOMAIN = "site.example.test"
DEFAULTS = {
    "labels": {"sandbox.enabled": "true"},
    "pull_policy": "never",
    "restart": "unless-stopped",
    "stop_signal": "SIGTERM",
    "stop_grace_period": "2s",
}


def yaml_lines(mapping, indent=""):
    for key, value in mapping.items():
        if isinstance(value, dict) and value:
            yield f"{indent}{key}:"
            yield from yaml_lines(value, indent + "  ")
        elif isinstance(value, list) and value:
            yield f"{indent}{key}:"
            yield from (f"{indent}  - {json.dumps(item)}" for item in value)
        elif value is not None:
            yield f"{indent}{key}: {json.dumps(value)}"


class Stack:
    """`services`, `volumes` and `networks` are the compose file's. A setting of None is left out."""

    def __init__(self, engine, folder):
        self.engine, self.folder = engine, pathlib.Path(folder)
        self.services, self.volumes, self.networks = {}, {}, {}
        self.folder.mkdir(parents=True, exist_ok=True)
        import_reports(engine)

    def write(self, name, text):
        """Writes in place, so that a container which binds the file sees the change."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(0o644)

    def edit(self, name, old, new):
        text = (self.folder / name).read_text()
        assert old in text, f"{name} has no {old!r}"
        self.write(name, text.replace(old, new))

    def compose(self, *arguments, **options):
        return self.engine.compose(self.folder / "compose.yaml", *arguments, project="site", **options)

    def up(self, *arguments, check=True, **services):
        """Adds these services, saves the compose file, and runs `up` with the arguments."""
        self.services.update({name: {**DEFAULTS, **service} for name, service in services.items()})
        for service in self.services.values():
            for mount in service.get("volumes", ()):
                if not mount.startswith((".", "/")):
                    self.volumes.setdefault(mount.partition(":")[0], {})
        project = {"services": self.services, "volumes": self.volumes or None}
        self.write(
            "compose.yaml", "\n".join(yaml_lines({**project, "networks": self.networks or None})) + "\n"
        )
        self.compose("up", "-d", *arguments, check=check)

    def change(self, service, **settings):
        self.services[service].update(settings)
        self.up()

    def set_variables(self, service, **variables):
        self.change(service, environment={**self.services[service].get("environment", {}), **variables})

    def container(self, service):
        return f"site-{service}-1"

    def inspect(self, service):
        return self.engine.inspect(self.container(service))

    def address(self, service):
        return self.inspect(service)["NetworkSettings"]["Networks"]["site_default"]["IPAddress"]

    def shell(self, service, command, **options):
        return self.engine.shell(self.container(service), command, **options)

    def logs(self, service):
        done = self.engine.docker("logs", self.container(service))
        return done.stdout + done.stderr

    def until_logged(self, service, pattern, times=1, visit=lambda: None):
        """`visit` is what users do meanwhile."""

        def is_logged():
            visit()
            return len(re.findall(pattern, self.logs(service))) >= times

        until(is_logged, what=f"{pattern!r} from {service}", pause=0.2)

    def until_restarted(self, service, times=2):
        until(lambda: self.inspect(service)["RestartCount"] >= times, what=f"restarts of {service}")

    def until_healthy(self, service):
        until(lambda: self.inspect(service)["State"]["Health"]["Status"] == "healthy", what=service)

    def connect(self, port):
        with self.engine.in_network():
            return socket.create_connection(("127.0.0.1", port), timeout=5)

    def request(self, path="/", port=8080, method="GET", headers=None, tls=False):
        """Gives the status and the text, or 0 and the error. Redirects are followed on the same port."""
        try:
            for _ in range(10):
                with contextlib.closing(http.client.HTTPConnection(DOMAIN)) as connection:
                    connection.sock = self.connect(port)
                    if tls:
                        context = ssl.create_default_context(cafile=self.folder / "authority/ca.pem")
                        connection.sock = context.wrap_socket(connection.sock, server_hostname=DOMAIN)
                    connection.request(method, path, headers={"User-Agent": "Mozilla/5.0", **(headers or {})})
                    reply = connection.getresponse()
                    text = reply.read().decode(errors="replace")
                if reply.status not in (301, 302):
                    return reply.status, text
                path = urllib.parse.urlsplit(reply.headers["Location"]).path
            return 0, "too many redirects"
        except (OSError, http.client.HTTPException) as error:
            return 0, str(error)

    def shows(self, text, path="/", **options):
        status, page = self.request(path, **options)
        return status == 200 and text in page
