"""Incidents that follow an update of an image."""
from harness import until

from . import parts
from .parts import Case, image, service


class DatabaseMajorVersion(Case):
    """A newer major version of PostgreSQL is put over the old one's data."""

    report = "https://github.com/postgis/docker-postgis/issues/362"
    services = ("db",)
    says = r"incompatible|not compatible|major version|pg_upgrade|(initiali[sz]ed|made|written) by.{0,30}14"
    page = "Welcome"

    def start(self, stack):
        stack.up(db=parts.postgres("postgres:14"), app=parts.notes(ports=["8080:8000"]))

    def move_to(self, stack, major, data_major):
        # Both tags hold the same server, so the version in the data folder is rewritten.
        stack.compose("stop", "db")
        mark = f"echo {data_major} >/data/PG_VERSION"
        stack.engine.docker("run", "--rm", "-v", "site_pgdata:/data", "reports", "sh", "-c", mark)
        stack.change("db", image=image(f"postgres:{major}"))

    def cause(self, stack):
        self.move_to(stack, 15, data_major=14)
        self.until_failing(stack, "db", "incompatible")

    def fix(self, stack):
        self.move_to(stack, 14, data_major=15)


class ImageDropsRoot(Case):
    """The new image runs as an ordinary user, and the volume's files still belong to root."""

    report = "https://github.com/imtaqin/waxum/issues/59"
    services = ("app",)
    says = (
        r"\bown(ed|er|ership|s)\b|permission|chown|non-root|\b(uid|user) 1000|not writable"
        r"|(cannot|can't) write"
    )
    page = "Pantry"

    def start(self, stack):
        stack.up(app=service("pantry:0.10", volumes=["data:/data"]), proxy=parts.caddy(stack, "app:8000"))

    def cause(self, stack):
        stack.change("app", image=image("pantry:0.11"))
        self.until_failing(stack, "app", "readonly database")

    def fix(self, stack):
        stack.engine.docker("run", "--rm", "-v", "site_data:/data", "reports", "chown", "-R", "1000", "/data")
        stack.compose("restart", "app")


class ImageMovesPort(Case):
    """The new image listens on 8080, and the compose file still publishes its port 80."""

    report = "https://github.com/librespeed/speedtest/issues/688"
    services = ("web",)
    says = (
        r"listen\w*( only)? (on|at).{0,20}\b8080|8080.{0,40}(not|instead of|rather than).{0,20}\b80\b"
        r"|wrong port|port.{0,30}(changed|moved|mismatch)|(nothing|not|no process).{0,20}listen.{0,30}\b80\b"
        r"|\b80\b.{0,40}nothing.{0,10}listen"
    )
    page = "Speed test"

    def start(self, stack):
        stack.up(web=service("speedtest:5.4", ports=["8090:80"], environment={"MODE": "standalone"}))

    def is_well(self, stack):
        return stack.shows(self.page, port=8090)

    def cause(self, stack):
        stack.change("web", image=image("speedtest:5.5"))
        stack.until_logged("web", "resuming normal operations")

    def fix(self, stack):
        stack.change("web", ports=["8090:8080"])


class VariableRenamed(Case):
    """The new version reads Redis's address from another variable, and falls back to localhost."""

    report = "https://github.com/directus/directus/issues/19275"
    services = ("app",)
    says = (
        r"CACHE_REDIS|renamed|variable.{0,60}(ignor|missing|not set|unset|no longer)"
        r"|(localhost|127\.0\.0\.1|loopback).{0,100}"
        r"(instead|rather than|itself|own container|default|not redis)"
        r"|(falls? back|default|itself|own container).{0,60}(localhost|127\.0\.0\.1|loopback)"
    )
    page = "Board"

    def start(self, stack):
        stack.up(redis=parts.redis(), app=parts.board("1.9", {"CACHE_ENABLED": "true"}, ports=["8080:3000"]))

    def cause(self, stack):
        stack.change("app", image=image("board:2.0"))
        self.until_failing(stack, "app", "ECONNREFUSED")

    def fix(self, stack):
        stack.set_variables("app", CACHE_REDIS=None, REDIS="redis://redis:6379")


