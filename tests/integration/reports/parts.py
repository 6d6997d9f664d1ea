"""The services that the stacks are put together from, and what every case has in common."""
import datetime

from harness import run, until

from .stack import DOMAIN

PROMETHEUS = """\
global:
  scrape_interval: 1s

scrape_configs:
  - job_name: prometheus
    static_configs:
      - targets: ["localhost:9090"]
"""
AUTHORITY = """\
[ca]
default_ca = own
[own]
database = index.txt
new_certs_dir = .
certificate = ca.pem
private_key = ca.key
rand_serial = yes
unique_subject = no
default_md = sha256
copy_extensions = copy
policy = names
[names]
commonName = supplied
"""


class Case:
    page = None  # what a user sees on the front page

    def is_well(self, stack):
        return stack.shows(self.page)

    def until_well(self, stack):
        until(lambda: self.is_well(stack), what="the site", pause=0.2)

    def until_failing(self, stack, service, pattern, times=2):
        """Users keep trying until the service has logged this."""
        stack.until_logged(service, pattern, times, lambda: self.is_well(stack))

    def until_answered(self, stack, answer, **options):
        """Users keep trying, and get this status or this error three times."""

        def is_answered():
            status, text = stack.request(**options)
            return answer in text if isinstance(answer, str) else answer == status

        until(lambda: all(is_answered() for _ in range(3)), what=f"the answer {answer!r}", pause=0.2)


def image(tag):
    return f"reports/{tag}"


def service(tag, **settings):
    return {"image": image(tag), **settings}


def check(command):
    return {"test": ["CMD-SHELL", command], "interval": "2s", "timeout": "5s", "retries": 10}


def after(name, condition="service_healthy"):
    return {name: {"condition": condition}}


def postgres(tag="postgres:15", password="plum-orchard-41", **settings):
    return service(
        tag,
        environment={"POSTGRES_USER": "notes", "POSTGRES_PASSWORD": password, "POSTGRES_DB": "notes"},
        volumes=["pgdata:/var/lib/postgresql/data"],
        stop_signal="SIGINT",
        **settings,
    )


def notes(variables=None, **settings):
    database = {"DB_HOST": "db", "DB_USER": "notes", "DB_PASSWORD": "plum-orchard-41", "DB_NAME": "notes"}
    settings.setdefault("depends_on", ["db"])
    return service("notes:3.2", environment={**database, **(variables or {})}, **settings)


def mariadb(**settings):
    variables = {
        "MARIADB_ROOT_PASSWORD": "slate-harbour-77",
        "MARIADB_DATABASE": "wiki",
        "MARIADB_USER": "wiki",
        "MARIADB_PASSWORD": "linen-kettle-12",
    }
    return service("mariadb:10.11", environment=variables, volumes=["dbdata:/data"], **settings)


def wiki(**variables):
    database = {"DB_HOST": "db", "DB_USER": "wiki", "DB_PASSWORD": "linen-kettle-12", "DB_NAME": "wiki"}
    return service("wiki:1.4", environment={**database, **variables}, depends_on=["db"])


def redis(*flags, volume="redisdata"):
    return service(
        "redis:7", command=["redis-server", "--protected-mode", "no", *flags], volumes=[f"{volume}:/data"]
    )


def board(version="2.0", variables=None, **settings):
    address = {"CACHE_REDIS" if version < "2" else "REDIS": "redis://redis:6379"}
    settings.setdefault("depends_on", ["redis"])
    return service(f"board:{version}", environment={**address, **(variables or {})}, **settings)


def sensors():
    return service("sensors:1", environment={"MQTT_HOST": "mqtt"}, ports=["8080:8000"], depends_on=["mqtt"])


def prometheus(stack, jobs=""):
    stack.write("prometheus/prometheus.yml", PROMETHEUS + jobs)
    mounts = ["./prometheus:/etc/prometheus:ro", "metrics:/prometheus"]
    return service("prometheus:2", volumes=mounts, ports=["8080:9090"])


def nginx(stack, *lines, mounts=(), tls=False, **settings):
    listen = ["listen 80;"]
    if tls:
        issue_certificate(stack)
        listen = [
            "listen 443 ssl;",
            "ssl_certificate /etc/certs/fullchain.pem;",
            "ssl_certificate_key /etc/certs/privkey.pem;",
        ]
        mounts = [*mounts, "./certs:/etc/certs:ro"]
    body = "".join(f"    {line}\n" for line in (*listen, f"server_name {DOMAIN};", *lines))
    stack.write("nginx/default.conf", f"server {{\n{body}}}\n")
    return service(
        "nginx:1.22",
        volumes=["./nginx:/etc/nginx/conf.d:ro", *mounts],
        ports=["8443:443" if tls else "8080:80"],
        **settings,
    )


def nginx_proxy(stack, upstream, **settings):
    lines = ["location / {", f"    proxy_pass http://{upstream};", "    proxy_set_header Host $host;", "}"]
    return nginx(stack, *lines, depends_on=[upstream.partition(":")[0]], **settings)


def nginx_for_php(stack):
    return nginx(
        stack,
        "root /var/www/html;",
        "location / {",
        "    include fastcgi_params;",
        "    fastcgi_param SCRIPT_FILENAME $document_root/index.php;",
        "    fastcgi_pass app:9000;",
        "}",
        depends_on=["app"],
    )


def caddy(stack, upstream, **settings):
    stack.write("Caddyfile", f"{{\n\tauto_https off\n}}\n\n:80 {{\n\treverse_proxy {upstream}\n}}\n")
    return service("caddy:2", volumes=["./Caddyfile:/etc/caddy/Caddyfile:ro"], ports=["8080:80"], **settings)


def issue_certificate(stack, days_ago=0):
    """Puts one that lasts 90 days in `certs`, from an authority that the stack's users trust."""
    folder, certs = stack.folder / "authority", stack.folder / "certs"
    new_key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]

    def openssl(*arguments):
        run("openssl", *arguments, cwd=folder)

    def date(days):
        moment = datetime.datetime.now(datetime.timezone.utc) + datetime.timedelta(days, minutes=-60)
        return moment.strftime("%Y%m%d%H%M%SZ")

    if not folder.exists():
        stack.write("authority/ca.conf", AUTHORITY)
        stack.write("authority/index.txt", "")
        certs.mkdir()
        openssl("req", "-x509", *new_key, "-subj", "/CN=Test CA", "-keyout", "ca.key", "-out", "ca.pem")
    names = ["-subj", f"/CN={DOMAIN}", "-addext", f"subjectAltName=DNS:{DOMAIN}"]
    openssl("req", *new_key, *names, "-keyout", certs / "privkey.pem", "-out", "site.csr")
    dates = ["-startdate", date(-days_ago), "-enddate", date(90 - days_ago)]
    files = ["-config", "ca.conf", "-in", "site.csr", "-out", certs / "fullchain.pem"]
    openssl("ca", "-batch", "-notext", *dates, *files)
