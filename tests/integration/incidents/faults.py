"""Each fault has a `cause`, a `fix`, and the findings by which sandbox_diagnose `names` the cause.

A finding is a service, a kind, and a part of its evidence. A fault whose findings show only a symptom
names nothing.
"""
import json

from harness import until

from .shop import ISSUE

API, WORKER = "http://localhost/api", "http://localhost:3000/"


class Agent:
    """It has the tools and nothing else, and counts its calls."""

    def __init__(self, client):
        self.client, self.calls = client, 0

    def call(self, tool, **arguments):
        self.calls += 1
        return self.client.call(tool, **arguments)

    def run(self, app, command, place="app", **more):
        result = self.call("exec_command", app=app, command=command, **{"in": place}, **more)
        assert result["exit_code"] == 0, result
        return result["stdout"]

    def sql(self, statement):
        return self.run("db", "psql -At", stdin=statement)

    def edit(self, app, path, old, new, **more):
        self.call("edit_file", app=app, path=path, old_text=old, new_text=new, **more)

    def control(self, app, action, **more):
        result = self.call("control_app", app=app, action=action, **more)
        assert result["ready"], result


class WrongUpstreamPort:
    names = [("proxy", "cannot_connect", "Nothing listens on port 8001")]

    def cause(shop):
        shop.change("proxy/nginx.conf", "api:8000", "api:8001")
        shop.docker("restart", "proxy")
        until(lambda: shop.get(8080, "/api") == 502)

    def fix(agent):
        found = agent.call("read_file", app="proxy", path="/conf/nginx.conf", contains="proxy_pass")
        assert "api:8001" in found["content"]
        agent.edit("proxy", "/conf/nginx.conf", "api:8001", "api:8000")
        agent.run("proxy", "nginx -t -c /conf/nginx.conf")
        agent.control("proxy", "signal", signal="HUP", check=API)


class MistypedDirective:
    names = [("proxy", "log_errors", 'unknown directive "acess_log" in /conf/nginx.conf')]

    def cause(shop):
        shop.change("proxy/nginx.conf", "access_log", "acess_log")
        shop.docker("restart", "proxy")
        until(lambda: shop.engine.inspect("shop-proxy-1")["RestartCount"] >= 2)

    def fix(agent):
        agent.edit("proxy", "/conf/nginx.conf", "acess_log", "access_log", rescue=True)
        agent.control("proxy", "restart", check=API)


class LoopbackOnly:
    names = [("api", "loopback_only", "Port 8000")]

    def cause(shop):
        shop.change("api/gunicorn.conf.py", "0.0.0.0", "127.0.0.1")
        shop.docker("restart", "api")
        until(lambda: "127.0.0.1:8000" in shop.logs("api"))

    def fix(agent):
        agent.edit("api", "/conf/gunicorn.conf.py", "127.0.0.1", "0.0.0.0")
        agent.control("api", "restart", check="http://api:8000")


class ReplacedBind:
    names = [("worker", "bind_replaced", "/settings.json")]

    def cause(shop):
        shop.change("settings.json", "true", "false")
        shop.docker("restart", "worker")
        until(lambda: shop.get(3000, "/") == 503)
        shop.on_host("sed -i s/false/true/ ../settings.json")

    def fix(agent):
        assert not json.loads(agent.call("read_file", app="worker", path="/settings.json")["content"])["open"]
        agent.control("worker", "restart", check=WORKER)


class StaleAddress:
    names = [("proxy", "stale_address", ":8000")]

    def cause(shop):
        shop.docker("stop", "api")
        shop.docker("network disconnect shop_default", "api")
        shop.docker("network connect --ip 10.77.0.200 --alias api shop_default", "api")
        shop.docker("start", "api")
        until(lambda: shop.get(8000, "/") == 200)

    def fix(agent):
        agent.control("proxy", "signal", signal="HUP", check=API)


class RotatedPassword:
    names = [("db", "log_errors", 'password authentication failed for user "shop"')]

    def cause(shop):
        shop.sql("alter role shop password 'another'")

    def fix(agent):
        password = agent.call("read_file", app="api", path="/conf/password")["content"]
        agent.sql(f"alter role shop password '{password}'")


class ForgottenLock:
    names = []

    def cause(shop):
        shop.sql("begin; lock orders; select pg_sleep(1000)", "-d")

    def fix(agent):
        holder = agent.sql("select pid from pg_locks where granted and relation = 'orders'::regclass")
        agent.sql(f"select pg_terminate_backend({int(holder)})")


class ConnectionsUsedUp:
    names = [("db", "log_errors", "remaining connection slots are reserved")]

    def cause(shop):
        for _ in range(7):
            shop.sql("select pg_sleep(1000)", "-d")

    def fix(agent):
        agent.sql("select pg_terminate_backend(pid) from pg_stat_activity where wait_event = 'PgSleep'")


