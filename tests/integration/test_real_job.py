"""What an agent is there for, through MCP alone, in the real toolbox."""
import pytest

from harness import ROOT, images, make_certificate, sidebox, until
from harness.mcp import McpClient

MAKE_REPOSITORY = r"""
set -e; cd "$(mktemp -d)"; mkdir -p greeting wheel/tiny-1.0.dist-info
echo '{"name":"greeting","version":"1.0.0"}' >greeting/package.json
echo 'module.exports = "healthy"' >greeting/index.js
echo '{"dependencies":{"greeting":"file:greeting"}}' >package.json
echo 'require("http").createServer((q, s) => { console.log(q.url); s.end(require("greeting")) })
    .listen(3000, () => console.log("listening"))' >server.js
echo 'answer = 42' >wheel/tiny.py
printf 'Metadata-Version: 2.1\nName: tiny\nVersion: 1.0\n' >wheel/tiny-1.0.dist-info/METADATA
printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\n' >wheel/tiny-1.0.dist-info/WHEEL
: >wheel/tiny-1.0.dist-info/RECORD
(cd wheel; python3 -m zipfile -c ../tiny-1.0-py3-none-any.whl *)
git init -q; git add .; git -c user.name=test -c user.email=test@localhost commit -qm first
git clone -q --bare . /served/project.git; git -C /served/project.git update-server-info
"""
TLS_SERVER = """node -e 'const fs = require("fs");
const pair = {cert: fs.readFileSync("cert"), key: fs.readFileSync("key")};
require("https").createServer(pair, (q, s) => s.writeHead(204).end()).listen(3443)'"""


@pytest.mark.soak
def test_clone_install_run_and_probe(engine, daemons, tmp_path):
    engine.docker("load", "-i", images.toolbox() / "image.tar", timeout=300)
    toolbox = sidebox("toolbox", env=engine.env).stdout.strip()
    engine.docker("network", "create", "shop")
    engine.docker("run", "--rm", "-v", "served:/served", toolbox, "bash", "-c", MAKE_REPOSITORY)
    engine.container("--network=shop", "-v", "served:/served", name="git", command="httpd -f -h /served")
    engine.container("--network=shop", name="db", command="httpd -f -p 5432")
    engine.app("--network=shop", "-v", "data:/data")  # with a volume, its commands are recorded
    gateway = daemons.gateway(env={"SIDEBOX_IMAGE": None})
    with McpClient(gateway) as agent:
        assert "Successfully installed tiny" in agent.output((ROOT / "toolbox/check").read_text())
        agent.output("pip uninstall -y tiny; git clone http://git/project.git")
        agent.output("npm install --offline && pip install --no-index *.whl", cwd="project")
        assert agent.output("python3 -c 'import tiny; print(tiny.answer)'; [[ $0 == bash ]]") == "42\n"
        assert (
            gateway.exec("python3 -c 'print(1); import time; time.sleep(30)'", timeout_seconds=3)["stdout"]
            == "1\n"
        )
        assert gateway.exec("cp -a project /data")["change"]["undoable"]
        job = {
            "job_id": agent.call("exec_command", command="node server.js", cwd="project", background=True)[
                "job_id"
            ]
        }
        until(lambda: "listening" in agent.call("job", action="output", **job)["stdout"])
        assert agent.output("curl -s localhost:3000/health") == "healthy"
        assert agent.call("job", action="output", **job)["stdout"] == "listening\n/health\n"
        assert agent.call("job", action="kill", **job)["signal"] == "SIGTERM"
        assert not agent.call("check_connectivity", target="localhost:3000")["reachable"]
        assert agent.call("check_connectivity", target="db:5432")["reachable"] and agent.output(
            "dig +short db"
        )

        for name, file in zip(["cert", "key"], make_certificate(tmp_path)):
            agent.call("write_file", path=name, content=file.read_text())
        agent.call("exec_command", command=TLS_SERVER, background=True)
        until(
            lambda: agent.call("check_connectivity", target="https://localhost:3443")["failed_stage"] == "tls"
        )
        agent.output("cat cert >>/etc/ssl/certs/ca-certificates.crt")
        assert agent.call("check_connectivity", target="https://localhost:3443")["http_status"] == 204
