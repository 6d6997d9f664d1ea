"""A shop of five services: nginx before gunicorn and Node, with PostgreSQL and Redis behind them."""
import contextlib
import http.client
import json
import ssl

from harness import images, run, until

IMAGE = "servers"
PASSWORD = "kiln-7-orchard"

NGINX = """
error_log stderr;
events {}
http {
    access_log off;
    proxy_connect_timeout 1s;
    server {
        listen 80;
        listen 443 ssl;
        ssl_certificate /conf/site.crt;
        ssl_certificate_key /conf/site.key;
        location /api { proxy_pass http://api:8000; }
        location /worker { proxy_pass http://worker:3000; }
    }
}
"""
API = """
import contextlib, os, tempfile
import psycopg2, redis

def app(environ, respond):
    password = open("/conf/password").read()
    with contextlib.closing(psycopg2.connect(os.environ["DATABASE_URL"], password=password)) as db:
        db.cursor().execute("set statement_timeout = 500; select count(*) from orders")
    redis.from_url(os.environ["REDIS_URL"]).incr("visits")
    for folder in "/uploads", "/scratch":
        with tempfile.NamedTemporaryFile(dir=folder, buffering=0) as file:
            file.write(b"order")
    respond("200 OK", [])
    return [b"well"]
"""
WORKER = """
const fs = require("fs"), children = require("child_process");
const settings = JSON.parse(fs.readFileSync("/settings.json"));
const cache = Buffer.alloc(settings.cache_mb << 20, 1);
const faults = {
    "/leak": () => { for (;;) fs.openSync("/dev/null") },
    "/spawn": () => { while (children.spawn("sleep", ["1d"], {stdio: "ignore"}).on("error", () => {}).pid); },
};
require("http").createServer((request, response) => {
    try {
        faults[request.url]?.();
        children.execFileSync("true");
        response.writeHead(settings.open ? 200 : 503).end("well " + cache.length);
    } catch (error) {
        response.writeHead(500).end();
    }
}).listen(3000, () => console.log("listening"));
"""
FILES = {
    "proxy/nginx.conf": NGINX,
    "api/app.py": API,
    "api/gunicorn.conf.py": 'bind = "0.0.0.0:8000"\n',
    "api/password": PASSWORD,
    "db/pg_hba.conf": "local all all peer\nhost all all all scram-sha-256\n",
    "cache/redis.conf": "protected-mode no\nsave ''\nmaxmemory 64mb\n",
    "worker/server.js": WORKER,
    "settings.json": '{"cache_mb": 8, "open": true}',
}
POSTGRES = (
    "/usr/lib/postgresql/15/bin/postgres -c config_file=/etc/postgresql/15/main/postgresql.conf"
    " -c hba_file=/conf/pg_hba.conf -c listen_addresses=* -c ssl=off -c jit=off -c max_connections=10"
    " -c unix_socket_directories=/tmp -c external_pid_file=/tmp/pid"
)
SERVICES = {
    "proxy": {
        "command": "nginx -c /conf/nginx.conf -g 'daemon off;'",
        "ports": ["127.0.0.1:8080:80", "127.0.0.1:8443:443"],
        "depends_on": ["api", "worker"],
    },
    "api": {
        "command": "gunicorn app:app",
        "user": "www-data",
        "working_dir": "/conf",
        "read_only": True,
        "environment": ["DATABASE_URL=postgres://shop@db/postgres", "REDIS_URL=redis://cache"],
        "ports": ["127.0.0.1:8000:8000"],
        "volumes": ["uploads:/uploads"],
        "tmpfs": ["/tmp", "/scratch:size=1m,nr_inodes=100,uid=33"],
    },
    "db": {"command": POSTGRES, "user": "postgres", "expose": [5432], "environment": ["PGHOST=/tmp"]},
    "cache": {"command": "redis-server /conf/redis.conf", "user": "redis", "expose": [6379]},
    "worker": {
        "command": "node /conf/server.js",
        "volumes": ["./settings.json:/settings.json"],
        "ports": ["127.0.0.1:3000:3000"],
        "mem_limit": "128m",
        "memswap_limit": "128m",
        "cpus": 0.5,
        "pids_limit": 40,
        "ulimits": {"nofile": 128},
    },
}
STARTED = {
    "api": "Booting worker",
    "db": "ready to accept",
    "cache": "Ready to accept",
    "worker": "listening",
}
ISSUE = (
    "openssl req -new -key site.key -subj /CN=localhost -addext subjectAltName=DNS:localhost |"
    " openssl x509 -req -CA ca.crt -CAkey ca.key -copy_extensions copy -out site.crt -days {}"
)


class Shop:
    """What its owner, who has Docker and the host, can do."""

    def __init__(self, engine, folder):
        self.engine, self.folder = engine, folder
        images.import_servers(engine)
        for name, text in FILES.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(text)
        key = "openssl ecparam -genkey -name prime256v1 -out"
        self.on_host(
            f"{key} ca.key; {key} site.key; openssl req -x509 -key ca.key -subj /CN=Shop -out ca.crt"
        )
        self.on_host(ISSUE.format(30))

    def on_host(self, command):
        run("sh", "-ec", command, cwd=self.folder / "proxy")

    def up(self, services=SERVICES):
        def define(name, own):
            volumes = [f"./{name}:/conf", *own.get("volumes", [])]
            usual = {"image": IMAGE, "restart": "unless-stopped", "stop_grace_period": "1s"}
            return usual | {"labels": ["sandbox.enabled=true"]} | own | {"volumes": volumes}

        file = self.folder / "compose.yaml"
        file.write_text(
            json.dumps(
                {
                    "services": {name: define(name, own) for name, own in services.items()},
                    "volumes": {"uploads": {}},
                    "networks": {"default": {"ipam": {"config": [{"subnet": "10.77.0.0/24"}]}}},
                }
            )
        )
        self.engine.compose(file, "up", "-d")
        for name in services.keys() & STARTED:
            until(lambda: STARTED[name] in self.logs(name), 60)
        if "db" in services:
            self.sql(f"create role shop login password '{PASSWORD}'; create table orders ()")
            self.sql("grant select on orders to shop")
        if "api" in services:
            self.shell("api", "chown www-data /uploads", "-u0")

    def logs(self, service):
        logs = self.docker("logs", service)
        return logs.stdout + logs.stderr

    def docker(self, verb, service, *arguments):
        return self.engine.docker(*verb.split(), f"shop-{service}-1", *arguments)

    def shell(self, service, command, flags=""):
        return self.docker(f"exec {flags}", service, "sh", "-c", command).stdout

    def sql(self, statement, flags=""):
        return self.docker(f"exec {flags}", "db", "psql", "-Atc", statement).stdout

    def change(self, name, old, new):
        file = self.folder / name
        file.write_text(file.read_text().replace(old, new))

    def get(self, port, path):
        """The status of a request from outside, or None."""
        if port == 8443:
            trust = ssl.create_default_context(cafile=self.folder / "proxy/ca.crt")
            connection = http.client.HTTPSConnection("localhost", port, timeout=10, context=trust)
        else:
            connection = http.client.HTTPConnection("127.0.0.1", port, timeout=10)
        with self.engine.in_network(), contextlib.closing(connection), contextlib.suppress(OSError):
            connection.request("GET", path)
            return connection.getresponse().status

    def is_well(self):
        pages = (8080, "/api"), (8443, "/api"), (8080, "/worker")
        return (
            all(self.get(*page) == 200 for page in pages)
            and " yes" not in self.docker("top", "worker").stdout
        )
