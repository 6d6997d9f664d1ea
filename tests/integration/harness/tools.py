"""Valid arguments for every tool, worked out from the gateway's own table."""
import json
import time

SAMPLES = {
    "command": "true",
    "path": "/data/file",
    "target": "localhost:8080",
    "action": "list",
    "content": "text",
    "old_text": "text",
    "new_text": "text",
    "change_id": "0" * 16,
}


def schemas(client):
    paths = json.loads(client.request("GET", "/v1/openapi.json").text)["paths"]
    return {
        path.removeprefix("/v1/tools/sandbox_"): item["post"]["requestBody"]["content"]["application/json"][
            "schema"
        ]
        for path, item in paths.items()
        if path.startswith("/v1/tools/")
    }


def sample_arguments(schema):
    """A new required argument fails here until it has a sample."""
    if "revision" in schema["properties"]:
        return {"memory": "256m", "dry_run": True}
    if "check" in schema["properties"]:
        return {"action": "start", "check": SAMPLES["target"]}
    return {name: SAMPLES[name] for name in schema.get("required", [])}


# Part of what each tool answers to those, for an app `web` whose /data/file holds "text".
SAMPLE_RESULTS = {
    "status": lambda result: result["apps"][0]["state"] == "running",
    "diagnose": lambda result: result["apps"][0].startswith("web: running"),
    "history": lambda result: {"created", "started"} <= {event["kind"] for event in result["events"]},
    "control_app": lambda result: result["ready"] is True,
    "configure_app": lambda result: result["differences"][0]["to"] == "256 MiB",
    "snapshot": lambda result: result["snapshots"] == [],
    "clone": lambda result: result["clones"] == [],
    "inspect_app": lambda result: (result["app"], result["state"]) == ("web", "running"),
    "read_logs": lambda result: (result["logs"], result["lines"]) == ("", 0),
    "read_file": lambda result: result["content"] == "text",
    "list_processes": lambda result: result["processes"][0]["command"].startswith("httpd"),
    "check_connectivity": lambda result: result["reachable"] is True,
    "exec_command": lambda result: result["exit_code"] == 0,
    "job": lambda result: result["jobs"][0]["command"] == "true",
    "write_file": lambda result: (result["size"], result["visible_to_app"]) == (4, True),
    "edit_file": lambda result: (result["size"], result["visible_to_app"]) == (4, True),
    "changes": lambda result: isinstance(result["changes"], list),
    "undo": lambda result: result["app"] == "web",
    "reset": lambda result: result["state"] == "running",
}


def check_sample_call(client, tool, schema, **more):
    arguments = sample_arguments(schema)
    if tool == "undo":
        arguments["change_id"] = client.call(
            "write_file", path="/data/new", content=str(time.time()), **more
        )["change"]["id"]
    result = client.call(tool, **arguments, **more)
    assert SAMPLE_RESULTS[tool](result), (tool, result)


def edit_in_parallel(gateway, rounds):
    for round in range(rounds):
        gateway.call("write_file", path="/data/file", content="[a][b][c][d]")
        edits = [
            gateway.begin("edit_file", path="/data/file", old_text=old, new_text=f"{round}") for old in "abcd"
        ]
        for edit in edits:
            gateway.finish(edit)
        assert gateway.call("read_file", path="/data/file")["content"] == f"[{round}]" * 4
