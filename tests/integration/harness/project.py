"""A compose project named shop, of small apps."""
import json


class Project:
    def __init__(self, engine, folder):
        self.engine, self.file = engine, folder / "compose.yaml"

    def up(self, top=None, check=True, **services):
        """`top` has the file's other sections."""
        usual = {"image": "busybox", "command": "sleep 1000", "stop_signal": "KILL"}
        services = {
            name: usual | {"labels": ["sandbox.enabled=true"]} | own for name, own in services.items()
        }
        self.file.write_text(json.dumps({"services": services, **(top or {})}))
        self.engine.compose(self.file, "up", "-d", check=check)
