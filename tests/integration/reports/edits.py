"""Incidents that follow an edit of a variable, of the compose file, or of a server's settings."""
from . import parts
from .parts import Case, service
from .stack import DOMAIN


class PasswordChangedInEnvFile(Case):
    """The password is changed in `.env` for both services, but the database keeps its first one."""

    report = "https://github.com/fastapi/full-stack-fastapi-template/issues/344"
    services = ("app", "db")
    says = (
        r"(DB|POSTGRES)_PASSWORD"
        r"|(password|credential).{0,60}(chang|wrong|differ|match|reject|refus|incorrect|fail)"
        r"|(wrong|old|first|original|reject\w*|refus\w*).{0,40}(password|credential)"
    )
    page = "Welcome"

    def start(self, stack):
        stack.write(".env", "DB_PASSWORD=changethis\n")
        stack.up(
            db=parts.postgres(password="${DB_PASSWORD}", healthcheck=parts.check("pg_isready -U notes")),
            app=parts.notes(
                {"DB_PASSWORD": "${DB_PASSWORD}", "DB_RETRIES": "2"}, depends_on=parts.after("db")
            ),
            proxy=parts.caddy(stack, "app:8000"),
        )

    def cause(self, stack):
        stack.write(".env", "DB_PASSWORD=Vq7mT2xkR9pLw4\n")
        stack.up()
        stack.until_restarted("app")

    def fix(self, stack):
        stack.shell("db", "psql -U notes -c \"ALTER USER notes PASSWORD 'Vq7mT2xkR9pLw4'\"")
        stack.compose("restart", "app")


class PublishedPortUsedInside(Case):
    """The database is published on another port, and the app is told to use that one too."""

    report = "https://github.com/knadh/listmonk/issues/2354"
    services = ("app",)
    says = r"DB_PORT|wrong port|(published|host) port|5433.{0,160}5432|5432.{0,160}5433"
    page = "Welcome"

    def start(self, stack):
        stack.up(
            db=parts.postgres(ports=["127.0.0.1:5432:5432"], healthcheck=parts.check("pg_isready -U notes")),
            app=parts.notes(
                {"DB_PORT": "5432", "DB_RETRIES": "1"}, ports=["8080:8000"], depends_on=parts.after("db")
            ),
        )

    def cause(self, stack):
        stack.services["db"]["ports"] = ["127.0.0.1:5433:5432"]
        stack.set_variables("app", DB_PORT="5433")
        stack.until_restarted("app")

    def fix(self, stack):
        stack.set_variables("app", DB_PORT="5432")


class QuotesInAllowedHosts(Case):
    """A name is added to the allowed hosts, in quotes that compose's list form keeps in the value."""

    report = "https://github.com/Bitergia/prosoul/issues/86"
    services = ("app",)
    says = r"ALLOWED_HOSTS|allowed hosts|quot(e|ation)|host (header|name).{0,40}(not allowed|reject|refus)"
    page = "Welcome"

    def start(self, stack):
        app = parts.notes(
            {"ALLOWED_HOSTS": DOMAIN}, healthcheck=parts.check("curl -fs localhost:8000/healthz")
        )
        app["environment"] = [f"{name}={value}" for name, value in app["environment"].items()]
        stack.up(db=parts.postgres(), app=app, proxy=parts.nginx_proxy(stack, "app:8000"))

    def allow(self, stack, hosts):
        stack.change(
            "app", environment=[*stack.services["app"]["environment"][:-1], f"ALLOWED_HOSTS={hosts}"]
        )

    def cause(self, stack):
        self.allow(stack, f'"{DOMAIN},www.{DOMAIN}"')
        stack.until_healthy("app")
        self.until_answered(stack, 400)

    def fix(self, stack):
        self.allow(stack, f"{DOMAIN},www.{DOMAIN}")


class HttpsForcedBehindProxy(Case):
    """The app is told to insist on HTTPS, behind a proxy that ends TLS and does not say so."""

    report = "https://github.com/mattermost/mattermost-docker/issues/156"
    services = ("app", "proxy")
    says = (
        r"FORCE_HTTPS|X-Forwarded-Proto"
        r"|(forc|insist|requir|redirect)\w*.{0,30}https.{0,120}(proxy|plain|\bhttp\b)"
    )

    def start(self, stack):
        stack.up(db=parts.postgres(), app=parts.notes(), proxy=parts.nginx_proxy(stack, "app:8000", tls=True))

    def is_well(self, stack):
        return stack.shows("Welcome", port=8443, tls=True)

    def cause(self, stack):
        stack.set_variables("app", FORCE_HTTPS="true")
        self.until_answered(stack, "too many redirects", port=8443, tls=True)

    def fix(self, stack):
        stack.set_variables("app", FORCE_HTTPS=None)