class ExpiredCertificate:
    names = [("proxy", "bad_certificate", "expired at")]

    def cause(shop):
        shop.on_host(ISSUE.format(-1))
        shop.docker("restart", "proxy")
        until(lambda: shop.get(8080, "/api") == 200)

    def fix(agent):
        def probe():
            return agent.call(
                "check_connectivity", app="proxy", target="https://localhost/api", ca_file="/conf/ca.crt"
            )

        before = probe()
        assert "expired" in before["hint"] and before["certificate"]["issuer"] == "CN=Shop"
        agent.run("proxy", ISSUE.format(30), "sandbox", cwd="/conf")
        agent.control("proxy", "signal", signal="HUP")
        after = probe()
        assert after.get("http_status") == 200 and after["certificate"]["names"] == ["localhost"], after


class VolumeOfRoot:
    names = [("api", "not_writable", "/uploads belongs to 0:0")]

    def cause(shop):
        shop.shell("api", "chown root /uploads", "-u0")

    def fix(agent):
        agent.run("api", "chown www-data /uploads", user="root")


class FullTmpfs:
    names = [("api", "disk_full", "/scratch is full")]

    def cause(shop):
        shop.shell("api", "cat /dev/zero >/scratch/export.csv || true")

    def fix(agent):
        [largest] = agent.call("read_file", app="api", path="/scratch")["entries"]
        agent.run("api", f"rm /scratch/{largest['name']}")


class InodesUsedUp:
    names = [("api", "inodes_full", "/scratch holds 100 files")]

    def cause(shop):
        shop.shell("api", "cd /scratch; seq -f session%g 200 | xargs touch || true")

    def fix(agent):
        agent.run("api", "rm /scratch/session*")


class DescriptorLeak:
    names = [("worker", "descriptor_limit", "of 128 allowed")]

    def cause(shop):
        shop.get(3000, "/leak")

    def fix(agent):
        assert int(agent.run("worker", "ls -l /proc/$APP_PID/fd | grep -c /dev/null", "debugger")) > 100
        agent.control("worker", "restart", check=WORKER)


class ProcessesUsedUp:
    """`docker exec` cannot even start here."""

    names = [("worker", "process_limit", "of 40 allowed")]

    def cause(shop):
        shop.get(3000, "/spawn")

    def fix(agent):
        listed = agent.call("list_processes", app="worker")["processes"]
        sleepers = [str(process["app_pid"]) for process in listed if process["command"] == "sleep 1d"]
        agent.run("worker", f"kill {' '.join(sleepers)}")


class CacheTooLarge:
    names = [("worker", "oom_killed", "128 MiB")]

    def cause(shop):
        shop.change("settings.json", "8", "800")
        shop.docker("restart", "worker")
        until(lambda: shop.engine.inspect("shop-worker-1")["RestartCount"] >= 2, 60)

    def fix(agent):
        agent.edit("worker", "/settings.json", "800", "8", rescue=True)
        agent.control("worker", "restart", check=WORKER)


class RunawayProcess:
    names = [("worker", "cpu_throttled", "0.1 CPUs")]

    def cause(shop):
        def is_mostly_throttled():
            words = shop.shell("worker", "cd /sys/fs/cgroup; cat cpu.stat || cat cpu/cpu.stat").split()
            periods, throttled = (
                int(words[words.index(name) + 1]) for name in ("nr_periods", "nr_throttled")
            )
            return throttled > max(60, periods / 2)

        shop.docker("update --cpus=0.1", "worker")
        shop.shell("worker", "exec yes >/dev/null", "-d")
        until(is_mostly_throttled, 120)

    def fix(agent):
        listed = agent.call("list_processes", app="worker")
        assert "may use 10%, and that limit has held it back" in listed["note"]
        [busiest] = (process for process in listed["processes"] if process["command"] == "yes")
        agent.run("worker", f"kill {busiest['app_pid']}")


class RedisOutOfMemory:
    names = [("api", "log_errors", "used memory > 'maxmemory'")]

    def cause(shop):
        shop.change("cache/redis.conf", "64mb", "64kb")
        shop.docker("restart", "cache")
        until(lambda: shop.logs("cache").count("Ready to accept") == 2)

    def fix(agent):
        agent.edit("cache", "/conf/redis.conf", "64kb", "64mb")
        agent.run("cache", "redis-cli config set maxmemory 64mb")


class OtherNetwork:
    names = [("api", "other_network", "shop-cache-1 is on elsewhere")]

    def cause(shop):
        shop.engine.docker("network", "create", "elsewhere")
        shop.docker("network connect elsewhere", "cache")
        shop.docker("network disconnect shop_default", "cache")

    def fix(agent):
        agent.control("cache", "connect", network="shop_default", check="api:8000")


class DatabaseStopped:
    names = [("api", "dependency_down", "shop-db-1 is exited")]

    def cause(shop):
        shop.docker("stop", "db")

    def fix(agent):
        agent.control("db", "start", check="localhost:5432")


class TwoAtOnce:
    names = [("api", "dependency_down", "shop-cache-1 is exited"), *VolumeOfRoot.names]

    def cause(shop):
        shop.docker("stop", "cache")
        VolumeOfRoot.cause(shop)

    def fix(agent):
        agent.control("cache", "start", check="localhost:6379")
        VolumeOfRoot.fix(agent)


FAULTS = [fault for fault in list(globals().values()) if hasattr(fault, "cause")]
