"""The image `reports`, and tags on top of it that behave as published images do."""
import io
import json
import pathlib
import tarfile

from harness import script

FILES = pathlib.Path(__file__).with_name("files")
PATH = "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

NGINX = """\
user www-data;
worker_processes 1;
error_log /dev/stderr notice;
pid /run/nginx.pid;
events {}
http {
    include mime.types;
    access_log /dev/stdout;
    include conf.d/*.conf;
}
"""
MARIADB = """\
[client-server]
socket = /run/mysqld/mysqld.sock
[mysqld]
datadir = /data
skip-name-resolve
innodb_log_file_size = 8M
innodb_buffer_pool_size = 32M
"""
FPM = """\
[global]
error_log = /proc/self/fd/2
log_limit = 8192
[www]
user = www-data
listen = 9000
pm = static
pm.max_children = 2
clear_env = no
catch_workers_output = yes
decorate_workers_output = no
access.log = /proc/self/fd/2
php_admin_value[error_reporting] = E_ALL
"""
APACHE = """\
LoadModule mpm_event_module /usr/lib/apache2/modules/mod_mpm_event.so
LoadModule authz_core_module /usr/lib/apache2/modules/mod_authz_core.so
LoadModule dir_module /usr/lib/apache2/modules/mod_dir.so
Listen {port}
User www-data
Group www-data
PidFile /tmp/apache2.pid
DocumentRoot /srv
ErrorLog /dev/stderr
TransferLog /dev/stdout
"""
MOSQUITTO = "persistence false\n"


def source(name):
    return (FILES / name).read_text()


def gunicorn(module):
    return ["gunicorn", "--bind", "0.0.0.0:8000", "--access-logfile", "-", f"{module}:app"]


def flask_app(module, *changes):
    return gunicorn(module), {f"app/{module}.py": source(f"{module}.py")}, "WORKDIR /app", *changes


def postgres(major):
    return (
        ["postgres"],
        {"usr/local/bin/docker-entrypoint.sh": source("postgres-entrypoint")},
        'ENTRYPOINT ["docker-entrypoint.sh"]',
        f"ENV PATH=/usr/lib/postgresql/15/bin:{PATH} PGDATA=/var/lib/postgresql/data PG_MAJOR={major}",
        "EXPOSE 5432",
    )


def board(version, worker="worker-exports"):
    files = {
        "app/board.js": source("board.js"),
        "app/package.json": json.dumps({"name": "board", "version": version}),
        f"usr/local/bin/{worker}": "#!/bin/sh\nexec node /app/board.js worker\n",
    }
    return ["node", "board.js"], files, "WORKDIR /app", "USER 1000", "ENV NODE_ENV=production"


def wiki(version):
    files = {
        "var/www/html/index.php": source("wiki.php"),
        "var/www/html/VERSION": version,
        "usr/local/bin/wiki-start": source("wiki-start"),
        "etc/php-fpm.conf": FPM,
    }
    return ["wiki-start"], files, "WORKDIR /var/www/html", "EXPOSE 9000"


def speedtest(port):
    files = {"etc/apache2/apache2.conf": APACHE.format(port=port), "srv/index.html": "<h1>Speed test</h1>"}
    return ["apache2", "-DFOREGROUND"], files, f"EXPOSE {port}"


def mosquitto(settings):
    config = "mosquitto/config/mosquitto.conf"
    return ["mosquitto", "-c", f"/{config}"], {config: settings}, "EXPOSE 1883"


def recipes():
    """Each tag's command, its files, and then its Dockerfile lines."""
    return {
        "nginx:1.22": (["nginx", "-g", "daemon off;"], {"etc/nginx/nginx.conf": NGINX}, "EXPOSE 80"),
        "caddy:2": (["caddy", "run", "--config", "/etc/caddy/Caddyfile"], {}, "EXPOSE 80", "EXPOSE 443"),
        "haproxy:2.6": (["haproxy", "-W", "-db", "-f", "/etc/haproxy/haproxy.cfg"], {}),
        # Debian 12 has one PostgreSQL, so the older tag differs only in what it says of itself.
        "postgres:14": postgres(14),
        "postgres:15": postgres(15),
        "mariadb:10.11": (
            ["mariadbd"],
            {"usr/local/bin/docker-entrypoint.sh": source("mariadb-entrypoint"), "etc/mysql/my.cnf": MARIADB},
            'ENTRYPOINT ["docker-entrypoint.sh"]',
            "EXPOSE 3306",
        ),
        "redis:7": (["redis-server", "--protected-mode", "no"], {}, "WORKDIR /data", "EXPOSE 6379"),
        "memcached:1.6": (["memcached"], {}, "USER memcache", "EXPOSE 11211"),
        # The older tag is given the open defaults that Mosquitto had before version 2.
        "mosquitto:1.6": mosquitto(MOSQUITTO + "listener 1883\nallow_anonymous true\n"),
        "mosquitto:2.0": mosquitto(MOSQUITTO),
        "prometheus:2": (
            ["prometheus", "--config.file=/etc/prometheus/prometheus.yml", "--storage.tsdb.path=/prometheus"],
            {},
            "EXPOSE 9090",
        ),
        "node-exporter:1": (["prometheus-node-exporter"], {}, "USER nobody", "EXPOSE 9100"),
        "notes:3.2": (
            ["notes-start"],
            {"app/notes.py": source("notes.py"), "usr/local/bin/notes-start": source("notes-start")},
            "WORKDIR /app",
            "USER www-data",
            "EXPOSE 8000",
        ),
        "pantry:0.10": flask_app("pantry", "EXPOSE 8000"),
        "pantry:0.11": flask_app("pantry", "EXPOSE 8000", "USER 1000:1000"),
        "catalog:1": flask_app("catalog", "EXPOSE 8000"),
        "sensors:1": flask_app("sensors", "EXPOSE 8000"),
        "board:1.8": board("1.8.0"),
        "board:1.9": board("1.9.0"),
        "board:2.0": board("2.0.0"),
        "board:2.1": board("2.1.0", worker="worker-jobs"),
        "wiki:1.4": wiki("1.4.13"),
        "wiki:1.5": wiki("1.5.1"),
        "speedtest:5.4": speedtest(80),
        "speedtest:5.5": speedtest(8080),
    }


def archive(files):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w") as tar:
        for path, text in files.items():
            entry = tarfile.TarInfo(path)
            entry.size, entry.mode = len(text.encode()), 0o755 if text.startswith("#!") else 0o644
            tar.addfile(entry, io.BytesIO(text.encode()))
    return content.getvalue()


def import_reports(engine):
    """Gives the Engine whichever of the images it lacks. They outlast `engine.wipe()`."""
    present = engine.images()
    if "reports:latest" not in present:
        rootfs = script("debian-rootfs", "reports")
        engine.docker("import", f"--change=ENV PATH={PATH} LANG=C.UTF-8", rootfs, "reports", timeout=600)
    for tag, (command, files, *changes) in recipes().items():
        if f"reports/{tag}" in present:
            continue
        draft = engine.docker("create", "reports", *command).stdout.strip()
        if files:
            engine.docker("cp", "-", f"{draft}:/", input=archive(files))
        changes.append(f"CMD {json.dumps(command)}")
        engine.docker("commit", *(f"--change={line}" for line in changes), draft, f"reports/{tag}")
        engine.docker("rm", draft)