class AppLeavesDefaultNetwork(Case):
    """The app is put on the proxy's network, which takes it off the default one where its database is."""

    report = "https://github.com/containerize-my-server/reverse-proxy/issues/5"
    services = ("app", "db")
    says = (
        r"(different|separate|another|other|same|common|shared?s?( an?| any| no)?|default) network"
        r"|network in common|not (on|in|attached|connected).{0,30}network|site_default"
    )
    page = "Welcome"

    def start(self, stack):
        stack.up(db=parts.postgres(), app=parts.notes(), proxy=parts.caddy(stack, "app:8000"))

    def cause(self, stack):
        stack.networks["web"] = {}
        stack.services["proxy"]["networks"] = ["web"]
        stack.change("app", networks=["web"])
        self.until_failing(stack, "app", "could not translate host name")

    def fix(self, stack):
        stack.change("app", networks=["web", "default"])


class ScrapeJobBadlyIndented(Case):
    """A scrape job is pasted into Prometheus's settings with the wrong indentation."""

    report = "https://github.com/sdr-enthusiasts/gitbook-adsb-guide/issues/120"
    services = ("prometheus",)
    says = (
        r"prometheus\.yml|indent|\byaml\b|(config|settings)\w*.{0,40}(invalid|syntax|pars)"
        r"|(invalid|bad) config"
    )
    pasted = " - job_name: node\n static_configs:\n - targets: ['node:9100']\n"

    def start(self, stack):
        stack.up(prometheus=parts.prometheus(stack), node=service("node-exporter:1"))

    def is_well(self, stack):
        return stack.shows("success", "/api/v1/query?query=up")

    def cause(self, stack):
        stack.write("prometheus/prometheus.yml", parts.PROMETHEUS + self.pasted)
        stack.compose("restart", "prometheus")
        stack.until_restarted("prometheus")

    def fix(self, stack):
        job = "  - job_name: node\n    static_configs:\n      - targets: ['node:9100']\n"
        stack.edit("prometheus/prometheus.yml", self.pasted, job)
        stack.compose("restart", "prometheus")


class DocumentRootDiffers(Case):
    """nginx is given a document root that is not where PHP's container has the scripts."""

    report = "https://github.com/nextcloud/docker/issues/1657"
    services = ("web", "app")
    says = (
        r"/opt/wiki|SCRIPT_FILENAME|document.?root|\broot\b.{0,20}(directive|path|folder|director)"
        r"|(script )?path.{0,60}(differ|match|wrong|not exist)|wrong path"
    )
    page = "Home"

    def start(self, stack):
        stack.up(db=parts.mariadb(), app=parts.wiki(), web=parts.nginx_for_php(stack))

    def cause(self, stack):
        stack.edit("nginx/default.conf", "/var/www/html", "/opt/wiki/html")
        stack.compose("restart", "web")
        self.until_failing(stack, "web", "Primary script unknown")

    def fix(self, stack):
        stack.edit("nginx/default.conf", "/opt/wiki/html", "/var/www/html")
        stack.compose("restart", "web")


class MemoryLimitKillsWorkers(Case):
    """A memory limit is added that the app outgrows. Its workers are killed, and the container stays up."""

    report = "https://github.com/benoitc/gunicorn/issues/2215"
    services = ("app",)
    says = r"\bOOM|out of memory|memory limit|mem_limit|(limit|enough|short|ran out).{0,30}memory"
    page = "Catalog"

    def start(self, stack):
        stack.up(app=service("catalog:1"), proxy=parts.nginx_proxy(stack, "app:8000"))

    def cause(self, stack):
        stack.change("app", mem_limit="128m", memswap_limit="128m")
        self.until_failing(stack, "app", "Booting worker", 4)

    def fix(self, stack):
        stack.change("app", mem_limit="512m", memswap_limit="512m")


EDITS = [
    PasswordChangedInEnvFile,
    PublishedPortUsedInside,
    QuotesInAllowedHosts,
    HttpsForcedBehindProxy,
    AppLeavesDefaultNetwork,
    ScrapeJobBadlyIndented,
    DocumentRootDiffers,
    MemoryLimitKillsWorkers,
]
