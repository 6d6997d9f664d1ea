"""The official TypeScript clients, driven from Python."""
import json
import subprocess

from . import ROOT, SANITIZED, environment, script


class McpClient:
    def __init__(self, gateway, sdk="2", era="modern", transport="http"):
        folder = script("mcp-clients")
        source = (ROOT / "tests/integration/mcp/client.mjs").read_text()
        env = environment(
            SDK=sdk, ERA=era, PROGRAM=SANITIZED if transport == "stdio" else None, **gateway.env
        )
        with gateway.within():
            self.process = subprocess.Popen(
                [f"{folder}/bin/node", "--input-type=module", "-e", source],
                text=True,
                cwd=folder,
                env=env,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
            )

    def __enter__(self):
        return self

    def __exit__(self, kind, *failure):
        if kind:
            self.process.kill()
        self.process.communicate(timeout=30)
        assert kind or self.process.returncode == 0

    def ask(self, **request):
        print(json.dumps(request), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

    def call(self, tool, **arguments):
        result = self.ask(call={"name": f"sandbox_{tool}", "arguments": arguments})
        assert result.get("isError") is False, result
        assert json.loads(result["content"][0]["text"]) == result["structuredContent"]
        return result["structuredContent"]

    def output(self, command, **arguments):
        result = self.call("exec_command", command=command, **arguments)
        assert result["exit_code"] == 0, result
        return result["stdout"]
