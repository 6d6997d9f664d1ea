"""Holds each result that a test gets against its schema in the OpenAPI document."""

import functools
import json

from . import sidebox

TYPES = {
    "string": str,
    "integer": int,
    "number": (int, float),
    "boolean": bool,
    "array": list,
    "object": dict,
    "null": type(None),
}


@functools.cache
def result_schemas():
    paths = json.loads(sidebox("reference", "openapi").stdout)["paths"]
    return {
        path.removeprefix("/v1/tools/sandbox_"): item["post"]["responses"]["200"]["content"][
            "application/json"
        ]["schema"]
        for path, item in paths.items()
        if path.startswith("/v1/tools/")
    }


def check_shape(value, schema, where):
    types = schema["type"] if isinstance(schema["type"], list) else [schema["type"]]
    assert any(isinstance(value, TYPES[name]) for name in types), f"{where} is no {types}: {value!r}"
    if isinstance(value, dict):
        for name, member in value.items():
            assert name in schema["properties"], f"the tool's shape lacks {where}.{name}"
            check_shape(member, schema["properties"][name], f"{where}.{name}")
    elif isinstance(value, list):
        for item in value:
            check_shape(item, schema["items"], where)
