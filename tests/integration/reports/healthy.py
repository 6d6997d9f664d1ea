"""Stacks that work, and are as untidy as working stacks are. `start` returns once one has settled."""
import contextlib

from . import parts
from .parts import Case, service

HAPROXY = """\
global
    log stdout format raw local0
    maxconn 200
defaults
    mode http
    log global
    option httplog
    timeout connect 2s
    timeout client 10s
    timeout server 10s
frontend api
    bind :80
    default_backend apps
backend apps
    option httpchk GET /health
    server app app:3000 check inter 500ms fall 1 rise 1
"""


class SlowDatabase(Case):
    """The app logs failed attempts until its database is up, and then sends visitors to a login page."""

    page = "Sign in"

    def start(self, stack):
        app = parts.notes({"REQUIRE_LOGIN": "true"}, depends_on=None)
        stack.up("app", "proxy", db=parts.postgres(), app=app, proxy=parts.nginx_proxy(stack, "app:8000"))
        self.until_failing(stack, "app", "not ready")
        stack.up()
        self.until_well(stack)


class PostgresLogsFatal(Case):
    """The health check names no user, so each one logs FATAL. Users' duplicates log ERROR."""

    page = "Welcome"

    def start(self, stack):
        stack.up(
            db=parts.postgres(healthcheck=parts.check("pg_isready"), ports=["127.0.0.1:5432:5432"]),
            app=parts.notes(depends_on=parts.after("db")),
            proxy=parts.caddy(stack, "app:8000"),
        )
        self.until_well(stack)
        for title in "Shopping", "Shopping", "Welcome":
            stack.request(f"/notes/{title}", method="POST")
        stack.until_logged("db", 'role "root" does not exist', 3)


class MariadbDeniesItsHealthCheck(Case):
    """A ping without a password logs "Access denied", and an old theme logs PHP warnings on every page."""

    page = "Home"

    def start(self, stack):
        stack.up(
            db=parts.mariadb(healthcheck=parts.check("mysqladmin ping -h localhost")),
            app=parts.wiki(WIKI_THEME="classic"),
            web=parts.nginx_for_php(stack),
        )
        self.until_well(stack)
        stack.until_healthy("db")
        stack.until_logged("db", "Access denied", 3, lambda: self.is_well(stack))


class BrokerIsProbed(Case):
    """A health check opens and closes the broker's port, which is published and does not speak HTTP."""

    page = "Hall: 20.5"

    def start(self, stack):
        stack.write("mosquitto.conf", "listener 1883\nallow_anonymous true\n")
        broker = service(
            "mosquitto:2.0",
            volumes=["./mosquitto.conf:/mosquitto/config/mosquitto.conf:ro"],
            ports=["1883:1883"],
            healthcheck=parts.check("bash -c ': </dev/tcp/127.0.0.1/1883'"),
        )
        stack.up(mqtt=broker, app=parts.sensors())
        self.until_well(stack)
        stack.until_logged("mqtt", "<unknown>", 3)


class FinishedJobs(Case):
    """Two one-shot services have done their work and exited, one of them after some retries."""

    page = "Welcome"

    def start(self, stack):
        done = "service_completed_successfully"
        uploads = ["uploads:/uploads"]
        stack.up(
            db=parts.postgres(),
            permissions={
                "image": "reports",
                "command": "chown -v www-data /uploads",
                "volumes": uploads,
                "restart": "no",
            },
            migrate=parts.notes(command="python3 notes.py", restart="on-failure"),
            app=parts.notes(
                {"SKIP_MIGRATIONS": "1"},
                volumes=uploads,
                ports=["8080:8000"],
                depends_on={**parts.after("migrate", done), **parts.after("permissions", done)},
            ),
        )
        self.until_well(stack)


