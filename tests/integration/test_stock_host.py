"""The package on a host like most users': systemd, cgroup v2, AppArmor and Debian's own Docker."""
import json
import shlex

import pytest

from harness import ROOT, environment, run, until
from harness.engine import FETCH, busybox_rootfs
from harness.stock_host import PATIENCE, StockHost

pytestmark = [pytest.mark.soak, pytest.mark.xdist_group("stock host")]

APP = "docker run -d --label sandbox.enabled=true --stop-signal KILL"
SERVER = "busybox httpd -f -p 8080 -h /etc"
PROFILES = b"""
profile lenient flags=(attach_disconnected) {
  file, network, capability, signal, ptrace, unix,
  deny /etc/forbidden w,
}
profile strict flags=(attach_disconnected) {
  network, capability, signal, unix,
  /** rm,
  /bin/** ix,
}
"""


class Owner:
    def __init__(self, host, key):
        self.host, self.run, self.key = host, host.run, key

    def attempt(self, arguments):
        return self.host.attempt(f"SIDEBOX_KEY={self.key} sidebox {arguments}")

    def sidebox(self, arguments):
        return self.run(f"SIDEBOX_KEY={self.key} sidebox {arguments}")

    def call(self, tool, **arguments):
        request = f"-H 'Authorization: Bearer {self.key}' -d {shlex.quote(json.dumps(arguments))}"
        return json.loads(self.run(f"curl -sS {request} http://127.0.0.1:7420/v1/tools/sandbox_{tool}"))

    def await_sandbox(self, app):
        name = f"sidebox-$(docker inspect -f '{{{{.Id}}}}' {app} | cut -c 1-12)"
        look = f"docker inspect -f '{{{{.State.Status}}}}' {name}"
        until(lambda: self.host.attempt(look)[1] == "running\n", PATIENCE)

    def resources(self, app):
        return until(lambda: self.call("inspect_app", app=app).get("resources"), PATIENCE)


@pytest.fixture(scope="module")
def owner(tmp_path_factory):
    run("make", "-s", "deb", cwd=ROOT, env=environment(), timeout=600)
    package = max(ROOT.glob("build/sidebox_*.deb"), key=lambda path: path.stat().st_mtime)
    files = {"busybox.tar": busybox_rootfs(), "toolbox.tar": busybox_rootfs("bash"), "profiles": PROFILES}
    with StockHost(tmp_path_factory.mktemp("stock"), package, files) as host:
        host.await_boot()
        host.run(
            """cd /root; tar -xf /dev/vdb; dpkg -i sidebox.deb; apparmor_parser -r profiles
            docker import busybox.tar busybox; docker import toolbox.tar toolbox
            echo SIDEBOX_IMAGE=toolbox >/etc/default/sidebox
            systemctl enable --now sidebox-controller sidebox-gateway"""
        )
        key = host.run("sidebox key create agent --scope operate 2>/dev/null").strip()
        until(lambda: host.attempt("sidebox health")[0] == 0, PATIENCE)
        host.run(f"{APP} --name web --restart always --init -m 64m -v data:/data {SERVER}")
        yield Owner(host, key)


def test_it_is_a_stock_host(owner):
    info = json.loads(owner.run("docker info -f '{{json .}}'"))
    assert (info["CgroupDriver"], info["CgroupVersion"]) == ("systemd", "2")
    assert owner.run("docker exec web cat /proc/1/attr/current") == "docker-default (enforce)\n"


def test_commands_in_each_place(owner):
    owner.await_sandbox("web")
    assert owner.sidebox(f"exec web -- {FETCH}").startswith("root:")
    assert owner.sidebox("exec --in app web -- hostname") == owner.run("docker exec web hostname")
    assert "httpd" in owner.sidebox("exec --in debugger web -- ps")
    assert "httpd" in owner.call("list_processes", app="web")["processes"][-1]["command"]
    assert "FAIL" not in owner.run("sidebox doctor --image toolbox")


def test_resources_and_running_out_of_memory(owner):
    memory = owner.resources("web")["memory"]
    assert 0 < memory["used"] < memory["limit"] == 64 << 20 and memory["oom_kills"] == 0
    assert owner.host.attempt("docker exec web tail /dev/zero")[0] == 137
    assert owner.resources("web")["memory"]["oom_kills"] == 1
    owner.run(f"{APP} --name small --label sandbox.memory=48m {SERVER}")
    assert owner.call("exec_command", app="small", command="tail /dev/zero | wc -c")["oom_killed"]
    owner.run("docker rm -f small")
    until(lambda: owner.run("docker ps -aq -f label=sidebox.app -f status=exited") == "", PATIENCE)


def test_app_with_no_profile_in_the_hosts_cgroup_namespace(owner):
    owner.run(f"{APP} --name loose --security-opt apparmor=unconfined --cgroupns host -m 32m {SERVER}")
    assert owner.sidebox("exec --in app loose -- cat /proc/self/attr/current") == "unconfined\n"
    resources = owner.resources("loose")
    assert resources["pids"]["used"] == 1 and 0 < resources["memory"]["used"] < 32 << 20
    owner.run("docker rm -f loose")


def test_apps_with_profiles_of_their_own(owner):
    owner.run(
        f"for name in lenient strict; do {APP} --name $name --security-opt apparmor=$name {SERVER}; done"
    )
    assert owner.sidebox("exec --in app lenient -- cat /proc/self/attr/current") == "lenient (enforce)\n"
    code, output = owner.attempt("exec --in app strict -- true")
    assert code and "AppArmor profile strict" in output
    assert owner.sidebox(f"exec strict -- {FETCH}").startswith("root:")
    owner.run("docker rm -f lenient strict")


def test_undo_restart_and_reboot(owner):
    owner.run("docker exec web sh -c 'echo old >/data/conf'")
    first = owner.call("exec_command", app="web", command="echo new >/data/conf")["change"]
    second = owner.call("exec_command", app="web", command="rm /data/conf", **{"in": "app"})["change"]
    owner.sidebox(f"undo {second['id']}")
    assert "ready" in owner.sidebox("restart web --check localhost:8080")
    assert owner.sidebox("exec web -- cat /data/conf") == "new\n"

    owner.run("mkdir -p /var/log/journal; journalctl --flush")
    owner.host.reboot()
    assert "timed out" not in owner.run("journalctl -b -1 -u 'sidebox-*' -u docker")
    owner.await_sandbox("web")
    until(lambda: owner.host.attempt("sidebox health")[0] == 0, PATIENCE)
    owner.sidebox(f"undo {first['id']}")
    assert owner.run("docker exec web cat /data/conf") == "old\n"
    assert owner.sidebox(f"exec web -- {FETCH}").startswith("root:")
    assert '"tool":"sandbox_undo"' in owner.run("cat /var/log/sidebox/audit.log")
    assert owner.run("systemctl show -P NRestarts sidebox-controller sidebox-gateway").split() == ["0", "0"]
