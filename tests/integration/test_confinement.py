"""What a sandbox can and cannot do, seen from inside."""
from harness import on_both_engines, run, until
from harness.engine import sandbox_name


def mounts_of(gateway, **arguments):
    return {mount["path"]: mount for mount in gateway.call("status", **arguments)["apps"][0]["mounts"]}


@on_both_engines
def test_limits_are_in_force(engine, gateway):
    engine.app(labels={"memory": "48m", "cpus": "0.5", "pids": "40"})
    limits = gateway.output(
        "cd /sys/fs/cgroup; cat memory.max cpu.max pids.max 2>/dev/null || cat "
        "memory/memory.limit_in_bytes cpu/cpu.cfs_quota_us cpu/cpu.cfs_period_us pids/pids.max"
    )
    assert limits.split() == [str(48 << 20), "50000", "100000", "40"]
    assert gateway.exec("tail /dev/zero")["oom_killed"]


@on_both_engines
def test_the_host_and_the_secrets_are_withheld(engine, gateway, tmp_path):
    (tmp_path / "password").write_text("hunter2")
    engine.docker("volume", "create", "-o", "type=none", "-o", "o=bind", "-o", "device=/proc", "disguised")
    engine.app(
        "-v",
        "/var/run/docker.sock:/var/run/docker.sock",
        "-v",
        f"{engine.socket}:/innocent",
        "-v",
        f"{tmp_path}/password:/run/secrets/db:ro",
        "-v",
        "/sys:/host-sys:ro",
        "-v",
        f"{engine.folder}/data:/engine:ro",
        "-v",
        "disguised:/disguised",
        "-e",
        "TOKEN=hunter2",
    )
    mounts = mounts_of(gateway)
    assert len(mounts) == 6 and {mount["status"] for mount in mounts.values()} == {"withheld"}
    assert gateway.output(f"for path in {' '.join(mounts)}; do [ ! -e $path ] || echo $path; done") == ""
    assert "hunter2" not in gateway.output("env; cat /proc/*/environ 2>/dev/null; true")


def test_secrets_and_capabilities_need_the_operators_consent(engine, daemons, tmp_path):
    (tmp_path / "password").write_text("hunter2")
    engine.app(
        "-v", f"{tmp_path}/password:/run/secrets/db:ro", labels={"secrets": "on", "cap-add": "net_admin"}
    )
    lenient, strict = daemons.gateway("--allow=secrets,cap:NET_ADMIN"), daemons.gateway()
    assert lenient.output("cat /run/secrets/db && ip link set lo mtu 9000") == "hunter2"
    assert strict.refusal("exec_command", command="true").code == "forbidden"
    assert "--allow" in strict.refusal("read_file", path="/run/secrets/db").message


@on_both_engines
def test_the_apps_network_files_cannot_be_changed(engine, gateway, app):
    files = "/etc/hosts /etc/resolv.conf /etc/hostname"
    before = engine.shell(app, f"cat {files}").stdout
    for file in files.split():
        assert gateway.exec(f"echo x >>{file}")["exit_code"] != 0
        assert gateway.refusal("write_file", path=file, content="x")
    assert engine.shell(app, f"cat {files}").stdout == before == gateway.output(f"cat {files}")


@on_both_engines
def test_locked_profile(engine, gateway):
    engine.app("-v", "data:/data", labels={"profile": "locked"})
    assert gateway.output("id -u; id -g; ls /sys/class/net | grep -c eth; touch here") == "65534\n65534\n0\n"
    status = gateway.output("grep -E 'CapBnd|NoNewPrivs' /proc/self/status").split()
    assert status == ["CapBnd:", "0" * 16, "NoNewPrivs:", "1"]
    assert "Read-only" in gateway.exec("touch /data/x")["stderr"]
    assert "locked" in gateway.refusal("exec_command", command="id", user="root").message
    engine.app(name="torn", labels={"profile": "locked", "user": "root"})
    assert "conflicts" in gateway.refusal("exec_command", app="torn", command="id").message


def test_gvisor(engine, daemons):
    gateway = daemons.gateway("--allow=runtime:runsc")
    engine.app("-v", "data:/data", labels={"runtime": "runsc", "network": "none"})
    assert "gVisor" in gateway.output("dmesg")
    gateway.call("write_file", path="/data/file", content="hello")
    assert gateway.call("read_file", path="/data/file")["content"] == "hello"
    assert gateway.exec("sleep 100", timeout_seconds=0.1)["timed_out"]
    [sandbox] = engine.sandboxes()
    engine.docker("stop", sandbox["Id"])
    assert engine.inspect(sandbox["Id"])["State"]["ExitCode"] == 0


@on_both_engines
def test_mounts_are_shared_moved_or_withheld(engine, gateway, tmp_path):
    (tmp_path / "outer/inner").mkdir(parents=True)
    app = engine.app(
        "-v",
        "data:/data",
        "-v",
        "frozen:/frozen:ro",
        "-v",
        "libraries:/usr/lib",
        "-v",
        f"{tmp_path}/outer:/outer",
        "-v",
        f"{tmp_path}/outer/inner:/inner",
        "--tmpfs=/scratch",
    )
    assert {path: mount["status"] for path, mount in mounts_of(gateway).items()} == {
        "/data": "shared",
        "/frozen": "shared",
        "/usr/lib": "moved",
        "/outer": "shared",
        "/inner": "moved",
        "/scratch": "withheld",
    }
    gateway.output("echo a >/data/a; echo b >/mnt/app/usr/lib/b; ! touch /frozen/c")
    gateway.call("write_file", path="/usr/lib/d", content="d\n")
    assert engine.shell(app, "cat /data/a /usr/lib/b /usr/lib/d").stdout == "a\nb\nd\n"