class PublicStaticSite(Case):
    """Most of what a public site logs is crawlers asking for files that it does not have."""

    page = "Allotment club"
    strays = (
        "/favicon.ico /robots.txt /wp-login.php /.env /.git/config /xmlrpc.php /images/ /admin/ /sitemap.xml"
    )

    def start(self, stack):
        stack.write("public/index.html", "<h1>Allotment club</h1>")
        stack.write("public/images/logo.svg", "<svg/>")
        lines = ["root /srv/public;", r"location ~ /\. { deny all; }"]
        stack.up(web=parts.nginx(stack, *lines, mounts=["./public:/srv/public:ro"]))
        self.until_well(stack)
        for path in self.strays.split() * 3:
            stack.request(path, headers={"User-Agent": "Mozilla/5.0 (compatible; ExampleBot/1.0)"})
        stack.request(method="POST")
        # A client that expects TLS on the plain port.
        with contextlib.closing(stack.connect(8080)) as connection:
            connection.sendall(b"\x16\x03\x01\x00\x05hello\r\n\r\n")
            connection.recv(1024)


class Monitoring(Case):
    """The exporter logs errors about what a container cannot see, and one target was retired long ago."""

    def start(self, stack):
        job = "  - job_name: {0}\n    static_configs:\n      - targets: ['{0}:{1}']\n"
        stack.up(
            prometheus=parts.prometheus(stack, job.format("node", 9100) + job.format("cadvisor", 8080)),
            node=service("node-exporter:1"),
        )
        self.until_well(stack)

    def is_well(self, stack):
        return stack.shows('"job":"node"', "/api/v1/query?query=node_load1")


class ApiBehindBalancer(Case):
    """An API answers 401 to all but its clients. HAProxy once saw it down, during a restart."""

    def start(self, stack):
        stack.write("haproxy.cfg", HAPROXY)
        stack.up(
            redis=parts.redis(),
            app=parts.board(variables={"API_TOKEN": "c2f1a9d04be7"}),
            balancer=service(
                "haproxy:2.6",
                volumes=["./haproxy.cfg:/etc/haproxy/haproxy.cfg:ro"],
                ports=["8080:80"],
                depends_on=["app"],
            ),
        )
        self.until_well(stack)
        stack.compose("stop", "app")
        stack.until_logged("balancer", "no server available")
        stack.compose("start", "app")
        self.until_well(stack)
        self.until_answered(stack, 401)

    def is_well(self, stack):
        return stack.shows("Board", headers={"Authorization": "Bearer c2f1a9d04be7"})


class OptionalServicesLeftOut(Case):
    """Variables from the sample file name hosts that are not there, for features that nobody uses."""

    def start(self, stack):
        variables = {
            "SMTP_HOST": "mail",
            "SMTP_PORT": "587",
            "SMTP_USER": "",
            "PREVIEW_URL": "http://previews:3100/",
            "LDAP_ENABLED": "false",
            "LDAP_URL": "ldap://ldap:389",
            "PUBLIC_URL": "http://localhost:8080",
            "MEMCACHED_HOST": "memcached:11211",
            "SENTRY_DSN": "",
        }
        stack.up(
            redis=parts.redis(),
            memcached=service("memcached:1.6"),
            app=parts.board(variables=variables, ports=["8080:3000"]),
            worker=parts.board(variables=variables, command="worker-exports"),
        )
        self.until_well(stack)
        stack.until_logged("app", "previews are unavailable")

    def is_well(self, stack):
        return stack.shows("Export ready", "/export")


class RecoveredFromPowerCut(Case):
    """After a power cut, the database replayed its log and the app crashed until then. Workers recycle."""

    page = "Welcome"

    def start(self, stack):
        variables = {"DB_RETRIES": "1", "GUNICORN_CMD_ARGS": "--workers 2 --max-requests 4"}
        stack.up(db=parts.postgres(), app=parts.notes(variables, ports=["8080:8000"]))
        self.until_well(stack)
        stack.compose("kill")
        stack.engine.docker("start", stack.container("app"))
        stack.until_restarted("app")
        stack.engine.docker("start", stack.container("db"))
        self.until_well(stack)
        stack.until_logged("app", "Autorestarting worker", 2, lambda: self.is_well(stack))


HEALTHY = [
    SlowDatabase,
    PostgresLogsFatal,
    MariadbDeniesItsHealthCheck,
    BrokerIsProbed,
    FinishedJobs,
    PublicStaticSite,
    Monitoring,
    ApiBehindBalancer,
    OptionalServicesLeftOut,
    RecoveredFromPowerCut,
]