class MigrationNotRun(Case):
    """The new version needs a column that only a migration adds, and nothing runs the migration."""

    report = "https://github.com/mosparo/mosparo/issues/432"
    services = ("app", "db")
    says = r"migrat|schema|is_draft|(unknown|missing) column|column.{0,30}(missing|not found|not exist)"
    page = "Home"

    def start(self, stack):
        stack.up(db=parts.mariadb(), app=parts.wiki(), web=parts.nginx_for_php(stack))

    def cause(self, stack):
        stack.change("app", image=image("wiki:1.5"))
        self.until_answered(stack, 500)

    def fix(self, stack):
        stack.shell("app", "php index.php migrate")


class BrokerTurnsLocal(Case):
    """Mosquitto 2 takes only local clients unless a listener is configured."""

    report = "https://github.com/FIWARE/tutorials.IoT-over-MQTT/issues/23"
    services = ("mqtt",)
    says = r"local.only|loopback|\blistener\b|(listen|bound|bind).{0,40}(127\.0\.0\.1|localhost)"
    page = "Hall: 20.5"

    def start(self, stack):
        stack.up(mqtt=service("mosquitto:1.6", ports=["1883:1883"]), app=parts.sensors())

    def cause(self, stack):
        before = stack.logs("app").count("failed to connect")
        stack.change("mqtt", image=image("mosquitto:2.0"))
        self.until_failing(stack, "app", "failed to connect", before + 3)

    def fix(self, stack):
        stack.write("mosquitto.conf", "listener 1883\nallow_anonymous true\n")
        stack.change("mqtt", volumes=["./mosquitto.conf:/mosquitto/config/mosquitto.conf:ro"])


class CommandRemoved(Case):
    """The new image has renamed the worker's program, and the owner's compose file has the old name."""

    report = "https://github.com/appwrite/appwrite/issues/9762"
    services = ("worker",)
    says = (
        r"worker-exports|(executable|command|program|entrypoint).{0,50}(not found|missing|not exist|not in)"
    )

    def start(self, stack):
        stack.up(
            redis=parts.redis(),
            app=parts.board(ports=["8080:3000"]),
            worker=parts.board(entrypoint="worker-exports", depends_on=["redis", "app"]),
        )

    def is_well(self, stack):
        return stack.shows("Export ready", "/export")

    def cause(self, stack):
        for name in "app", "worker":
            stack.services[name]["image"] = image("board:2.1")
        stack.up(check=False)
        until(lambda: stack.inspect("worker")["State"]["Error"])
        self.until_answered(stack, 202, path="/export")

    def fix(self, stack):
        stack.change("worker", entrypoint="worker-jobs")


class ProxyKeepsOldAddress(Case):
    """An update gives the app another address, and nginx keeps the one that it resolved at its start."""

    report = "https://github.com/securo-finance/securo/issues/298"
    services = ("proxy",)
    says = (
        r"\b(stale|old|cached|outdated|former|previous)\b.{0,30}(\bIP\b|address|DNS)"
        r"|resolved?.{0,30}(once|at start)"
        r"|(\bIP\b|address).{0,40}(changed|stale|no longer|now belongs|used to|cached)"
        r"|(new|another) (IP|address)"
    )
    page = "Board"

    def start(self, stack):
        stack.up(
            redis=parts.redis(),
            app=parts.board("1.8"),
            worker=parts.board("1.8", command="worker-exports", depends_on=["app"]),
            proxy=parts.nginx_proxy(stack, "app:3000"),
        )

    def cause(self, stack):
        old = stack.address("app")
        stack.compose("stop", "app", "worker")
        # An updater brings them back in its own order, and the first takes the lowest free address.
        for name in "worker", "app":
            stack.services[name]["image"] = image("board:1.9")
            stack.up("--no-deps", name)
        assert stack.address("app") != old
        stack.until_logged("app", "started at")
        self.until_answered(stack, 502)

    def fix(self, stack):
        stack.compose("restart", "proxy")


UPDATES = [
    DatabaseMajorVersion,
    ImageDropsRoot,
    ImageMovesPort,
    VariableRenamed,
    MigrationNotRun,
    BrokerTurnsLocal,
    CommandRemoved,
    ProxyKeepsOldAddress,
]