def test_subpath_volume_is_shared_only_by_name(engine, daemons):
    engine.docker(
        "run", "--rm", "-v", "data:/v", "busybox", "sh", "-c", "mkdir /v/part; touch /v/part/a /v/b"
    )
    engine.container("--mount=type=volume,source=data,target=/data,volume-subpath=part", name="holder")
    engine.app("--volumes-from=holder:rw")
    assert mounts_of(daemons.gateway())["/data"]["status"] == "withheld"
    assert daemons.gateway("--volume-sharing=volume").output("ls /data") == "a\n"


def test_labels_shape_the_sandbox(engine, gateway):
    engine.app("-v", "data:/data", "--user=web", name="own", labels={"user": "app", "env.Greeting": "a b"})
    engine.app(
        "-v", "data:/data", name="bare", labels={"volumes": "none", "network": "none", "timeout": "100ms"}
    )
    assert (
        gateway.output("echo $(id -u):$(id -g) $Greeting $PWD; touch here", app="own")
        == "1234:4321 a b /sandbox\n"
    )
    assert gateway.output("! ls /data /sys/class/net/eth0", app="bare", timeout_seconds=30) == ""
    assert gateway.exec("sleep 100", app="bare")["timed_out"]


def test_other_settings_show_as_outdated_until_a_reset(engine, daemons, app):
    daemons.gateway().output("touch old")
    first = engine.sandbox(app)["Id"]
    gateway = daemons.gateway("--memory=64m")
    assert gateway.output("ls") == "old\n" and gateway.call("status")["apps"][0]["outdated"]
    gateway.call("reset")
    [status] = gateway.call("status")["apps"]
    assert (status["outdated"], status["limits"]["memory_bytes"]) == (False, 64 << 20)
    assert gateway.output("ls") == "" and engine.sandbox(app)["Id"] != first


def test_the_container_is_as_the_design_says(engine, controller, app):
    until(lambda: engine.has_converged(app))
    sandbox = engine.inspect(sandbox_name(app))
    host, labels = sandbox["HostConfig"], sandbox["Config"]["Labels"]
    assert (labels["sidebox.app"], labels["sandbox.enabled"]) == (app, "false") and labels["sidebox.spec"]
    assert (host["Privileged"], host["PidMode"], host["LogConfig"]["Type"]) == (False, "", "none")
    assert host["RestartPolicy"]["Name"] in ("", "no") and host["MemorySwap"] == host["Memory"] == 1 << 30


@on_both_engines
def test_withheld_mount_inside_a_shared_one_is_covered(engine, gateway, tmp_path):
    project = tmp_path / "project"
    for folder in "config", "tmp":
        (project / folder).mkdir(parents=True)
    for file in "config/a", "env", "tmp/b", "open":
        (project / file).write_text("old")
    engine.app(
        "-v",
        f"{project}:/app",
        "-v",
        f"{project}/config:/app/config:ro",
        "-v",
        "/dev/null:/app/env",
        "--tmpfs=/app/tmp",
        "-v",
        "/app/tmp/cache",
    )
    assert gateway.output("cd /app; cat config/a env tmp/b open 2>/dev/null; ! touch config/a") == "old"
    for path in "/app/env", "/app/config", "/app/config/a", "/app/tmp/b":
        assert gateway.refusal("read_file", path=path).code == "forbidden"
    assert mounts_of(gateway)["/app/tmp/cache"]["status"] == "withheld"
    assert not gateway.call("status")["apps"][0]["outdated"]


def test_mount_that_a_job_could_move_rules_out_reads_through_the_engine(engine, gateway, tmp_path):
    engine.app("-v", "data:/data", "-v", f"{tmp_path}/.docker:/data/conf/creds")
    assert (
        "/data/conf/creds lies deep in a writable one"
        in gateway.refusal("read_file", path="/etc/passwd", **{"from": "app"}).message
    )
    assert gateway.call("read_file", path="/data")["entries"][0]["name"] == "conf"


@on_both_engines
def test_mounts_below_an_images_absolute_links(engine, gateway):
    engine.docker(
        "build",
        "-t",
        "like-debian",
        "-",
        input="FROM busybox\nRUN mkdir /run /var && touch /utc && "
        "ln -s /run /var/run && ln -s /utc /etc/localtime",
    )
    engine.app(
        "-v",
        "sockets:/var/run/db",
        "-v",
        "/etc/hostname:/etc/localtime:ro",
        "--user=1000",
        image="like-debian",
        labels={"image": "like-debian", "user": "app"},
    )
    assert gateway.output("ls /var/run/db/; id -u") == "1000\n"


@on_both_engines
def test_bind_whose_source_was_deleted(engine, gateway, tmp_path):
    app = engine.app("-v", f"{tmp_path}/gone:/gone", "-v", "data:/data")
    gateway.output("true")
    (tmp_path / "gone").rmdir()
    engine.docker("kill", sandbox_name(app))
    assert (
        gateway.output("ls /data; ! ls /gone") == "" and mounts_of(gateway)["/gone"]["status"] == "withheld"
    )


def test_bind_that_is_not_recursive_stays_so(engine, gateway, tmp_path):
    (tmp_path / "inner").mkdir()
    run(
        "nsenter",
        "-t",
        engine.pid,
        "-m",
        "sh",
        "-c",
        f"cd {tmp_path}; mount -t tmpfs none inner; touch inner/x",
    )
    engine.app(f"--mount=type=bind,source={tmp_path},target=/data,bind-recursive=disabled")
    assert gateway.output("ls /data/inner") == ""
    run("nsenter", "-t", engine.pid, "-m", "umount", tmp_path / "inner")
