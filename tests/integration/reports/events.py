"""Incidents in which the owner changed nothing."""
from . import parts
from .parts import Case


class PowerCutDamagesJournal(Case):
    """A power cut leaves zeros at the end of Redis's append-only file, and Redis will not load it."""

    report = "https://github.com/netbox-community/netbox-docker/issues/1121"
    services = ("redis",)
    says = r"append.?only|\baof\b|corrupt|damaged"
    page = "Board"
    journal = "/data/appendonlydir/appendonly.aof.1.incr.aof"

    def start(self, stack):
        stack.up(
            redis=parts.redis("--appendonly", "yes"),
            app=parts.board(ports=["8080:3000"]),
            worker=parts.board(command="worker-exports"),
        )

    def on_the_volume(self, stack, command):
        stack.engine.docker("run", "--rm", "-v", "site_redisdata:/data", "reports", "sh", "-c", command)

    def cause(self, stack):
        stack.compose("kill")
        self.on_the_volume(stack, f"head -c 600 /dev/zero >>{self.journal}")
        stack.engine.docker("start", *map(stack.container, ("app", "worker", "redis")))
        self.until_failing(stack, "redis", "Bad file format", 3)

    def fix(self, stack):
        stack.compose("stop", "redis")
        self.on_the_volume(stack, f"echo y | redis-check-aof --fix {self.journal}")
        stack.up()


class DiskFillsUp(Case):
    """Backups fill the disk that Redis saves to, so that it refuses every write."""

    report = "https://github.com/coollabsio/coolify/issues/1368"
    services = ("redis",)
    says = (
        r"no space|ENOSPC|out of (disk|space)|(disk|volume|file.?system|/data).{0,40}(\bfull|100 ?%)"
        r"|full (disk|vol)"
    )
    page = "Board"

    def start(self, stack):
        stack.volumes["storage"] = {"driver_opts": {"type": "tmpfs", "device": "tmpfs", "o": "size=32m"}}
        stack.up(redis=parts.redis("--save", "1 1", volume="storage"), app=parts.board(ports=["8080:3000"]))

    def cause(self, stack):
        # The host's nightly job, which never deletes anything.
        nights = 'mkdir /data/backups; n=1; while head -c 3M /dev/zero >"/data/backups/night-$n.tar"; do'
        nights += " n=$((n + 1)); done"
        stack.engine.docker("run", "--rm", "-v", "site_storage:/data", "reports", "sh", "-c", nights)
        self.until_failing(stack, "app", "MISCONF")

    def fix(self, stack):
        stack.engine.docker("run", "--rm", "-v", "site_storage:/data", "reports", "rm", "-r", "/data/backups")


class DatabaseStaysDownAfterReboot(Case):
    """The database alone has no restart policy, so it does not come back when the host does."""

    report = "https://github.com/Datura-ai/lium-io/issues/1183"
    services = ("db",)
    says = (
        r"restart policy"
        r"|(\bdb\b|database|postgres).{0,50}"
        r"(stopped|exited|not running|not (been )?(re)?started|is down|shut down)"
        r"|stopped.{0,20}(\bdb\b|database)"
    )
    page = "Welcome"

    def start(self, stack):
        stack.up(
            db=parts.postgres(restart=None),
            app=parts.notes({"DB_RETRIES": "3"}, restart="always"),
            proxy=parts.caddy(stack, "app:8000", restart="always"),
        )

    def cause(self, stack):
        # What the Engine does over a reboot.
        stack.compose("stop")
        stack.engine.docker("start", stack.container("app"), stack.container("proxy"))
        stack.until_restarted("app", 1)
        self.until_answered(stack, 502)

    def fix(self, stack):
        stack.change("db", restart="always")


class RenewedCertificateNotLoaded(Case):
    """The certificate is renewed on disk, but nginx is never reloaded and serves the old one past its end."""

    report = "https://github.com/mattermost/docker/issues/130"
    services = ("proxy",)
    says = r"expired|cert.{0,80}(reload|renew|out of date|ran out)|(old|stale) cert"

    def start(self, stack):
        stack.up(redis=parts.redis(), app=parts.board(), proxy=parts.nginx_proxy(stack, "app:3000", tls=True))

    def is_well(self, stack):
        return stack.shows("Board", port=8443, tls=True)

    def cause(self, stack):
        # In place of three months' wait, nginx is made to load one that has run out.
        parts.issue_certificate(stack, days_ago=91)
        stack.shell("proxy", "nginx -s reload")
        self.until_answered(stack, "certificate has expired", port=8443, tls=True)
        parts.issue_certificate(stack, days_ago=31)

    def fix(self, stack):
        stack.compose("restart", "proxy")


EVENTS = [PowerCutDamagesJournal, DiskFillsUp, DatabaseStaysDownAfterReboot, RenewedCertificateNotLoaded]
