"""Valid arguments for every tool, worked out from the gateway's own table."""
import json

SAMPLES = {
    "command": "true",
    "path": "/data/file",
    "target": "localhost:8080",
    "action": "list",
    "content": "text",
    "old_text": "text",
    "new_text": "text",
}


def schemas(client):
    paths = json.loads(client.request("GET", "/v1/openapi.json").text)["paths"]
    return {
        path.removeprefix("/v1/tools/sandbox_"): item["post"]["requestBody"]["content"]["application/json"][
            "schema"
        ]
        for path, item in paths.items()
    }


def sample_arguments(schema):
    """A new required argument fails here until it has a sample."""
    return {name: SAMPLES[name] for name in schema.get("required", [])}
