"""Three Engines as a Swarm, joined through a switch in a namespace of its own."""
import contextlib
import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

from . import RELEASE, ROOT, images, run, sidebox, until
from .daemons import Client
from .engine import Engine

SHOP = {
    "version": "3.8",
    "services": {
        "web": {
            "image": "busybox",
            "command": "httpd -f -p 8080 -h /etc",
            "stop_signal": "SIGKILL",
            "labels": {"sandbox.enabled": "true"},
            "deploy": {
                "replicas": 3,
                "endpoint_mode": "dnsrr",
                "placement": {"max_replicas_per_node": 1},
                "update_config": {"parallelism": 2, "monitor": "1ms"},
            },
        }
    },
}


class Swarm(contextlib.ExitStack):
    def __init__(self, folder, quick=False):
        super().__init__()
        self.folder, self.quick, self.nodes = folder, quick, []

    def start(self):
        self.switch = subprocess.Popen(["unshare", "--net", "sleep", "infinity"])
        self.callback(self.switch.wait)
        self.callback(self.switch.kill)
        until(
            lambda: os.readlink(f"/proc/{self.switch.pid}/ns/net") != os.readlink("/proc/thread-self/ns/net")
        )
        self.on_switch("link add switch up type bridge")
        with ThreadPoolExecutor() as pool:
            self.nodes = list(pool.map(self.add_node, range(3)))
        self.manager = self.nodes[0]
        self.manager.docker("swarm", "init", "--advertise-addr", self.manager.address)
        token = self.manager.docker("swarm", "join-token", "-q", "worker").stdout.strip()
        for node in self.nodes[1:]:
            node.docker("swarm", "join", "--token", token, self.manager.address)

    def on_switch(self, command):
        run("nsenter", "-t", self.switch.pid, "-n", "ip", *command.split())

    def add_node(self, number):
        node = self.enter_context(Engine(quick=self.quick))
        node.port, node.address, node.name = f"port{number}", f"192.0.2.{number + 1}", node.folder.name
        self.on_switch(f"link add {node.port} up master switch type veth peer name eth0 netns {node.pid}")
        node.inside("ip", "address", "add", f"{node.address}/24", "dev", "eth0")
        node.inside("ip", "link", "set", "eth0", "up")
        images.assemble_sidebox(node)
        return node

    def deploy(self, name, file, **env):
        self.manager.docker("stack", "deploy", "--resolve-image=never", "-c", file, name, env=env)

    def deploy_all(self):
        """The real stack, and an app with a replica on each node."""
        keys = self.folder / "keys.json"
        made = sidebox("key", "create", "agent", "--scope=write", "--keys-file", keys, program=RELEASE)
        self.key = made.stdout.strip()
        self.manager.docker("secret", "create", "sidebox-keys", keys)
        self.deploy("sidebox", ROOT / "examples/swarm/stack.yaml", SIDEBOX_IMAGE="busybox")
        (self.folder / "shop.yaml").write_text(json.dumps(SHOP))
        self.deploy("shop", self.folder / "shop.yaml")
        for node in self.nodes:
            until(self.client(node).is_ready, 120)
        for node in self.nodes:
            until(lambda: [app["state"] for app in self.live_apps(node)] == ["running"] * 3, 120)

    def client(self, node):
        return Client(f"http://{node.address}:7420", self.key, within=node.in_network)

    def live_apps(self, node):
        return [app for app in self.client(node).call("status")["apps"] if app["app_state"] == "running"]

    def name_on(self, node):
        return next(
            f"shop_web.{app['slot']}" for app in self.live_apps(self.manager) if app["node"] == node.name
        )
