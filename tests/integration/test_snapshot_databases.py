"""Snapshots of real databases under write load open, are sound, and hold every acknowledged commit."""
import pytest

from harness import until
from harness.copies import snapshot
from harness.images import import_servers

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("servers")]

# Each has a function that commits row n, and one that checks the data and gives the number of rows.
CLIENT = """
import os, sqlite3, subprocess, sys, time
kind, action = sys.argv[1:]
padding = os.urandom(1000).hex()

def connect():
    if kind == "redis":
        import redis
        server = redis.Redis()
        server.ping()
        return server
    if kind == "sqlite":
        database = sqlite3.connect("/data/shop.db", isolation_level=None)
        for setting in "journal_mode=WAL", "wal_autocheckpoint=20", "mmap_size=1000000000":
            database.execute(f"PRAGMA {setting}")
    else:
        import psycopg2
        database = psycopg2.connect(host="/tmp")
        database.autocommit = True
    cursor = database.cursor()
    cursor.execute("CREATE TABLE IF NOT EXISTS rows (n integer PRIMARY KEY, padding text)")
    return cursor

def commit(n):
    if kind == "redis":
        database.set(n, padding)
        if n % 500 == 499 and not database.info()["aof_rewrite_in_progress"]:
            database.bgrewriteaof()
        return
    database.execute(f"INSERT INTO rows VALUES ({n}, '{padding}')")
    if kind == "postgres" and n % 50 == 0:
        database.execute("CHECKPOINT")

def count():
    if kind == "redis":
        subprocess.run("redis-check-aof /data/appendonlydir/*.manifest >&2", shell=True, check=True)
        return database.dbsize()
    if kind == "sqlite":
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    else:
        check = ["/usr/lib/postgresql/15/bin/pg_amcheck", "-h/tmp", "--install-missing", "--heapallindexed"]
        subprocess.run(check, check=True, stdout=sys.stderr)
    database.execute("SELECT count(*), coalesce(max(n), 0) FROM rows")
    rows, last = database.fetchone()
    assert rows == last
    return rows

for _ in range(600):
    try:
        database = connect()
        break
    except Exception:
        time.sleep(0.1)
if action == "count":
    sys.exit(print(count()))
for n in range(1, 10**9):
    commit(n)
    print(n, flush=True)
"""
POSTGRES = "/usr/lib/postgresql/15/bin"
SERVERS = {
    "postgres": f"[ -d /data/pg ] || {POSTGRES}/initdb --no-sync --data-checksums --wal-segsize=1 /data/pg;"
    f" {POSTGRES}/pg_ctl -D /data/pg -W -o '-k /tmp' start",
    "redis": "redis-server --dir /data --appendonly yes --appendfsync always --daemonize yes",
    "sqlite": "true",
}


@pytest.mark.parametrize("rounds", [2, pytest.param(15, marks=pytest.mark.soak)])
@pytest.mark.parametrize("kind", SERVERS)
def test_every_snapshot_is_sound_and_has_what_was_acknowledged(engine, operator, tmp_path, kind, rounds):
    def acknowledged():
        return int(engine.shell("db", "tail -n 1 /tmp/acknowledged", check=False).stdout or 0)

    import_servers(engine)
    (tmp_path / "client.py").write_text(CLIENT)
    flags = (f"-v{tmp_path}/client.py:/client.py:ro", "--user=postgres", "--network=none")
    start = f"{SERVERS[kind]} >/dev/null; exec python3 /client.py {kind}"
    engine.docker("run", "--rm", "-vdata:/data", "servers", "chown", "postgres", "/data")
    engine.app(
        "-vdata:/data", *flags, name="db", image="servers", command=f"{start} write >/tmp/acknowledged"
    )
    taken, last = {}, 0
    for _ in range(rounds):
        last = until(lambda: (now := acknowledged()) > last + 200 and now, 60)
        taken[snapshot(operator)["snapshot_id"]] = last
    engine.docker("kill", "db")
    for name, least in taken.items():
        operator.call("snapshot", action="restore", snapshot_id=name)
        check = engine.docker(
            "run",
            "--rm",
            "-vdata:/data",
            *flags,
            "servers",
            "sh",
            "-c",
            f"rm -f /data/pg/*.pid; {start} count",
        )
        assert int(check.stdout.split()[-1]) >= least
