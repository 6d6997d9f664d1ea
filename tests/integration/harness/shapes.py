"""Holds each result that a test gets against its schema in the OpenAPI document."""

import functools
import json
import re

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
def documented_paths():
    return json.loads(sidebox("reference", "openapi").stdout)["paths"]


def result_schema(method, target):
    (item,) = [
        item
        for path, item in documented_paths().items()
        if re.fullmatch(path.replace("{id}", "[^/]+"), target.partition("?")[0])
    ]
    return item[method.lower()]["responses"]["200"]["content"]["application/json"]["schema"]


def check_shape(value, schema, where):
    types = schema["type"] if isinstance(schema["type"], list) else [schema["type"]]
    assert any(isinstance(value, TYPES[name]) for name in types), f"{where} is no {types}: {value!r}"
    if isinstance(value, dict):
        for name, member in value.items():
            if name in schema["properties"]:
                check_shape(member, schema["properties"][name], f"{where}.{name}")
            else:
                assert schema.get("additionalProperties"), f"the shape lacks {where}.{name}"
    elif isinstance(value, list):
        for item in value:
            check_shape(item, schema["items"], where)
